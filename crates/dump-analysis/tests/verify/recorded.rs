//! Recorded dumps have no mismatch, even where their values are NaN.

use crate::dumps::{edit_tensor, find_file, verify_path};
use dump_api::VerificationOutcome;
use dump_testkit::{
    copy_dump, get_shared_path, unpack_demo_dumps, unpack_fault_dumps, unpack_fused_dumps,
    unpack_operator_dump,
};
use std::path::Path;

fn assert_verified(path: &Path) {
    let report = verify_path(path);
    assert_eq!(
        report.outcome,
        VerificationOutcome::Verified,
        "{}: {:?}",
        path.display(),
        report.summary
    );
    let counts = report.counts;
    assert!(
        100 * counts.verified_calls >= 95 * counts.total_calls,
        "{}: {:?}",
        path.display(),
        report.unsupported
    );
}

#[test]
fn the_demo_runs_are_verified() {
    for name in ["healthy", "perturbed", "nan", "multi-rank"] {
        assert_verified(&unpack_demo_dumps().join(name));
    }
}

#[test]
fn every_form_of_an_operator_agrees_with_pytorch() {
    let report = verify_path(&unpack_operator_dump());
    assert_eq!((&report.mismatches[..], &report.unsupported[..]), (&[][..], &[][..]));
    assert_eq!(report.counts.verified_calls, 144);
}

#[test]
fn a_fault_in_a_model_is_no_kernel_fault() {
    let report = verify_path(&unpack_fault_dumps());
    assert_eq!(report.mismatches, []);
    assert!(report.counts.verified_calls > 1000);
}

#[test]
#[ignore = "reads ../shared"]
fn the_healthy_reference_dumps_are_verified() {
    let names = "absorbed-nan dtypes optimizer-nan old-version/2.0.0 old-version/2.10.0 \
                 precision/float16 msprobe/mindspore-tensor-healthy msprobe/pytorch-tensor-healthy";
    for name in names.split_whitespace() {
        assert_verified(&get_shared_path(&format!("dumps/{name}")));
    }
}

#[test]
fn fused_kernels_are_replayed_from_their_operators() {
    assert_verified(&unpack_fused_dumps().join("healthy"));
    assert_eq!(verify_path(&unpack_fused_dumps()).mismatches, []);
}

#[test]
fn a_fused_update_is_checked_in_the_first_iteration() {
    let dump = copy_dump(&unpack_fused_dumps().join("healthy"), |path| !path.contains("/0/1/"));
    edit_tensor(&find_file(&dump, &["Adam-op0.", ".input.0."]), |weight| weight[5] += 1e-3);
    let mismatch = verify_path(dump.path()).mismatches.remove(0);
    assert_eq!(
        (&*mismatch.location.op_type, &*mismatch.values[0].index),
        ("GraphKernel_Adam", &[0, 5][..])
    );
}

#[test]
fn models_with_masks_and_subgraphs_are_verified() {
    for name in ["healthy_masks", "padding_box"] {
        assert_verified(&unpack_fault_dumps().join(name));
    }
}
