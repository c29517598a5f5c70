//! The rules about calls: altered inputs and a device's overflow records.

use crate::support::{check_defaults, check_only, format_hits};
use dump_testkit::ascend::{
    Tensor, Unit, encode_container, encode_legacy_overflow_record, encode_opdebug_file,
};
use dump_testkit::{Dump, list_files, unpack_demo_dumps};
use std::fs;

fn copy_healthy_demo() -> Dump {
    let (source, dump) = (unpack_demo_dumps().join("healthy"), Dump::default());
    for file in list_files(&source) {
        let relative_path = file.strip_prefix(&source).unwrap().to_str().unwrap();
        dump.write_file(relative_path, fs::read(&file).unwrap());
    }
    dump
}

/// Modifies the data of the first npy file whose path contains `call` and `slot`.
fn modify_tensor(dump: &Dump, call: &str, slot: &str, modify: fn(&mut [u8])) {
    let files = list_files(dump.path());
    let mut paths = files.iter().map(|file| file.to_str().unwrap());
    let path = paths.find(|path| path.contains(call) && path.contains(slot)).unwrap();
    let mut bytes = fs::read(path).unwrap();
    let data_offset = 10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]]));
    modify(&mut bytes[data_offset..]);
    fs::write(path, bytes).unwrap();
}

#[test]
fn an_altered_input_is_reported_with_its_elements_and_source_line() {
    let dump = copy_healthy_demo();
    modify_tensor(&dump, "/0/1/LayerNorm.", ".input.0.", |data| data[11 * 4..30 * 4].fill(0));
    let report = check_defaults(dump.path());
    let expected = "altered_input 1 Default_network-TinyGpt_norm-LayerNorm_LayerNorm-op0";
    assert_eq!(format_hits(&report), [expected]);
    let hit = &report.violations[0];
    assert_eq!(
        ["count", "of", "ranges"].map(|name| hit.message.values[name].as_str()),
        ["19", "96", "[1, 3] – [3, 5]"]
    );
    assert_eq!(serde_json::json!(hit.source)["code"], "x = self.norm(x)");

    for directory in ["rank_0/graphs", "rank_0/execution_order"] {
        fs::remove_dir_all(dump.path().join(directory)).unwrap();
    }
    assert_eq!(check_only(dump.path(), &["altered_input"]).skipped_rules[0].rule, "altered_input");
}

#[test]
fn a_non_finite_input_is_not_altered_if_another_call_wrote_the_same_values() {
    let dump = copy_healthy_demo();
    let is_reported = || {
        let hits = format_hits(&check_only(dump.path(), &["altered_input"]));
        hits.iter().any(|hit| hit.contains("LayerNormGrad"))
    };
    modify_tensor(&dump, "/0/1/LayerNormGrad.", ".input.0.", |data| data.fill(0xff));
    assert!(is_reported());
    modify_tensor(&dump, "/0/1/LayerNorm.", ".output.0.", |data| data.fill(0xff));
    assert!(!is_reported());
}

#[test]
fn each_call_with_an_overflow_record_is_a_hit() {
    let dump = Dump::default();
    for (task_id, op_type) in [(1, "Abs"), (2, "MatMul"), (3, "Add")] {
        let tensors = [Tensor::from_f32(&[2], &[300.0, task_id as f32])];
        let name = format!("{op_type}.Default_{op_type}-op0.{task_id}.7.17000000000000{task_id}0");
        dump.write_file(
            &format!("rank_0/Net/0/4/{name}"),
            encode_container("", &tensors, &tensors),
        );
    }
    let report = check_only(dump.path(), &["operator_overflow"]);
    assert_eq!(report.skipped_rules[0].rule, "operator_overflow");

    let record = encode_opdebug_file(encode_legacy_overflow_record(Unit::AiCore, 2, 7, 0x20));
    dump.write_file("rank_0/Net/0/4/Opdebug.Node_OpDebug.9.7.1700000000000021", record);
    let report = check_only(dump.path(), &["operator_overflow"]);
    assert_eq!(format_hits(&report), ["operator_overflow 4 Default_MatMul-op0"]);
    assert!(report.violations[0].message.values["record"].contains("floating-point overflow"));
}
