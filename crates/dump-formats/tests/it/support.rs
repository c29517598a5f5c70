//! Helpers that the tests of several readers share.

use dump_core::ReadError;
use dump_core::model::{RecordBatch, TensorRecord};
use dump_core::values::{Cursor, TensorLayout};
use dump_formats::{DumpFile, MemberReader, ReadContext, ResumePoint, find_reader};
use proptest::test_runner::{Config, RngSeed};
use std::io::Read;

pub fn create_proptest_config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() }
}

/// The output of a reader for one file. An error that ended the read is the last one in `batch`.
pub struct ReadOutput {
    pub batch: RecordBatch,
    pub tensors: Vec<(TensorRecord, TensorLayout)>,
    pub resume_point: Option<ResumePoint>,
}

impl ReadOutput {
    pub fn get_errors(&self) -> Vec<&ReadError> {
        self.batch.errors.iter().map(|(_, error)| error).collect()
    }
}

pub fn read_file(name: &str, bytes: impl AsRef<[u8]>) -> ReadOutput {
    resume_file(name, bytes, None)
}

pub fn resume_file(
    name: &str,
    bytes: impl AsRef<[u8]>,
    resume_point: Option<ResumePoint>,
) -> ReadOutput {
    let file = DumpFile { name, is_explicitly_selected: false };
    let reader = find_reader(&file).unwrap_or_else(|| panic!("no reader matches {name}"));
    let mut batch = RecordBatch::default();
    let mut context = ReadContext::new(name, &mut batch);
    context.resume_point = resume_point;
    if let Err(error) = reader.read(&file, &bytes.as_ref().to_vec(), &mut context) {
        context.add_error(error);
    }
    let (tensors, resume_point) = (context.tensors, context.resume_point);
    ReadOutput { batch, tensors, resume_point }
}

/// Reads a file, and formats the dtype, format, shape and values of each of its tensors.
pub fn describe_tensors(name: &str, bytes: impl AsRef<[u8]>) -> Vec<String> {
    let output = read_file(name, &bytes);
    let bytes = bytes.as_ref().to_vec();
    let describe_tensor = |(record, layout): &(TensorRecord, TensorLayout)| {
        let (mut cursor, mut buffer) = (Cursor::new(&bytes, layout), Vec::new());
        let values = cursor.read_values::<f64>(0..layout.element_count(), &mut buffer).unwrap();
        let format = record.format.map_or("-", |format| &output.batch.strings[format]);
        format!("{} {format} {:?} {values:?}", layout.dtype, layout.shape)
    };
    output.tensors.iter().map(describe_tensor).collect()
}

/// Reads a file, and formats the name, dtype, shape and values of each of its tensors.
pub fn describe_members(name: &str, bytes: impl AsRef<[u8]>) -> Vec<String> {
    let output = read_file(name, &bytes);
    let file = bytes.as_ref().to_vec();
    let describe_member = |(record, layout): &(TensorRecord, TensorLayout)| {
        let name = &output.batch.strings[record.op_name];
        let mut inflated = Vec::new();
        let mut source = &file;
        if let Some(member) = layout.deflated_member {
            let mut reader = MemberReader::new(&file, member).unwrap();
            if let Err(error) = reader.read_to_end(&mut inflated) {
                return format!("{name} {}", ReadError::from(error));
            }
            source = &inflated;
        }
        let (mut cursor, mut buffer) = (Cursor::new(source, layout), Vec::new());
        let range = 0..layout.element_count().min(100);
        let values = cursor.read_values::<f64>(range, &mut buffer).unwrap();
        format!("{name} {} {:?} {values:?}", layout.dtype, layout.shape)
    };
    output.tensors.iter().map(describe_member).collect()
}
