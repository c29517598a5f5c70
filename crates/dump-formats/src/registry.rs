//! The list of readers, and the selection of one by file name.

use crate::ascend::{ContainerReader, OverflowReader};
use crate::extraction_metadata::ExtractionMetadataReader;
use crate::monitor::MonitorReader;
use crate::msprobe::{DumpJsonReader, TensorFileReader};
use crate::npy::NpyReader;
use crate::raw::RawReader;
use crate::reader::{DumpFile, Reader};
use crate::sglang::SglangReader;
use crate::statistic::StatisticReader;
use crate::tensor_collection::TensorCollectionReader;
use crate::transformers::{TraceTensorReader, TraceTreeReader};

/// Every reader, in order of precedence.
const READERS: &[&dyn Reader] = &[
    &OverflowReader,
    &TraceTreeReader,
    &DumpJsonReader,
    &TensorFileReader,
    &MonitorReader,
    &NpyReader,
    &RawReader,
    &ExtractionMetadataReader,
    &SglangReader,
    &TraceTensorReader,
    &TensorCollectionReader,
    &ContainerReader,
    // Last, because it matches any CSV file that the user selects explicitly.
    &StatisticReader,
];

/// Returns the first reader that matches `file`, or `None` if the file is not part of a dump.
pub fn find_reader(file: &DumpFile<'_>) -> Option<&'static dyn Reader> {
    READERS.iter().copied().find(|reader| reader.matches_file_name(file))
}
