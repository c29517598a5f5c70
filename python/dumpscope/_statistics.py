"""Rows of statistics, for dataframe libraries."""

from . import _native


class Statistics:
    """One row for each tensor, with the columns of `dumpscope stats --format parquet`.

    Pass it to `polars.DataFrame`, `pandas.DataFrame.from_arrow`, `pyarrow.table` or a DuckDB
    query. Each of them streams the rows from the index anew.
    """

    def __init__(self, native: _native.Statistics) -> None:
        self._native = native

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._native.export_stream()

    def __repr__(self) -> str:
        return (
            "<dumpscope.Statistics: an Arrow stream for polars.DataFrame(), "
            "pandas.DataFrame.from_arrow() or DuckDB>"
        )
