"""Long runs and many requests, where time or memory could grow faster than the job."""

import shutil
import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from serving import Client, serve
from timing import Bench, Sample, report, run
from workloads import tensors
from workloads.monitor import ROWS_PER_STEP, MonitorRun

# More than the index needs to compact its small parts once.
APPEND_COUNT = 20
CONCURRENT_REQUEST_COUNT = 50


def get_monitor_dump(bench: Bench, monitor: MonitorRun) -> Path:
    return bench.dump(f"monitor-{monitor.step_count}-{monitor.steps_per_file}", monitor.write)


def time_parameters(bench: Bench) -> None:
    for nominal_count in (500, 2_500, 10_000):
        monitor = MonitorRun(int(nominal_count * bench.scale), steps_per_file=25)
        dump = get_monitor_dump(bench, monitor)
        tools = {"dumpscope": bench.dumpscope("stats", dump, "--parameters", "--format", "csv")}
        job = f"`stats --parameters`, {monitor.step_count:,} monitor steps, full index"
        bench.race(job, tools, lambda: None)


def time_appends(bench: Bench) -> None:
    """Each sample is a whole `index` process, so it includes discovery."""
    for steps_per_file in (1, 25, 1_000_000):
        monitor = MonitorRun(int(2_500 * bench.scale), steps_per_file)
        dump = bench.data / "appended"
        shutil.rmtree(dump, ignore_errors=True)
        shutil.copytree(get_monitor_dump(bench, monitor), dump)
        bench.forget()
        command = bench.dumpscope("index", dump)
        title = (
            f"{monitor.step_count * ROWS_PER_STEP:,} monitor rows, {steps_per_file:,} steps a file"
        )
        report(f"`index`, {title}", "dumpscope", run(command))
        samples = []
        for step in range(monitor.step_count, monitor.step_count + APPEND_COUNT):
            monitor.append_step(dump, step)
            samples.append(run(command))
        cpu_times_s = [sample.cpu_s or 0.0 for sample in samples]
        median = samples[cpu_times_s.index(statistics.median_low(cpu_times_s))]
        report(
            f"One more step, {title}", "dumpscope", median, f"worst {max(cpu_times_s):.2f} CPU s"
        )


def measure_memory(bench: Bench) -> None:
    """Each peak should be within `--memory` plus 200 MiB."""
    for steps_per_file in (25, 1_000_000):
        monitor = MonitorRun(int(10_000 * bench.scale), steps_per_file)
        dump = get_monitor_dump(bench, monitor)
        title = (
            f"{monitor.step_count * ROWS_PER_STEP:,} monitor rows, {steps_per_file:,} steps a file"
        )
        bench.forget()
        for name, *options in (["index"], ["check"], ["diagnose"], ["stats", "--format", "csv"]):
            report(f"`{name}`, {title}", "dumpscope", run(bench.dumpscope(name, dump, *options)))

    with serve(bench, bench.dump("planes", partial(tensors.write_huge, planes=64))) as server:
        step, rows = Client(server.port).first_table()
        tensor = f"{step}/tensors/{rows[0]['tensor_id']}"

        def request_plane(plane: int) -> float:
            return Client(server.port).seconds(f"{tensor}/values?slice={plane}")

        with ThreadPoolExecutor(CONCURRENT_REQUEST_COUNT) as pool:
            worst_s = max(pool.map(request_plane, range(CONCURRENT_REQUEST_COUNT)))
        job = f"{CONCURRENT_REQUEST_COUNT} concurrent `values` requests of 1,048,576 elements"
        report(job, "HTTP", Sample(worst_s, peak_mib=server.peak_mib))
