//! No truncation or changed byte makes a reader panic, or return a layout that exceeds the file.

use crate::ascend::{CONTAINER_NAME, OVERFLOW_FILE_NAME};
use crate::statistic::STANDARD_CSV;
use crate::support::{create_proptest_config, describe_tensors, read_file};
use dump_core::model::CallTable;
use dump_testkit::ascend::{self, Tensor, Unit, encode_container, encode_opdebug_file, format::*};
use dump_testkit::encode_npy;
use proptest::prelude::*;
use proptest::sample::Index;

fn build_files() -> Vec<(String, Vec<u8>)> {
    let matrix = Tensor::with_device_layout(FRACTAL_NZ, &[2, 3], 0, &[]);
    let inputs = [Tensor::with_device_layout(FRACTAL_Z, &[4, 2, 1, 1], 2, &[]), matrix.clone()];
    let output = Tensor::with_device_layout(NC1HWC0, &[1, 3, 2], 0, &[]);
    let json = br#"{"acc_list": {"acc_type": 1, "data": {"stream_id": 7, "task_id": 2}}}"#;
    vec![
        ("a.npy".into(), encode_npy("<f2", &[2, 3], &[1; 12])),
        (
            format!("{CONTAINER_NAME}.input.0.FRACTAL_NZ.npy"),
            encode_npy("<f4", &[2, 3], &matrix.data),
        ),
        ("w_output_0_shape_2_Float32_NCHW.bin".into(), vec![1; 8]),
        (CONTAINER_NAME.into(), encode_container("A", &inputs, &[output])),
        (
            OVERFLOW_FILE_NAME.into(),
            encode_opdebug_file(ascend::encode_legacy_overflow_record(Unit::AiCore, 2, 7, 32)),
        ),
        (
            OVERFLOW_FILE_NAME.into(),
            encode_opdebug_file(ascend::encode_overflow_record(2, 7, [1; 4])),
        ),
        (format!("{OVERFLOW_FILE_NAME}.output.0.json"), json.into()),
    ]
}

#[test]
fn every_truncation_is_reported() {
    for (name, bytes) in build_files() {
        assert_eq!(read_file(&name, &bytes).get_errors().first(), None, "{name}");
        for length in 0..bytes.len() {
            let output = read_file(&name, &bytes[..length]);
            // A device buffer truncated to the size of its host shape is a valid host tensor.
            let is_valid_host_tensor =
                name.contains("FRACTAL_NZ") && bytes.len() - length == 1024 - 24;
            assert_eq!(
                output.get_errors().is_empty(),
                is_valid_host_tensor,
                "{name} truncated to {length} bytes"
            );
        }
    }
}

proptest! {
    #![proptest_config(create_proptest_config(400))]

    #[test]
    fn changed_bytes_never_panic(changes in prop::collection::vec(any::<(Index, u8)>(), 1..4)) {
        for (name, mut bytes) in
            build_files().into_iter().chain([("statistic.csv".into(), STANDARD_CSV.into())])
        {
            // Only the start of a binary file is parsed.
            let parsed_length =
                bytes.len().min(if name.ends_with("csv") { usize::MAX } else { 128 });
            for (position, byte) in &changes {
                bytes[position.index(parsed_length)] = *byte;
            }
            let output = read_file(&name, &bytes);
            prop_assert_eq!(describe_tensors(&name, &bytes).len(), output.tensors.len());
            let record_count = output.batch.records.len();
            prop_assert_eq!(
                CallTable::assemble(output.batch, None).0.records().len(),
                record_count
            );
        }
    }
}
