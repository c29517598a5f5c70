//! The columns of a `statistic.csv`. Each writer has its own set, order and titles.

use crate::csv::cells::Cells;
use crate::csv::header::SEPARATORS;
use dump_core::Stat;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Column {
    OpType,
    OpName,
    Task,
    Stream,
    Timestamp,
    Io,
    Slot,
    Bytes,
    DType,
    Format,
    Shape,
    Count(Stat),
    Float(Stat),
    Checksum,
    Other,
}

impl Column {
    fn parse(title: &str) -> Self {
        let characters = title.chars().filter(char::is_ascii_alphanumeric);
        let title: String = characters.map(|character| character.to_ascii_lowercase()).collect();
        match title.strip_suffix("value").unwrap_or(&title) {
            "optype" => Self::OpType,
            "opname" => Self::OpName,
            "taskid" => Self::Task,
            "streamid" => Self::Stream,
            "timestamp" => Self::Timestamp,
            "io" | "inputoutput" => Self::Io,
            "slot" | "index" => Self::Slot,
            "datasize" => Self::Bytes,
            "datatype" => Self::DType,
            "format" => Self::Format,
            "shape" => Self::Shape,
            "max" => Self::Float(Stat::Max),
            "min" => Self::Float(Stat::Min),
            "avg" | "mean" => Self::Float(Stat::Mean),
            "l2norm" => Self::Float(Stat::L2),
            "count" => Self::Count(Stat::Count),
            // Despite their titles, these two count the values below and above zero.
            "negativezerocount" => Self::Count(Stat::Negative),
            "positivezerocount" => Self::Count(Stat::Positive),
            "zerocount" => Self::Count(Stat::Zero),
            "nancount" => Self::Count(Stat::Nan),
            "negativeinfcount" => Self::Count(Stat::NegInf),
            "positiveinfcount" => Self::Count(Stat::PosInf),
            "md5" | "sha1" => Self::Checksum,
            _ => Self::Other,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Header {
    pub separator: u8,
    /// Excludes trailing columns that have no title.
    pub columns: Vec<Column>,
    pub titles: Vec<String>,
}

impl Header {
    /// Returns `None` unless `line` has the titles of the columns that identify a tensor. The
    /// operator's name is optional if `has_call_in_file_name`.
    pub fn parse(line: &str, has_call_in_file_name: bool) -> Option<Self> {
        for separator in SEPARATORS {
            let mut titles: Vec<String> = Cells::new(line, separator).map(Into::into).collect();
            while titles.pop_if(|title| title.is_empty()).is_some() {}
            let columns = parse_titles(&titles);
            if columns.contains(&Column::Io)
                && columns.contains(&Column::Slot)
                && (has_call_in_file_name || columns.contains(&Column::OpName))
            {
                return Some(Self { separator, columns, titles });
            }
        }
        None
    }
}

fn parse_titles(titles: &[String]) -> Vec<Column> {
    let mut columns: Vec<Column> = titles.iter().map(|title| Column::parse(title)).collect();
    // CANN's title for the slot is `Index`. If there is a `Slot` too, `Index` is a row number.
    if let Some(slot_index) = titles.iter().position(|title| title.eq_ignore_ascii_case("slot")) {
        for (index, column) in columns.iter_mut().enumerate() {
            if *column == Column::Slot && index != slot_index {
                *column = Column::Other;
            }
        }
    }
    columns
}
