"""Recompute each MatMul of a MindSpore-layout run in float64, and print its largest error.

A speed baseline, not an oracle: it expects a transposed second operand, and computes no bound.
"""

import argparse

import numpy as np

from npy_common import npy_files, write_rows

HEADER = ("file", "max_abs_error")


def replay_product(paths: tuple[str, ...]) -> tuple[object, ...]:
    left, right, dumped = (np.load(path).astype(np.float64) for path in paths)
    dumped -= left @ right.T
    return paths[2], float(np.abs(dumped, out=dumped).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    files = npy_files(parser.parse_args().run)
    ports = (".input.0.", ".input.1.", ".output.0.")
    by_port = ([path for path in files if port in path] for port in ports)
    write_rows(HEADER, replay_product, list(zip(*by_port, strict=True)))


if __name__ == "__main__":
    main()
