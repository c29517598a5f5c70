#!/usr/bin/env python3
"""Has users browse a growing dump for a long time, and fails if the server's memory grows.

    stress/soak.py target/release/dumpscope

It starts its own server on loopback, and needs Linux.
"""

import argparse
import http.client
import json
import random
import statistics
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

RANKS, CALLS, SIDE = 2, 50, 32
SECONDS_PER_ITERATION = 2
THINKING_S = 1.0
# The last third may exceed the middle third by this much; the first fills the caches.
TOLERANCE = 1.10


@dataclass
class Soak:
    address: str
    over: threading.Event = field(default_factory=threading.Event)
    # The status and the seconds of each reply.
    replies: list[tuple[int, float]] = field(default_factory=list)
    # How long each iteration took to show.
    delays: list[float] = field(default_factory=list)

    def get(self, connection: http.client.HTTPConnection, path: str) -> Any:
        started = time.monotonic()
        connection.request("GET", f"/api/v1/{path}")
        reply = connection.getresponse()
        body = reply.read()
        self.replies.append((reply.status, time.monotonic() - started))
        is_json = reply.getheader("content-type") == "application/json"
        return json.loads(body) if reply.status == 200 and is_json else None

    def browse(self, seed: int) -> None:
        """Opens screen after screen, each time with a new event stream, as a reloaded tab does."""
        chance, connection = random.Random(seed), http.client.HTTPConnection(self.address)
        while not self.over.wait(chance.uniform(0, 2 * THINKING_S)):
            events = http.client.HTTPConnection(self.address)
            events.request("GET", "/api/v1/events")
            iterations = self.get(connection, "runs/job")["iterations"]
            step = f"runs/job/steps/r{chance.randrange(RANKS)}-i{chance.choice(iterations)}"
            query = f"sort={chance.choice(['max', 'l2', 'op_name'])}&name={chance.randrange(10)}"
            table = self.get(connection, f"{step}/tensors?{query}")
            paths = ["runs", "runs/job/map", f"{step}/profile?{query}", f"{step}/tensors.csv"]
            if table and table["rows"]["items"]:
                tensor = f"{step}/tensors/{chance.choice(table['rows']['items'])['tensor_id']}"
                paths += [tensor + view for view in ("", "/distribution", "/tile", "/npy")]
            for path in chance.sample(paths, 3):
                self.get(connection, path)
            events.close()

    def train(self, run: Path) -> None:
        connection, iteration = http.client.HTTPConnection(self.address), 0
        while not self.over.wait(SECONDS_PER_ITERATION):
            iteration += 1
            tensors, written = write_iteration(run, iteration) * (iteration + 1), time.monotonic()
            while self.get(connection, "runs/job")["summary"]["tally"]["computed"] < tensors:
                if self.over.wait(0.1):
                    return
            self.delays.append(time.monotonic() - written)


def write_iteration(run: Path, iteration: int) -> int:
    """Writes a chain of calls for each rank, and gives the number of tensors."""
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({SIDE}, {SIDE}), }}"
    start = b"\x93NUMPY\x01\x00\x76\x00" + header.ljust(117).encode() + b"\n"
    for rank in range(RANKS):
        folder = run / f"rank_{rank}/Net/0/{iteration}"
        folder.mkdir(parents=True)
        for call in range(CALLS):
            for number, port in enumerate(("input", "output"), call):
                row = struct.pack(f"<{SIDE}f", *(iteration + number * x for x in range(SIDE)))
                name = f"Mul.Default_Mul-op{call}.0.0.{time.time_ns() // 1000}.{port}.0"
                (folder / f"{name}.DefaultFormat.Float32.npy").write_bytes(start + row * SIDE)
    return RANKS * CALLS * 2


def resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


def watch(soak: Soak, pid: int, minutes: int) -> list[float]:
    """Samples the server's memory each second, and prints a line each minute."""
    samples: list[float] = []
    for minute in range(1, minutes + 1):
        for _ in range(60):
            time.sleep(1)
            samples.append(resident_mib(pid))
        files = len(list(Path(f"/proc/{pid}/fd").iterdir()))
        memory, requests = statistics.median(samples[-60:]), len(soak.replies)
        print(f"minute {minute}: {memory:.0f} MiB, {files} open files, {requests} requests")
    return samples


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--users", type=int, default=20)
    parser.add_argument("--minutes", type=int, default=15)
    parser.add_argument("--memory", default="4MiB", help="small, so that the caches fill early")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.users + 1) as pool:
        run = Path(scratch, "volume/job")
        write_iteration(run, 0)
        command = [options.binary, "serve", run.parent, "--port", "0", "--memory", options.memory]
        command += ["--index-dir", Path(scratch, "index")]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            assert server.stdout
            soak = Soak(server.stdout.readline().split("/")[2])
            actors = [pool.submit(soak.browse, user) for user in range(options.users)]
            actors.append(pool.submit(soak.train, run))
            try:
                samples = watch(soak, server.pid, options.minutes)
                soak.over.set()
                for actor in actors:
                    actor.result()
            finally:
                soak.over.set()
                server.terminate()

    third = len(samples) // 3
    middle, last = (statistics.median(part) for part in (samples[third:-third], samples[-third:]))
    statuses = Counter(status for status, _ in soak.replies)
    slow = statistics.quantiles([seconds for _, seconds in soak.replies], n=20)[-1]
    print(f"memory: {middle:.0f} MiB in the middle third, {last:.0f} MiB in the last")
    print(f"replies: {dict(statuses)}; 95% within {slow * 1000:.0f} ms")
    typical, worst = statistics.median(soak.delays), max(soak.delays)
    print(f"{len(soak.delays)} iterations showed after {typical:.1f} s, at worst {worst:.1f} s")
    return int(last > middle * TOLERANCE or max(statuses) >= 500)


if __name__ == "__main__":
    sys.exit(main())
