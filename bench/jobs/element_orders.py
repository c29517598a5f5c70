"""`show` and `compare` of tensors that are not stored in C order."""

from functools import partial
from pathlib import Path

from timing import Bench
from workloads.element_orders import LAYOUTS, write_tensor

from .cli import ROUNDING


def create_run(bench: Bench, name: str, noise: float, is_plain: bool) -> Path:
    label = f"{name.split()[0]}-{noise:g}-{'plain' if is_plain else 'stored'}"
    return bench.dump(label, partial(write_tensor, name=name, noise=noise, is_plain=is_plain))


def find_file(run: Path) -> Path:
    return next(path for path in run.rglob("*") if path.is_file())


def time_orders(bench: Bench) -> None:
    for name in LAYOUTS:
        plain, stored = (create_run(bench, name, 0.0, is_plain) for is_plain in (True, False))
        noisy_plain, noisy = (create_run(bench, name, ROUNDING, flag) for flag in (True, False))
        tools = {
            "dumpscope, in C order": bench.dumpscope("show", find_file(plain)),
            "dumpscope": bench.dumpscope("show", find_file(stored)),
        }
        bench.race(f"`show`, 128 MiB in {name}", tools, bench.forget)
        tools = {
            "dumpscope, both in C order": bench.dumpscope("compare", noisy_plain, plain),
            "dumpscope": bench.dumpscope("compare", noisy, stored),
            "dumpscope, reference in C order": bench.dumpscope("compare", noisy, plain),
        }
        bench.race(f"`compare`, 128 MiB in {name}", tools, bench.forget)
