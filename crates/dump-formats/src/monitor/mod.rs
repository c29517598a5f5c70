//! The CSV files of msprobe's monitor and monitor_v2. Each covers a range of steps.

mod header;
mod line_parser;
mod reader;
mod tensor_kind;

pub(crate) use reader::MonitorReader;
pub(crate) use tensor_kind::is_v2_file_name;
