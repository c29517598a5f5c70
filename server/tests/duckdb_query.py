"""Runs the manual's DuckDB query on the demo's `nan` run. Usage: duckdb_query.py BINARY"""

import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import duckdb

binary, root = Path(sys.argv[1]).resolve(), Path(__file__).resolve().parents[2]
query = (root / "docs/cli.md").read_text().split("```sql")[1].split("```")[0]
with tempfile.TemporaryDirectory() as folder, tarfile.open(root / "demo/dumps.tar.gz") as demo:
    os.chdir(folder)
    demo.extractall("dumps", filter="data")
    export = [binary, "stats", "dumps/nan", "--format", "parquet", "--index-dir", "index"]
    Path("stats.parquet").write_bytes(subprocess.check_output(export))
    rows = duckdb.sql(query).fetchall()
# The exponential overflows in iteration 2.
assert (2, "Exp", [12, 16]) in [row[:3] for row in rows], rows
