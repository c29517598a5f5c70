"""Times dumpscope beside its peers. `cargo xtask bench` builds the binary and calls this."""

import argparse
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from jobs import (
    api,
    browser,
    cli,
    element_orders,
    layouts,
    long_runs,
    model,
    python_module,
    recorded,
)
from timing import HEADER, Bench

JOBS: dict[str, Callable[[Bench], None]] = {
    "index": cli.index,
    "compare": cli.compare,
    "verify": cli.verify,
    "renamed": cli.compare_renamed,
    "llama": recorded.compare_llama,
    "layouts": layouts.compare_layouts,
    "formats": cli.formats,
    "orders": element_orders.time_orders,
    "readers": cli.time_readers,
    "rows": cli.rows,
    "ranks": cli.ranks,
    "steps": cli.steps,
    "parameters": long_runs.time_parameters,
    "append": long_runs.time_appends,
    "memory": long_runs.measure_memory,
    "disk": cli.disk,
    "first-table": api.first_table,
    "first-trend": api.time_first_trend,
    "clicks": api.clicks,
    "slice": api.huge_slice,
    "python": python_module.time_tensor_reads,
    "browser": browser.screens,
    "model": model.time_model_screen,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="cargo xtask bench", description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(JOBS)}; all by default")
    parser.add_argument("--binary", type=Path, required=True)
    parser.add_argument("--data", type=Path, help="keep the workloads here (30 GB for all)")
    parser.add_argument("--scale", type=float, default=1.0, help="multiply each workload's size")
    parser.add_argument("--runs", type=int, default=5, help="report the median of so many")
    parser.add_argument("--memory", default="2GiB", help="the budget to give dumpscope")
    parser.add_argument("--msprobe", type=Path, default=shutil.which("msprobe"))
    parser.add_argument("--baseline", type=Path, help="another build to time beside --binary")
    args = parser.parse_args()
    if unknown := set(args.jobs) - set(JOBS):
        parser.error(f"no such job: {', '.join(unknown)}")
    print(HEADER)
    for job in args.jobs or JOBS:
        with tempfile.TemporaryDirectory(prefix="dumpscope-bench-") as scratch:
            data = args.data or Path(scratch)
            data.mkdir(parents=True, exist_ok=True)
            options = (args.scale, args.runs, args.memory, args.msprobe, args.baseline)
            JOBS[job](Bench(args.binary, data, *options))


if __name__ == "__main__":
    main()
