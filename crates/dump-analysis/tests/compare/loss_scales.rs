//! msprobe dumps of jobs with different loss scales.

use crate::harness::{DEFAULT, compare, format_verdict};
use dump_testkit::unpack_loss_scale_dumps;
use serde_json::Value;

fn compare_runs(target: &str, reference: &str) -> Value {
    let directory = unpack_loss_scale_dumps();
    compare(&directory.join(target), &directory.join(reference), DEFAULT)
}

#[test]
fn another_loss_scale_is_no_divergence() {
    let pairs = [
        ("float16-1024", "float32-1", "larger_loss_scale"),
        ("float32-1", "float16-1024", "smaller_loss_scale"),
        ("float16-4096", "float16-1024", "larger_loss_scale"),
    ];
    for (target, reference, remark) in pairs {
        let report = compare_runs(target, reference);
        assert!(["close", "identical"].contains(&format_verdict(&report).as_str()), "{report}");
        assert!(report["summary"].to_string().contains(remark), "{report}");
        assert_eq!(report["sinks"][0]["kind"], "loss", "{target}");
    }
}

#[test]
fn a_fault_behind_another_loss_scale_is_located() {
    let get_location = |target| {
        let report = compare_runs(target, "float32-1");
        report["first_divergence"]["op_name"].as_str().unwrap().to_owned()
    };
    assert_eq!(get_location("float16-1024-halved"), "Tensor.__mul__.1.forward");
    assert_eq!(get_location("float16-1024-unreverted"), "Tensor.add_.0.forward");
    assert_eq!(get_location("float32-1-doubled"), "Tensor.__mul__.0.forward");
}
