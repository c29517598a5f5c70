//! `statistic.csv`: one line of statistics for each tensor, as MindSpore, msprobe or CANN wrote it,
//! or as a spreadsheet saved it again.

mod cell_parsers;
mod header;
mod line_parser;
mod reader;

pub(crate) use reader::{StatisticReader, may_be_training_log};
