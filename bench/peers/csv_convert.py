"""Converts every statistic.csv under a directory with Polars. Usage: csv_convert.py PATH FORMAT"""

import sys
from pathlib import Path

import polars as pl

files = sorted(str(path) for path in Path(sys.argv[1]).rglob("statistic.csv"))
frame = pl.scan_csv(files, include_file_paths="file")
if sys.argv[2] == "parquet":
    frame.sink_parquet(sys.stdout.buffer, compression="lz4")
else:
    frame.sink_csv(sys.stdout.buffer)
