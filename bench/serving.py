"""A running `dumpscope serve`, and a client for it."""

import http.client
import json
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from timing import Bench


class Client:
    """One kept-alive connection, as a browser has."""

    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port)

    def get(self, path: str) -> bytes:
        self.connection.request("GET", f"/api/v1/{path}")
        response = self.connection.getresponse()
        body = response.read()
        if response.status != 200:
            raise RuntimeError(f"{path}: {response.status} {body!r}")
        return body

    def json(self, path: str) -> Any:
        return json.loads(self.get(path))

    def seconds(self, *paths: str) -> float:
        started = time.perf_counter()
        for path in paths:
            self.get(path)
        return time.perf_counter() - started

    def first_table(self) -> tuple[str, Any]:
        """The requests from the Runs screen to a table. Gives the step's path and its rows."""
        run = self.json("runs")["runs"][0]["id"]
        step = f"runs/{run}/steps/{self.json(f'runs/{run}')['first_step']}"
        return step, self.json(f"{step}/tensors")["rows"]["items"]


@dataclass(frozen=True)
class Server:
    pid: int
    port: int
    started: float

    @property
    def age_s(self) -> float:
        return time.perf_counter() - self.started

    @property
    def peak_mib(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / 1024


@contextmanager
def serve(bench: Bench, *arguments: str | Path) -> Iterator[Server]:
    started, command = time.perf_counter(), bench.dumpscope("serve", *arguments, "--port", "0")
    pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(command, stdout=pipe, stderr=quiet, text=True) as process:
        try:
            url = process.stdout.readline() if process.stdout else ""
            yield Server(process.pid, int(re.findall(r"127\.0\.0\.1:(\d+)", url)[0]), started)
        finally:
            process.kill()
