"""The Python package's reading of a tensor, beside `numpy.load`."""

import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from timing import Bench, Sample, ratio, report
from workloads import iteration_dir
from workloads.element_orders import create_values
from workloads.tensors import convert_values, npy_name

from .element_orders import create_run, find_file

ROW_LENGTH = 16384


def write_tensor(run: Path, row_count: int, dtype: str) -> None:
    values = convert_values(create_values((row_count, ROW_LENGTH), 0.0), dtype)
    np.save(iteration_dir(run) / npy_name(1, dtype), values)


def load_bfloat16(path: Path) -> object:
    return np.left_shift(np.load(path).view(np.uint16), 16, dtype=np.uint32).view(np.float32)


def time_calls(bench: Bench, job: str, calls: Mapping[str, Callable[[], object]]) -> None:
    """Times the calls in turn in this process, after one round that fills the page cache."""
    times_s: dict[str, list[float]] = {tool: [] for tool in calls}
    for _ in range(1 + bench.runs):
        for tool, call in calls.items():
            start = time.perf_counter()
            call()
            times_s[tool].append(time.perf_counter() - start)
    samples = {tool: Sample(statistics.median(times[1:])) for tool, times in times_s.items()}
    first = next(iter(samples.values()))
    for tool, sample in samples.items():
        report(job, tool, sample, "" if sample is first else ratio(sample, first))


def time_tensor_reads(bench: Bench) -> None:
    # `cargo xtask bench` installs the package only for this job.
    import dumpscope

    def time_read(job: str, path: Path, peer: str, load: Callable[[], object]) -> None:
        run = dumpscope.open(path, index_dir=bench.index, memory=bench.memory)
        op_name = find_file(path).name.split(".")[1]
        calls = {"dumpscope": lambda: run.read_tensor(op_name).to_numpy(), peer: load}
        time_calls(bench, f"Python, {job}", calls)

    for row_count, dtype in [(16384, "float32"), (256, "float32"), (16384, "bfloat16")]:
        write = partial(write_tensor, row_count=max(1, int(row_count * bench.scale)), dtype=dtype)
        path = bench.dump(f"python-{dtype}-{row_count}", write)
        file = find_file(path)
        job = f"{file.stat().st_size >> 20} MiB of {dtype}"
        if dtype == "bfloat16":
            time_read(job, path, "`numpy.load` and a shift", partial(load_bfloat16, file))
        else:
            time_read(job, path, "`numpy.load`", partial(np.load, file))

    plain = find_file(create_run(bench, "Fortran order", 0.0, is_plain=True))
    stored = create_run(bench, "FRACTAL_NZ", 0.0, is_plain=False)
    time_read("128 MiB in FRACTAL_NZ", stored, "`numpy.load` of C order", partial(np.load, plain))
