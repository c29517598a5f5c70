"""`compare` on the dumps of a real model, beside msprobe's."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from timing import Bench, Command, Sample, ratio, report, run

from .cli import cat

RECORDER = Path(__file__).parent.parent / "workloads" / "record_llama.py"
STEP_COUNT = 2


def record_llama(python: Path, step_count: int, epsilon: float, directory: Path) -> None:
    # Without -P, transformers would import the neighboring module `kernels`.
    command: Command = [python, "-P", RECORDER, directory, str(step_count), str(epsilon)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def compare_llama(bench: Bench) -> None:
    """The runs differ in an epsilon, so nearly every pair of tensors is unequal."""
    if not bench.msprobe:
        print("The job `llama` needs --msprobe.", file=sys.stderr)
        return
    step_count = max(1, round(STEP_COUNT * bench.scale))
    record = partial(record_llama, bench.msprobe.parent / "python", step_count)
    target = bench.dump("llama-epsilon", partial(record, 1e-5))
    reference = bench.dump("llama", partial(record, 1e-6))
    sizes = [path.stat().st_size for path in reference.rglob("*.pt")]
    job = f"`compare`, a bfloat16 Llama, {len(sizes):,} files and {sum(sizes) / 1e9:.1f} GB a run"
    tools = {
        "dumpscope": bench.dumpscope("compare", target, reference),
        "cat": cat(target, reference),
    }
    own = bench.race(job, tools, bench.forget)["dumpscope"]
    # msprobe compares one step at a time.
    samples = []
    for step in range(step_count):
        dumps = [next(path.glob(f"step{step}/*/dump.json")) for path in (target, reference)]
        samples.append(
            run([bench.msprobe, "compare", "-tp", dumps[0], "-gp", dumps[1], "-o", bench.index])
        )
    total = Sample(
        sum(sample.wall_s for sample in samples),
        sum(sample.cpu_s or 0 for sample in samples),
        max(sample.peak_mib or 0 for sample in samples),
    )
    report(job, "msprobe", total, ratio(total, own))
