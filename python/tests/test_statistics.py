"""The Arrow stream of statistics."""

import io

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import dumpscope


def test_the_stream_equals_the_commands_parquet_file(dumps, run_command):
    expected = pl.read_parquet(io.BytesIO(run_command("stats", dumps, "--format=parquet").stdout))
    assert expected["run"].n_unique() == 4
    assert_frame_equal(pl.DataFrame(dumpscope.open(dumps).query_stats()), expected)


def test_the_statistics_equal_numpys(nan_run):
    rows = pl.DataFrame(nan_run.query_stats(iteration=2)).to_dicts()
    assert any(row["nan"] for row in rows)
    for row in rows:
        values = np.load(nan_run.path / row["file"]).astype(np.float64)
        assert (row["shape"], row["nan"]) == (list(values.shape), np.isnan(values).sum())
        finite = values[np.isfinite(values)]
        assert row["max"] == (finite.max() if finite.size else None)


def test_each_library_reads_the_same_query_anew(nan_run):
    stats = nan_run.query_stats(iteration=np.int64(2))
    row_count = len(list(nan_run.path.glob("rank_0/*/*/2/*.npy")))
    assert len(pl.DataFrame(stats)) == len(pa.table(stats)) == row_count
    assert len(pd.DataFrame.from_arrow(stats)) == row_count
    assert duckdb.sql("select count(*) from stats").fetchall() == [(row_count,)]
    assert len(duckdb.sql("select * from stats limit 1").fetchall()) == 1


@pytest.mark.parametrize(
    ("arguments", "condition"),
    [
        ({"run": "multi-rank", "rank": 1}, (pl.col("run") == "multi-rank") & (pl.col("rank") == 1)),
        (
            {"op_type": "Exp", "io": "input"},
            (pl.col("op_type") == "Exp") & (pl.col("io") == "input"),
        ),
        ({"name": "allreduce"}, pl.col("op_name").str.contains("AllReduce")),
        ({"non_finite": True}, pl.sum_horizontal("nan", "pos_inf", "neg_inf") > 0),
    ],
)
def test_a_filter_selects_its_rows(dumps, arguments, condition):
    volume = dumpscope.open(dumps)
    expected = pl.DataFrame(volume.query_stats()).filter(condition)
    assert len(expected) > 0
    assert_frame_equal(pl.DataFrame(volume.query_stats(**arguments)), expected)


def test_an_empty_result_has_every_column(nan_run):
    frame = pl.DataFrame(nan_run.query_stats(iteration=99))
    assert (len(frame), frame.schema) == (0, pl.DataFrame(nan_run.query_stats()).schema)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"phase": "sideways"}, "forward"),
        ({"rank": -1}, "rank must be an integer >= 0, got -1"),
        ({"name": "a " * 99}, "words"),
    ],
)
def test_an_invalid_filter_fails_before_the_stream_is_read(nan_run, arguments, message):
    with pytest.raises(dumpscope.InvalidArgumentError, match=message):
        nan_run.query_stats(**arguments)
