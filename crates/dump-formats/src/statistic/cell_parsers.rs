//! One parser for each type of cell. Each tries an allocation-free fast path first.

use crate::csv::cells::Cells;
use crate::csv::numbers::{is_null, parse_localized_float, parse_localized_integer};
use dump_core::model::{Io, StringInterner, Symbol};
use dump_core::{Message, message, names};

/// The number of significant digits that a spreadsheet keeps at most.
const SPREADSHEET_DIGITS: usize = 15;

/// The content that was expected in a cell that failed to parse.
#[derive(Clone, Copy)]
pub(super) enum Expected {
    Cell,
    Io,
    Id,
    Integer,
    Number,
    Timestamp,
}

impl Expected {
    pub fn to_message(self) -> Message {
        match self {
            Self::Cell => message!("format.csv.expected_cell", "a cell"),
            Self::Io => message!("format.csv.expected_io", "input or output"),
            Self::Id => message!("format.csv.expected_id", "a number below 2^32"),
            Self::Integer => message!("format.csv.expected_integer", "a non-negative integer"),
            Self::Number => message!("format.csv.expected_number", "a number"),
            Self::Timestamp => message!("format.csv.expected_timestamp", "a timestamp"),
        }
    }
}

#[inline(always)]
pub(super) fn read_text<'a>(cells: &mut Cells<'a>) -> Result<&'a str, Expected> {
    cells.next().ok_or(Expected::Cell)
}

/// Reads a string, without a hash lookup if it equals `previous`.
#[inline(always)]
pub(super) fn read_symbol(
    cells: &mut Cells<'_>,
    previous: Symbol,
    strings: &mut StringInterner,
) -> Result<Symbol, Expected> {
    if cells.take_exact(&strings[previous]) {
        Ok(previous)
    } else {
        Ok(strings.intern(read_text(cells)?))
    }
}

#[inline(always)]
pub(super) fn read_io(cells: &mut Cells<'_>) -> Result<Io, Expected> {
    if cells.take_exact("input") {
        return Ok(Io::Input);
    }
    names::parse_io(read_text(cells)?).ok_or(Expected::Io)
}

#[inline(always)]
pub(super) fn read_integer(cells: &mut Cells<'_>) -> Result<Option<u64>, Expected> {
    if let Some(value) = cells.take_integer() {
        return Ok(Some(value));
    }
    parse_nullable(read_text(cells)?, parse_localized_integer).ok_or(Expected::Integer)
}

#[inline(always)]
pub(super) fn read_id(cells: &mut Cells<'_>) -> Result<Option<u32>, Expected> {
    read_integer(cells)?.map(u32::try_from).transpose().map_err(|_| Expected::Id)
}

#[inline(always)]
pub(super) fn read_float(cells: &mut Cells<'_>, separator: u8) -> Result<Option<f64>, Expected> {
    if let Some(value) = cells.take_float() {
        return Ok(Some(value));
    }
    let parse = |cell: &str| parse_localized_float(cell, separator != b',');
    parse_nullable(read_text(cells)?, parse).ok_or(Expected::Number)
}

/// A timestamp that a spreadsheet rounded to `1.79892E+15` is wrong by hours, so it is `None`.
#[inline(always)]
pub(super) fn read_timestamp(cells: &mut Cells<'_>) -> Result<Option<u64>, Expected> {
    if let Some(value) = cells.take_integer() {
        return Ok(Some(value));
    }
    let cell = read_text(cells)?;
    let timestamp = parse_nullable(cell, parse_localized_integer).ok_or(Expected::Timestamp)?;
    if let Some((mantissa, _)) = cell.split_once(['e', 'E'])
        && mantissa.bytes().filter(u8::is_ascii_digit).count() < SPREADSHEET_DIGITS
    {
        return Ok(None);
    }
    Ok(timestamp)
}

/// Interns a hexadecimal digest as `{algorithm}:{digest}`, in lower case.
pub(super) fn parse_checksum(cell: &str, strings: &mut StringInterner) -> Option<Symbol> {
    let prefix = match cell.len() {
        40 => "sha1:",
        32 => "md5:",
        8 => "crc32:",
        _ => return None,
    };
    if !cell.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return None;
    }
    let mut buffer = [0; "sha1:".len() + 40];
    let checksum = &mut buffer[..prefix.len() + cell.len()];
    checksum[..prefix.len()].copy_from_slice(prefix.as_bytes());
    checksum[prefix.len()..].copy_from_slice(cell.as_bytes());
    checksum.make_ascii_lowercase();
    Some(strings.intern(str::from_utf8(checksum).ok()?))
}

/// Returns `Some(None)` for a null cell, and `None` for an invalid one.
#[cold]
fn parse_nullable<T>(cell: &str, parse: impl Fn(&str) -> Option<T>) -> Option<Option<T>> {
    if is_null(cell) { Some(None) } else { parse(cell).map(Some) }
}
