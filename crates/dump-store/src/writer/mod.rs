//! Writes a dump in MindSpore's layout.

mod directory_writer;
mod dump_writer;
mod label;
mod new_file;
mod output_path;
mod statistic_csv;
#[cfg(test)]
mod tests;

pub use directory_writer::DirectoryWriter;
pub use dump_writer::Writer;
pub use label::TensorLabel;
pub use new_file::NewFile;
pub use output_path::resolve_output_path;
pub use statistic_csv::StatisticsRow;
