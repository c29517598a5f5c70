//! Faults that cross the Send and Receive kernels of a pipeline.

use crate::indexed_run::diagnose_path;
use crate::report::{assert_summaries, get_cause, select_fields, summarize_verdict};
use dump_testkit::Dump;
use serde_json::json;

const NAN: f32 = f32::NAN;

/// A kernel's type, the index of the kernel that it reads, its attributes and its output.
type Kernel<'a> = (&'a str, Option<usize>, String, [f32; 2]);

const BATCH: [f32; 2] = [-1.0, -2.0];

/// Writes a rank's kernels, and a graph that returns the last of them.
fn write_stage(dump: &Dump, rank: u32, kernels: &[Kernel<'_>]) {
    let tensor = "<Tensor[Float32], (2)>";
    let mut graph = format!("%para1_inputs0: {tensor}\nsubgraph @kernel_graph0() {{\n");
    for (index, (op, read, attributes, output)) in kernels.iter().enumerate() {
        let input = read.map_or(BATCH, |read| kernels[read].3);
        dump.select_step(rank, 0).write_call(
            &format!("{op}.Default_{op}-op{index}"),
            &[&input],
            output,
        );
        let argument = read.map_or("%para1_inputs0".to_owned(), |read| format!("%{read}"));
        graph += &format!(
            "  %{index}(x) = {op}({argument}) primitive_attrs: {{{attributes}}}\n      \
             : ({tensor}) -> ({tensor})\n      # Fullname with scope: (Default/{op}-op{index})\n"
        );
    }
    graph += &format!("  Return(%{})\n}}\n", kernels.len() - 1);
    dump.write_file(&format!("rank_{rank}/graphs/ms_output_trace_code_graph_0.ir"), graph);
}

/// The attributes of a transfer within the group of the ranks 1 and 2.
fn format_attributes(end: &str, peer: u32, tag: u32) -> String {
    format!("{end}_rank: I64({peer}), sr_tag: I64({tag}), group_rank_ids: (1, 2)")
}

/// Rank 2 makes two tensors that are all NaN, and sends both. Rank 1 receives them in the other
/// order, and only that with the tag 1 reaches its result.
fn create_pipeline() -> Dump {
    let (dump, nans) = (Dump::default(), [NAN; 2]);
    let receiver = [
        ("Receive", None, format_attributes("src", 1, 1), nans),
        ("Receive", None, format_attributes("src", 1, 0), nans),
        ("NanToNum", Some(1), String::new(), [0.0; 2]),
        ("Abs", Some(0), String::new(), nans),
    ];
    let sender = [
        ("Log", None, String::new(), nans),
        ("Send", Some(0), format_attributes("dest", 0, 0), [0.0; 2]),
        ("Sqrt", None, String::new(), nans),
        ("Send", Some(2), format_attributes("dest", 0, 1), [0.0; 2]),
    ];
    write_stage(&dump, 1, &receiver);
    write_stage(&dump, 2, &sender);
    dump
}

#[test]
fn a_receive_matches_the_send_with_its_peer_and_tag() {
    let report = diagnose_path(create_pipeline().path());
    assert_eq!(summarize_verdict(&report), "r2-i0 Sqrt nan operator");
    let path =
        json!([[2, "Sqrt", false], [2, "Send", false], [1, "Receive", false], [1, "Abs", false]]);
    assert_eq!(select_fields(&report["path"], &["rank", "op_type", "guessed"]), path);
    assert_eq!(report["gaps"], json!([]));
}

#[test]
fn a_peer_rank_is_an_index_into_its_group() {
    let report = diagnose_path(&create_pipeline().path().join("rank_1"));
    assert_eq!(summarize_verdict(&report), "r1-i0 Receive nan undumped");
    assert!(get_cause(&report).ends_with("not dumped: 2."), "{}", get_cause(&report));
}

#[test]
fn without_graphs_a_receive_matches_the_send_with_equal_values() {
    let (dump, sent) = (Dump::default(), [NAN, 0.7]);
    dump.select_step(0, 0).write_call("Receive.Default_Receive-op0", &[&[0.0]], &sent);
    dump.write_call("Neg.Default_Neg-op0", &[&sent], &[NAN, -0.7]);
    dump.select_step(1, 0).write_call("Log.Default_Log-op0", &[&[-1.0, 2.0]], &sent);
    dump.write_call("Send.Default_Send-op0", &[&sent], &[0.0]);
    let report = diagnose_path(dump.path());
    assert_eq!(summarize_verdict(&report), "r1-i0 Log nan operator");
    let expected = json!([[1, "Log", false], [0, "Receive", true]]);
    assert_eq!(select_fields(&report["ranks"], &["rank", "op_type", "carrier"]), expected);
}

#[test]
fn a_slice_of_an_empty_buffer_is_harmless_unless_a_call_reads_its_nan() {
    let slice = "Tensor.narrow.0.forward NaN 0 0 0 > NaN 0";
    let gather = "Distributed.all_gather_into_tensor.0.forward 1 2 > 1 2 3 4";
    assert_summaries(&[
        (&format!("{slice}; {gather}"), "clean"),
        (&format!("{slice}; Torch.sum.0.forward NaN 0 > NaN"), "r0-i0 narrow nan batch"),
    ]);
}
