//! The arguments of a subgraph are not dumped, and come from the results of other graphs.

use crate::dumps::{edit_tensor, find_file, read_tensor, verify_selection};
use dump_api::{Verification, VerifyQuery};
use dump_testkit::{Dump, copy_dump, list_files, unpack_fault_dumps};

/// The gradient of a product runs graphs 3 and 5 twice, between graphs 0, 1 and 2.
fn copy_split_graph() -> Dump {
    copy_dump(&unpack_fault_dumps().join("split_graph"), |_| true)
}

fn verify_calls(dump: &Dump, only: &str) -> Verification {
    verify_selection(dump.path(), &VerifyQuery { only: only.into(), ..VerifyQuery::default() })
}

fn count_verified(dump: &Dump, only: &str) -> u64 {
    let report = verify_calls(dump, only);
    assert_eq!(report.mismatches, []);
    report.counts.verified_calls
}

#[test]
fn a_result_that_no_returned_tensor_explains_is_not_verified() {
    let dump = copy_split_graph();
    assert_eq!(count_verified(&dump, "^Abs$"), 2);
    edit_tensor(&find_file(&dump, &["/2/0/Abs.", ".output.0."]), |values| values[0] *= 2.0);
    assert_eq!(count_verified(&dump, "^Abs$"), 1);
}

#[test]
fn a_flag_is_verified_only_if_another_call_identifies_its_argument() {
    let dump = copy_split_graph();
    // Only a product identifies the first operand of the comparison.
    assert_eq!(count_verified(&dump, "^Greater$"), 2);
    edit_tensor(&find_file(&dump, &["/2/0/Mul.", ".output.0."]), |values| values.fill(7.0));
    assert_eq!(count_verified(&dump, "^Greater$"), 1);
}

#[test]
fn a_stale_result_is_not_explained_by_the_arguments_of_the_previous_run() {
    let dump = copy_split_graph();
    let mut outputs = list_files(dump.path());
    outputs.retain(|path| {
        let path = path.to_str().unwrap();
        path.contains("/5/0/Mul.") && path.contains(".output.0.")
    });
    outputs.sort();
    let healthy_count = count_verified(&dump, "^Mul$");
    let (_, first_result) = read_tensor(&dump.path().join(&outputs[0]));
    edit_tensor(&dump.path().join(&outputs[1]), |values| values.copy_from_slice(&first_result));
    assert_eq!(count_verified(&dump, "^Mul$"), healthy_count - 1);
}
