//! Encodes rows of statistics as Arrow record batches, with the columns of the Parquet export.

use arrow_array::builder::{Int64Builder, ListBuilder};
use arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use arrow_schema::ArrowError;
use dump_engine::export::{COLUMNS, Column, StepTensor};
use std::sync::Arc;

pub fn encode_rows(rows: &[StepTensor<'_>]) -> Result<RecordBatch, ArrowError> {
    let columns = COLUMNS.iter().map(|column| (column.name(), encode_column(column, rows), true));
    RecordBatch::try_from_iter_with_nullable(columns)
}

fn encode_column(column: &Column, rows: &[StepTensor<'_>]) -> ArrayRef {
    let rows = rows.iter().copied();
    match *column {
        Column::Text(_, get_text) => Arc::new(StringArray::from_iter(rows.map(get_text))),
        Column::Integer(_, get_integer) => {
            Arc::new(Int64Array::from_iter(rows.map(|row| Some(get_integer(row)? as i64))))
        }
        Column::Statistic(stat) if stat.is_count() => Arc::new(Int64Array::from_iter(
            rows.map(|row| Some(row.tensor.stats.get(stat)? as i64)),
        )),
        Column::Statistic(stat) => {
            Arc::new(Float64Array::from_iter(rows.map(|row| row.tensor.stats.get(stat))))
        }
        Column::Shape => {
            let mut shapes = ListBuilder::new(Int64Builder::new());
            shapes.extend(
                rows.map(|row| Some(row.tensor.iter_shape()?.map(|length| Some(length as i64)))),
            );
            Arc::new(shapes.finish())
        }
    }
}
