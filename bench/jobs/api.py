"""The HTTP API, asked as the dashboard asks it."""

import random
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from serving import Client, serve
from timing import Bench, Sample, report, report_latency, run
from workloads import OP_TYPES, tensors
from workloads.tables import Tables

from .cli import table_run

CLICKS = 300
USERS = 20
# The mean pause between one user's clicks, which is shorter than a person's.
THINK_S = 0.25


def million_files(bench: Bench) -> Path:
    return bench.dump("million", lambda at: tensors.write_many(at, int(1e6 * bench.scale)))


def ten_million_rows(bench: Bench) -> tuple[Path, Tables]:
    """The run, with a full index."""
    tables = Tables(ranks=8, iterations=int(125 * bench.scale), rows=10_000)
    dump = table_run(bench, tables)
    bench.forget()
    report("`index`, 10 million rows", "dumpscope", run(bench.dumpscope("index", dump)))
    check = run(bench.dumpscope("check", dump))
    report("First `check`, which sorts 10 million rows by tensor", "dumpscope", check)
    return dump, tables


def time_first_trend(bench: Bench) -> None:
    dump = table_run(bench, Tables(ranks=8, iterations=int(125 * bench.scale), rows=10_000))
    bench.forget()
    run(bench.dumpscope("index", dump))
    with serve(bench, dump) as server:
        client = Client(server.port)
        step, rows = client.first_table()
        wall_s = client.seconds(f"{step}/tensors/{rows[0]['tensor_id']}/trend")
        report("First trend, 10 million rows", "HTTP", Sample(wall_s, peak_mib=server.peak_mib))


def time_to_table(bench: Bench, job: str, dump: Path, forget: bool) -> None:
    samples = []
    for _ in range(bench.runs):
        if forget:
            bench.forget()
        with serve(bench, dump) as server:
            if not Client(server.port).first_table()[1]:
                raise RuntimeError("the first table is empty")
            samples.append(Sample(server.age_s, peak_mib=server.peak_mib))
    report(job, "HTTP", sorted(samples, key=lambda sample: sample.wall_s)[len(samples) // 2])


def first_table(bench: Bench) -> None:
    dump = million_files(bench)
    time_to_table(bench, "Start to first table, a million files, no index", dump, forget=True)
    bench.forget()
    report("`index`, a million files", "dumpscope", run(bench.dumpscope("index", dump)))
    time_to_table(bench, "Restart to first table, a million files", dump, forget=False)


def browse(
    port: int, tables: Tables, seed: int, count: int, think_s: float
) -> dict[str, list[float]]:
    """One user's clicks, each on a step that is chosen at random. Gives the times by kind."""
    rng, client = random.Random(seed), Client(port)
    first, rows = client.first_table()
    run_path, times = first.split("/steps/")[0], defaultdict(list)
    for _ in range(count):
        step = (
            f"{run_path}/steps/r{rng.randrange(tables.ranks)}-i{rng.randrange(tables.iterations)}"
        )
        tensor = f"{step}/tensors/{rng.choice(rows)['tensor_id']}"
        sort = rng.choice(["max", "min", "mean", "op_name"])
        name = f"name={rng.choice(OP_TYPES)}"
        kinds = {
            "runs": ["runs"],
            "run": [run_path, f"{run_path}/verdict", f"{run_path}/map", f"{run_path}/check"],
            "diagnosis": [f"{run_path}/diagnosis"],
            "trend": [f"{step}/trend-map", f"{tensor}/trend"],
            "iteration": [f"{step}/tensors", f"{step}/profile"],
            "sort": [f"{step}/tensors?sort={sort}&descending=true"],
            "filter": [f"{step}/tensors?{name}", f"{step}/profile?{name}"],
            "search": [f"{run_path}/search?q=op{rng.randrange(2000)}"],
            "tensor": [tensor, f"{tensor}/call", f"{tensor}/change"],
        }
        kind = rng.choice(list(kinds))
        times[kind].append(client.seconds(*kinds[kind]))
        time.sleep(rng.uniform(0, 2 * think_s))
    return times


def clicks(bench: Bench) -> None:
    dump, tables = ten_million_rows(bench)
    time_to_table(bench, "Restart to first table, 10 million rows", dump, forget=False)
    for users, count, think_s in ((1, CLICKS, 0.0), (USERS, CLICKS // 5, THINK_S)):
        with serve(bench, dump) as server, ThreadPoolExecutor(users) as pool:
            asked = [
                pool.submit(browse, server.port, tables, n, count, think_s) for n in range(users)
            ]
            by_kind = [user.result() for user in asked]
            times = [time_s for user in by_kind for kind in user.values() for time_s in kind]
            slowest = max((max(user[kind]), kind) for user in by_kind for kind in user)[1]
            job = f"A click on 10 million tensors, {users} at a time"
            report_latency(job, "HTTP", times, f" ({slowest}); peak {server.peak_mib:.0f} MiB")


def huge_slice(bench: Bench) -> None:
    planes = int(2560 * bench.scale)
    dump = bench.dump("huge", lambda at: tensors.write_huge(at, planes))
    bench.forget()
    rng = random.Random(6)
    with serve(bench, dump) as server:
        client = Client(server.port)
        step, rows = client.first_table()
        tensor = f"{step}/tensors/{rows[0]['tensor_id']}"
        views: dict[str, Callable[[], str]] = {
            "heat map of a plane": lambda: f"tile?slice={rng.randrange(planes)},:,:",
            "heat map across planes": lambda: f"tile?slice=:,{rng.randrange(1024)},:",
            "grid of values": lambda: f"values?slice={rng.randrange(planes)},512:544,64:96",
        }
        for view, path in views.items():
            times = [client.seconds(f"{tensor}/{path()}") for _ in range(40)]
            report_latency(f"A 10 GiB tensor: {view}", "HTTP", times)
        sample = Sample(client.seconds(f"{tensor}/distribution-sample"))
        report("A 10 GiB tensor: histograms of a sample", "HTTP", sample)
        taken = Sample(client.seconds(f"{tensor}/distribution"), peak_mib=server.peak_mib)
        report("A 10 GiB tensor: histograms, the first time", "HTTP", taken)
    show = bench.dumpscope("show", next(dump.rglob("*.npy")), "--slice", "-1,:4,:4")
    report("A 10 GiB tensor: `show`, with statistics and histogram", "dumpscope", run(show))
