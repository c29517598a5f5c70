//! What a dump lacks makes calls unsupported or the verdict incomplete, and is never a mismatch.

use crate::dumps::{copy_demo, find_file, verify_path, verify_selection};
use dump_api::{VerificationOutcome, VerifyQuery};
use dump_testkit::{Dump, is_graph_file, unpack_demo_dumps};
use std::fs;

fn explain_incomplete(dump: &Dump) -> String {
    let mut report = verify_path(dump.path());
    assert_eq!((report.outcome, report.mismatches.len()), (VerificationOutcome::Incomplete, 0));
    report.summary.remove(0).text
}

#[test]
fn a_dump_of_outputs_says_what_to_dump() {
    let dump = copy_demo("healthy", |path| !path.contains(".input."));
    assert!(explain_incomplete(&dump).contains("Dump with \"input_output\": 0"));
}

#[test]
fn a_dump_of_statistics_says_what_to_dump() {
    let dump = Dump::default();
    dump.write_file(
        "rank_0/Net/0/0/statistic.csv",
        "Op Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,Data Type,Shape,Max Value,Min Value,L2Norm Value\n\
         Neg,Default_Neg-op0,0,0,1700000000000000,input,0,8,float32,\"(2)\",2,1,2.236\n\
         Neg,Default_Neg-op0,0,0,1700000000000001,output,0,8,float32,\"(2)\",-1,-2,2.236\n",
    );
    assert!(explain_incomplete(&dump).contains("\"saved_data\": \"tensor\""));
}

#[test]
fn unknown_operators_are_listed_and_must_be_at_most_half() {
    let dump = Dump::default();
    dump.write_call("Neg.Default_Neg-op0", &[&[1.0]], &[-1.0]);
    dump.write_call("Custom.Default_Custom-op0", &[&[-1.0]], &[5.0]);
    let report = verify_path(dump.path());
    assert_eq!((report.outcome, report.counts.verified_calls), (VerificationOutcome::Verified, 1));
    assert_eq!((&*report.unsupported[0].op_type, report.unsupported[0].count), ("Custom", 1));
    dump.write_call("Custom.Default_Custom-op1", &[&[5.0]], &[6.0]);
    assert!(explain_incomplete(&dump).contains("under half"));
}

#[test]
fn without_graph_files_a_call_that_needs_an_attribute_is_unsupported() {
    let report = verify_path(copy_demo("healthy", |path| !is_graph_file(path)).path());
    assert_eq!(report.outcome, VerificationOutcome::Verified);
    let row = report.unsupported.iter().find(|row| row.op_type == "LayerNormGrad").unwrap();
    assert_eq!(row.reason.text, "the dump lacks the argument epsilon");
}

#[test]
fn a_collective_without_its_peer_is_no_mismatch() {
    let report = verify_path(copy_demo("multi-rank", |path| !path.contains("rank_1")).path());
    assert_eq!(report.mismatches, []);
    assert!(report.unsupported.iter().any(|row| row.op_type == "AllReduce"));
}

#[test]
fn a_truncated_file_is_a_problem_and_hides_no_other_call() {
    let dump = copy_demo("healthy", |_| true);
    let complete_count = verify_path(dump.path()).counts.verified_calls;
    let path = find_file(&dump, &["/0/1/Softmax.", ".input.0."]);
    let bytes = fs::read(&path).unwrap();
    fs::remove_file(&path).unwrap();
    fs::write(&path, &bytes[..bytes.len() - 3]).unwrap();
    let report = verify_path(dump.path());
    assert_eq!((report.outcome, report.file_errors.len()), (VerificationOutcome::Incomplete, 1));
    assert_eq!(report.counts.verified_calls, complete_count - 1);
}

#[test]
fn name_patterns_select_calls() {
    let verify = |only: &str, ignore: &str| {
        let query = VerifyQuery { only: only.into(), ignore: ignore.into(), full: false };
        verify_selection(&unpack_demo_dumps().join("healthy"), &query)
    };
    assert_eq!(verify("^LayerNorm", "Grad").counts.total_calls, 4);
    assert_eq!(verify("Absent", "").outcome, VerificationOutcome::Incomplete);
}
