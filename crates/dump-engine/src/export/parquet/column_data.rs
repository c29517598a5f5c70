//! Transposes rows into columns with Parquet's definition and repetition levels.

use crate::export::batching::BATCH_ROWS;
use crate::export::tensor_columns::{Column, StepTensor};
use itertools::Itertools;
use parquet::column::writer::{ColumnWriter, get_typed_column_writer_mut};
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::Result;
use std::iter::repeat_n;

/// The definition levels of the column `shape`.
const SHAPE_IS_NULL: i16 = 0;
const SHAPE_IS_EMPTY: i16 = 1;
const SHAPE_HAS_ELEMENT: i16 = 2;

/// The values that are not null.
enum Values {
    Text(Vec<ByteArray>),
    Integer(Vec<i64>),
    Double(Vec<f64>),
}

pub(super) struct ColumnData {
    values: Values,
    definition_levels: Vec<i16>,
    /// `None` unless the column is a list.
    repetition_levels: Option<Vec<i16>>,
}

impl ColumnData {
    pub fn new(column: &Column, rows: &[StepTensor<'_>]) -> Self {
        match *column {
            Column::Text(_, get_text) => {
                // Most cells equal the previous one, and share its allocation.
                let repeats = rows.iter().copied().map(get_text).dedup_with_count();
                let cells = repeats.flat_map(|(count, text)| {
                    repeat_n(text.map(|text| ByteArray::from(&*text)), count)
                });
                Self::from_cells(cells, Values::Text)
            }
            Column::Integer(_, get_integer) => {
                let cells = rows.iter().map(|&row| Some(get_integer(row)? as i64));
                Self::from_cells(cells, Values::Integer)
            }
            Column::Statistic(stat) if stat.is_count() => {
                let cells = rows.iter().map(|row| Some(row.tensor.stats.get(stat)? as i64));
                Self::from_cells(cells, Values::Integer)
            }
            Column::Statistic(stat) => {
                Self::from_cells(rows.iter().map(|row| row.tensor.stats.get(stat)), Values::Double)
            }
            Column::Shape => Self::from_shapes(rows),
        }
    }

    fn from_cells<T>(cells: impl Iterator<Item = Option<T>>, wrap: fn(Vec<T>) -> Values) -> Self {
        let mut values = Vec::with_capacity(BATCH_ROWS);
        let mut definition_levels = Vec::with_capacity(BATCH_ROWS);
        for cell in cells {
            definition_levels.push(i16::from(cell.is_some()));
            values.extend(cell);
        }
        Self { values: wrap(values), definition_levels, repetition_levels: None }
    }

    fn from_shapes(rows: &[StepTensor<'_>]) -> Self {
        let mut lengths = Vec::new();
        let mut definition_levels = Vec::new();
        let mut repetition_levels = Vec::new();
        for row in rows {
            let start = lengths.len();
            lengths
                .extend(row.tensor.iter_shape().into_iter().flatten().map(|length| length as i64));
            let level = match (row.tensor.shape, lengths.len() - start) {
                (None, _) => SHAPE_IS_NULL,
                (_, 0) => SHAPE_IS_EMPTY,
                _ => SHAPE_HAS_ELEMENT,
            };
            // A null or empty list still has one pair of levels.
            for axis in 0..(lengths.len() - start).max(1) {
                definition_levels.push(level);
                repetition_levels.push(i16::from(axis > 0));
            }
        }
        let values = Values::Integer(lengths);
        Self { values, definition_levels, repetition_levels: Some(repetition_levels) }
    }

    pub fn write_to(&self, writer: &mut ColumnWriter<'_>) -> Result<()> {
        match &self.values {
            Values::Text(values) => self.write_values::<ByteArrayType>(writer, values),
            Values::Integer(values) => self.write_values::<Int64Type>(writer, values),
            Values::Double(values) => self.write_values::<DoubleType>(writer, values),
        }
    }

    fn write_values<T: DataType>(
        &self,
        writer: &mut ColumnWriter<'_>,
        values: &[T::T],
    ) -> Result<()> {
        get_typed_column_writer_mut::<T>(writer).write_batch(
            values,
            Some(&self.definition_levels),
            self.repetition_levels.as_deref(),
        )?;
        Ok(())
    }
}
