"""Load every statistic.csv under a folder with Polars, and print the seconds that it took.

The time leaves out Python's start and the import, which favours Polars.
"""

import sys
import time
from pathlib import Path

import polars as pl

files = sorted(str(path) for path in Path(sys.argv[1]).rglob("statistic.csv"))
started = time.perf_counter()
pl.scan_csv(files, include_file_paths="file").collect()
print(time.perf_counter() - started)
