"""The commands, beside their peers."""

import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

from timing import Bench, Command, Sample, peer, ratio, report, run
from workloads import kernels, tensor_files, tensors
from workloads.tables import Tables
from workloads.tensors import NOISE, SETS

FILE_CALLS = "openat,statx,newfstatat,read,pread64,getdents64"
# About one unit in the last place of a float32.
ROUNDING = 1e-7


def npy_run(bench: Bench, name: str, noise: float = 0.0) -> Path:
    arrays = SETS[name].arrays(bench.scale, noise)
    return bench.dump(f"{name}-noisy" if noise else name, lambda at: tensors.write_npy(at, arrays))


def table_run(bench: Bench, tables: Tables) -> Path:
    return bench.dump(f"tables-{tables.ranks}-{tables.iterations}-{tables.rows}", tables.write)


def cat(*folders: Path) -> Command:
    script = 'find "$@" -type f -print0 | xargs -0 -P "$(nproc)" -n "$N" cat'
    files = sum(len(names) for folder in folders for _, _, names in os.walk(folder))
    return ["sh", "-c", f"N={max(1, files // 100)}; {script}", "sh", *folders]


def index(bench: Bench) -> None:
    for name, spec in SETS.items():
        dump = npy_run(bench, name)
        tools = {
            "dumpscope": bench.dumpscope("index", dump),
            "numpy": peer("npy_stats.py", dump),
            "cat": cat(dump),
        }
        bench.race(f"`index`, {spec.title}", tools, bench.forget)
    stats = bench.dumpscope("stats", npy_run(bench, "small"), "--format", "csv")
    bench.race(f"`stats --format csv`, {SETS['small'].title}", {"dumpscope": stats}, bench.forget)


def compare(bench: Bench) -> None:
    for name, spec in SETS.items():
        ours, theirs = npy_run(bench, name, NOISE), npy_run(bench, name)
        tools = {
            "dumpscope": bench.dumpscope("compare", ours, theirs),
            "numpy": peer("npy_compare.py", ours, theirs),
            "cat": cat(ours, theirs),
        }
        job = f"`compare`, {spec.title}"
        bench.race(job, tools, bench.forget)


def verify(bench: Bench) -> None:
    """A mismatch gives status 1, which fails the job."""
    count = max(2, int(8 * bench.scale))
    for dtype in ("float32", "float16"):
        write = partial(kernels.write_products, count=count, size=4096, dtype=dtype)
        dump = bench.dump(f"products-{dtype}", write)
        tools = {
            "dumpscope": bench.dumpscope("verify", dump),
            "numpy, in float64": peer("npy_replay.py", dump),
        }
        bench.race(f"`verify`, {count} {dtype} products of size 4,096", tools, bench.forget)
    for name, write_calls in [
        ("transformer layers", kernels.write_layers),
        ("pairs of transposes", kernels.write_transposes),
    ]:
        dump = bench.dump(name.split()[-1], partial(write_calls, count=count // 2))
        tools = {
            "dumpscope index": bench.dumpscope("index", dump),
            "dumpscope verify": bench.dumpscope("verify", dump),
        }
        bench.race(f"`verify`, {count // 2} {name}", tools, bench.forget)


def compare_renamed(bench: Bench) -> None:
    """Runs that differ by rounding, with equal names and with every name changed."""
    for nominal_count in (100_000, 1_000_000):
        file_count = int(nominal_count * bench.scale)
        reference, same, renamed = (
            bench.dump(
                f"chain-{nominal_count}-{scope}-{noise:g}",
                partial(tensors.write_chain, files=file_count, scope=scope, noise=noise),
            )
            for scope, noise in (("Block", 0.0), ("Block", ROUNDING), ("Layer", ROUNDING))
        )
        tools = {
            "dumpscope": bench.dumpscope("compare", same, reference),
            "dumpscope, every name changed": bench.dumpscope("compare", renamed, reference),
        }
        bench.race(f"`compare`, {file_count:,} tensors in one step", tools, bench.forget)
        subprocess.run(tools["dumpscope, every name changed"], capture_output=True, check=True)


def formats(bench: Bench) -> None:
    for name in ("small", "float32"):
        arrays = SETS[name].arrays(bench.scale)
        packed = bench.dump(f"{name}-ascend", lambda at: tensors.write_containers(at, arrays))  # noqa: B023
        tools = {
            "dumpscope": bench.dumpscope("index", packed),
            "dumpscope, as npy": bench.dumpscope("index", npy_run(bench, name)),
        }
        bench.race(f"`index`, {SETS[name].title} in containers", tools, bench.forget)
    dump = bench.dump("msprobe", lambda at: tensors.write_dump_json(at, int(215_000 * bench.scale)))
    path = next(dump.rglob("dump.json"))
    load = "import json, os, sys; data = json.load(open(sys.argv[1])); os._exit(0)"
    tools = {
        "dumpscope": bench.dumpscope("index", dump),
        "json.load": [sys.executable, "-c", load, path],
    }
    bench.race(f"`index`, a dump.json of {path.stat().st_size / 1e6:.0f} MB", tools, bench.forget)


def time_readers(bench: Bench) -> None:
    """Indexes the same arrays in each file format. The ratios are relative to npy files."""
    for name in ("float32", "small"):
        tools = {}
        for format_name in tensor_files.WRITERS:
            write = partial(tensor_files.write_format, format_name, SETS[name], bench.scale)
            dump = bench.dump(f"{name}-as-{format_name}", write)
            tools[f"dumpscope, as {format_name}"] = bench.dumpscope("index", dump)
        bench.race(f"`index`, {SETS[name].title}", tools, bench.forget)


def diagnose(bench: Bench, title: str, tables: Tables) -> None:
    command = bench.dumpscope("diagnose", table_run(bench, tables), "--format", "json")
    bench.race(f"`diagnose`, {title}, empty index", {"dumpscope": command}, bench.forget)
    bench.race(f"`diagnose`, {title}, full index", {"dumpscope": command}, lambda: None)
    origin = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)["origin"]
    if (origin["rank"], origin["iteration"], origin["op_name"]) != tables.fault:
        raise RuntimeError(f"the fault is at {tables.fault}, and diagnose names {origin}")


def rows(bench: Bench) -> None:
    tables = Tables(ranks=1, iterations=int(200 * bench.scale), rows=10_000)
    dump, title = table_run(bench, tables), "2 million rows"
    job, load = f"`index`, {title}", peer("csv_load.py", dump)
    taken = bench.race(job, {"dumpscope": bench.dumpscope("index", dump)}, bench.forget)
    inside = sorted(float(subprocess.check_output(load)) for _ in range(bench.runs))
    polars = Sample(inside[len(inside) // 2], peak_mib=run(load).peak_mib)
    report(job, "Polars, load alone", polars, ratio(polars, taken["dumpscope"]))
    diagnose(bench, title, tables)
    tools = {"dumpscope": bench.dumpscope("check", dump)}
    bench.race(f"`check`, {title}, full index", tools, lambda: None)
    for file_format in ("parquet", "csv"):
        tools = {
            "dumpscope": bench.dumpscope("stats", dump, "--format", file_format),
            "Polars": peer("csv_convert.py", dump, file_format),
        }
        bench.race(f"`stats --format {file_format}`, {title}, full index", tools, lambda: None)


def ranks(bench: Bench) -> None:
    diagnose(bench, "256 ranks of 20,000 rows", Tables(int(256 * bench.scale), 1, 20_000))


def steps(bench: Bench) -> None:
    """Many small steps, where a cost for each step or for each pair of steps would show."""
    dump = table_run(bench, Tables(256, int(20 * bench.scale), 128))
    title = "256 ranks by 20 iterations of 128 rows"
    bench.race(f"`index`, {title}", {"dumpscope": bench.dumpscope("index", dump)}, bench.forget)
    copy = bench.dump("steps-copy", lambda at: shutil.copytree(dump, at, copy_function=os.link))
    commands: list[Command] = [
        ["diagnose", dump],
        ["check", dump],
        ["stats", dump, "--format", "csv"],
        ["compare", dump, copy],
    ]
    for command in commands:
        tools = {"dumpscope": bench.dumpscope(*command)}
        bench.race(f"`{command[0]}`, {title}, full index", tools, lambda: None)


def disk(bench: Bench) -> None:
    """Indexing where reads are slow: from a cold cache, and with a network's latency."""
    for name in ("small", "float32"):
        dump = npy_run(bench, name)

        def evict(dump: Path = dump) -> None:
            bench.forget()
            for path in dump.rglob("*.npy"):
                with path.open("rb") as file:
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

        tools = {"dumpscope": bench.dumpscope("index", dump), "numpy": peer("npy_stats.py", dump)}
        bench.race(f"`index`, {SETS[name].title}, cold cache", tools, evict, runs=3)

    files = 5_000
    arrays = SETS["small"].arrays(files / SETS["small"].files)
    dump = bench.dump("few", lambda at: tensors.write_npy(at, arrays))
    tools = {"dumpscope": bench.dumpscope("index", dump), "numpy": peer("npy_stats.py", dump)}
    log = bench.data / "strace.log"
    strace: Command = ["strace", "-f", "-c", "-o", log]
    for tool, command in tools.items():
        bench.forget()
        taken = run([*strace, *command])
        calls = int(log.read_text().splitlines()[-1].split()[3])
        report("`index`, 5,000 files, traced", tool, taken, f"{calls / files:.1f} calls a file")
    delay = ["--seccomp-bpf", f"-etrace={FILE_CALLS}", f"-einject={FILE_CALLS}:delay_enter=1ms"]
    slowed = {tool: [*strace, *delay, *command] for tool, command in tools.items()}
    bench.race("`index`, 5,000 files, 1 ms added to each file call", slowed, bench.forget, runs=1)
