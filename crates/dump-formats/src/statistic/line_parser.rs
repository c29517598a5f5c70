//! Parses one line into one record. A run has millions, so a typical line allocates nothing.

use super::cell_parsers::{
    Expected, parse_checksum, read_float, read_id, read_integer, read_io, read_symbol, read_text,
    read_timestamp,
};
use super::header::{Column, Header};
use crate::csv::cells::Cells;
use crate::csv::errors::{
    describe_column_count, describe_incomplete_number, describe_invalid_cell,
};
use crate::csv::lines::Line;
use crate::csv::numbers::{parse_dimensions, parse_localized_float};
use crate::file_record::classify_call;
use dump_core::model::{Io, RecordBatch, StatsFrom, StringInterner, Symbol, TensorRecord};
use dump_core::values::checked_element_count;
use dump_core::{DType, Message, Stat, Stats, message};
use foldhash::HashMap;

#[derive(Clone, Copy)]
struct Shape {
    dimensions: Symbol,
    element_count: u64,
    /// Whether a spreadsheet converted the cell to a negative number. `(10)` becomes `-10`, which
    /// is recoverable, but `(32,128)` becomes `-32128`.
    is_ambiguous: bool,
}

impl Shape {
    /// Returns `None` for an empty cell and for a shape with a dynamic axis.
    fn parse(cell: &str, strings: &mut StringInterner) -> Option<Self> {
        let is_ambiguous = cell.starts_with('-');
        let cell = cell.strip_prefix('-').unwrap_or(cell);
        if cell.is_empty() {
            return None;
        }
        let dimensions = parse_dimensions(cell)?;
        let element_count = checked_element_count(&dimensions).ok()?;
        Some(Self { dimensions: strings.intern_shape(&dimensions), element_count, is_ambiguous })
    }

    /// Whether the shape agrees with the element count of `record`, or else with its size.
    fn is_confirmed_by(self, record: &TensorRecord) -> bool {
        match record.stats.get_count(Stat::Count) {
            Some(count) => count == self.element_count,
            None => {
                record.dtype.and_then(|dtype| dtype.compute_byte_count(self.element_count))
                    == Some(record.byte_count)
            }
        }
    }
}

/// The latest call of an operator whose records have no timestamp. A slot that does not follow
/// `last_slot` starts a new call.
struct OpenCall {
    first_line_number: u32,
    last_slot: (Io, u32),
}

pub(super) struct LineParser {
    header: Header,
    /// The latest record. The next line usually repeats its strings.
    record: TensorRecord,
    shape: Option<Shape>,
    shape_cache: HashMap<Box<str>, Option<Shape>>,
    /// Whether the latest line had a separator after its last column, as since MindSpore 2.3.
    has_trailing_separator: bool,
    /// Indexed by operator name.
    open_calls: HashMap<Symbol, OpenCall>,
}

impl LineParser {
    /// `template` supplies the fields for which there is no column.
    pub fn new(header: Header, template: TensorRecord) -> Self {
        Self {
            header,
            record: TensorRecord { stats_from: StatsFrom::Reported, ..template },
            shape: None,
            shape_cache: HashMap::default(),
            has_trailing_separator: false,
            open_calls: HashMap::default(),
        }
    }

    /// Switches to the `header` of a concatenated file, and returns whether it is different.
    pub fn replace_header(&mut self, header: Header) -> bool {
        if header == self.header {
            return false;
        }
        self.header = header;
        self.record = TensorRecord {
            dtype: None,
            format: None,
            checksum: None,
            byte_count: 0,
            ..self.record
        };
        self.shape = None;
        self.has_trailing_separator = false;
        true
    }

    /// Whether every record so far had a timestamp.
    pub fn has_all_timestamps(&self) -> bool {
        self.open_calls.is_empty()
    }

    /// Adds the record of `line` to `batch`, or returns the reason why the line is invalid.
    pub fn parse_line(&mut self, line: &Line<'_>, batch: &mut RecordBatch) -> Result<(), Message> {
        let mut cells = Cells::new(line.text, self.header.separator);
        self.record.stats = Stats::default();
        self.record.checksum = None;
        let column_count = self.header.columns.len();
        for index in 0..column_count {
            if let Err(expected) =
                self.parse_cell(self.header.columns[index], &mut cells, &mut batch.strings)
            {
                return Err(self.describe_error(line, Some((index, expected))));
            }
        }
        let extra_cell = cells.next();
        if extra_cell.is_some_and(|cell| !cell.is_empty()) || cells.any(|cell| !cell.is_empty()) {
            return Err(self.describe_error(line, None));
        }
        if extra_cell.is_none() {
            let ends_with_separator = line.text.as_bytes().last() == Some(&self.header.separator);
            // If one column is missing, the trailing separator looks like an empty last cell.
            if ends_with_separator && (self.has_trailing_separator || !line.is_terminated) {
                return Err(describe_column_count(column_count, column_count - 1));
            }
            if self.has_trailing_separator && !line.is_terminated {
                return Err(describe_incomplete_number());
            }
        }
        self.has_trailing_separator = extra_cell.is_some();
        self.set_derived_fields(line.number as u32, &batch.strings);
        batch.records.push(self.record);
        Ok(())
    }

    #[inline(always)]
    fn parse_cell(
        &mut self,
        column: Column,
        cells: &mut Cells<'_>,
        strings: &mut StringInterner,
    ) -> Result<(), Expected> {
        let record = &mut self.record;
        match column {
            Column::OpType => record.op_type = read_symbol(cells, record.op_type, strings)?,
            Column::OpName => record.op_name = read_symbol(cells, record.op_name, strings)?,
            Column::Task => record.task = read_id(cells)?,
            Column::Stream => record.stream = read_id(cells)?,
            Column::Timestamp => record.timestamp_us = read_timestamp(cells)?,
            Column::Io => record.io = read_io(cells)?,
            Column::Slot => record.slot = read_id(cells)?.ok_or(Expected::Integer)?,
            Column::Bytes => record.byte_count = read_integer(cells)?.unwrap_or(0),
            Column::DType if record.dtype.is_some_and(|dtype| cells.take_exact(dtype.name())) => {}
            Column::DType => record.dtype = DType::parse(read_text(cells)?),
            Column::Format
                if record.format.is_some_and(|format| cells.take_exact(&strings[format])) => {}
            Column::Format => record.format = Some(strings.intern(read_text(cells)?)),
            Column::Shape => self.shape = self.parse_shape(read_text(cells)?, strings),
            Column::Count(stat) => {
                if let Some(count) = read_integer(cells)? {
                    record.stats.set(stat, count as f64);
                }
            }
            Column::Float(stat) => {
                if let Some(value) = read_float(cells, self.header.separator)? {
                    record.stats.set(stat, value);
                }
            }
            Column::Checksum => {
                let cell = read_text(cells)?;
                record.checksum = record.checksum.or_else(|| parse_checksum(cell, strings));
            }
            Column::Other => _ = read_text(cells)?,
        }
        Ok(())
    }

    fn parse_shape(&mut self, cell: &str, strings: &mut StringInterner) -> Option<Shape> {
        match self.shape_cache.get(cell) {
            Some(&shape) => shape,
            None => *self.shape_cache.entry(cell.into()).or_insert(Shape::parse(cell, strings)),
        }
    }

    /// Sets the fields that depend on several cells.
    fn set_derived_fields(&mut self, line_number: u32, strings: &StringInterner) {
        let record = &mut self.record;
        record.kind = classify_call(&strings[record.op_type], &strings[record.op_name]);
        record.shape = None;
        if let Some(shape) = self.shape
            && (!shape.is_ambiguous || shape.is_confirmed_by(record))
        {
            record.shape = Some(shape.dimensions);
            if record.stats.get_count(Stat::Count).is_none() {
                record.stats.set(Stat::Count, shape.element_count as f64);
            }
        }
        record.sequence = line_number;
        if record.timestamp_us.is_none() {
            let slot = (record.io, record.slot);
            let call = self
                .open_calls
                .entry(record.op_name)
                .or_insert(OpenCall { first_line_number: line_number, last_slot: slot });
            if slot <= call.last_slot {
                call.first_line_number = line_number;
            }
            call.last_slot = slot;
            record.sequence = call.first_line_number;
        }
    }

    /// `invalid_cell` is the column index and expected content of the cell that failed to parse.
    #[cold]
    fn describe_error(&self, line: &Line<'_>, invalid_cell: Option<(usize, Expected)>) -> Message {
        let mut cells: Vec<&str> = Cells::new(line.text, self.header.separator).collect();
        let column_count = self.header.columns.len();
        while cells.len() > column_count && cells.pop_if(|cell| cell.is_empty()).is_some() {}
        match invalid_cell {
            Some((index, expected)) if cells.len() == column_count => {
                let title = &self.header.titles[index];
                let error = describe_invalid_cell(title, cells[index], expected.to_message());
                add_spreadsheet_hint(error, cells[index])
            }
            _ => describe_column_count(column_count, cells.len()),
        }
    }
}

/// Extends `error` with a remedy if a spreadsheet probably corrupted `cell`.
fn add_spreadsheet_hint(error: Message, cell: &str) -> Message {
    let hint = if cell == "#NAME?" {
        message!(
            "format.statistic.spreadsheet_formula",
            "%{inner}. A spreadsheet does that to -inf and -nan: use the original file"
        )
    } else if cell.contains(',') && parse_localized_float(cell, true).is_some() {
        message!(
            "format.statistic.ambiguous_comma",
            "%{inner}. The comma may mark decimals or thousands: save the file with decimal points"
        )
    } else {
        return error;
    };
    hint.with_inner(error)
}
