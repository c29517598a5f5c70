//! Differences that cross ranks.

use crate::fixtures::{build_entry, build_statistics, write_entries};
use crate::harness::{DEFAULT, RunPair, check_verdicts, format_verdict};
use dump_testkit::Dump;
use serde_json::json;

/// Rank 1 computes a tensor and sends it to rank 0, whose receive comes first in its step.
fn create_transfer(sent: f64, received: f64) -> RunPair {
    RunPair::new(move |dump: &Dump, is_target| {
        let [sent, received] =
            [sent, received].map(|size| build_statistics(if is_target { size } else { 2.0 }));
        let build_peer = |rank: u32| json!({"type": "int", "value": rank});
        let sender = [
            ("Torch.tanh.0.forward", build_entry(&[build_statistics(5.0)], sent.clone())),
            ("Distributed.send.0.forward", build_entry(&[sent.clone(), build_peer(0)], sent)),
        ];
        write_entries(dump, 1, &sender);
        let buffer = build_statistics(if is_target { 77.0 } else { 0.0 });
        write_entries(
            dump,
            0,
            &[("Distributed.recv.0.forward", build_entry(&[buffer, build_peer(1)], received))],
        );
    })
}

#[test]
fn a_received_difference_is_attributed_to_its_sender_or_else_to_the_transfer() {
    assert_eq!(create_transfer(2.0, 2.0).get_verdict(DEFAULT), "identical");
    let report = create_transfer(3.0, 3.0).compare(DEFAULT);
    assert_eq!(report["ranks"][0]["received_from"], 1);
    assert_eq!(format_verdict(&report), "Torch.tanh.0.forward operator");
    assert_eq!(
        create_transfer(2.0, 3.0).get_verdict(DEFAULT),
        "Distributed.recv.0.forward communication"
    );
}

#[test]
fn a_sum_over_ranks_is_explained_by_their_inputs() {
    let build_script = |target: &str, reference: &str, sum: &str| {
        let build_rank = |input| format!("A 7 > {input}; AllReduce {input} > {sum}");
        format!("{}; @1.0; {}", build_rank(target), build_rank(reference))
    };
    const TRANSFER: &str = "Default_AllReduce-op0 communication";
    check_verdicts(
        DEFAULT,
        &[
            (&build_script("-999 1", "1000.003/1000 2", "1.003/1 3"), "close"),
            (&build_script("-999 1", "1000.003/1000 2", "1.02/1 3"), TRANSFER),
            (&build_script("-999 1", "1000 2", "1.003/1 3"), TRANSFER),
            (&build_script("-999 1", "1001/1000 2", "2/1 3"), "Default_A-op0 operator"),
        ],
    );
    // Each collective of a type meets the same one on the other rank.
    let twice =
        "AllReduce 1 > 2; AllReduce 3 > 5/4; @1.0; A 7 > 2/1; AllReduce 2/1 > 2; AllReduce 1 > 4";
    let report = RunPair::from_script(twice).compare(DEFAULT);
    assert_eq!(report["ranks"][0]["pair"]["op_name"], "Default_AllReduce-op1");
    assert!(report["ranks"][0]["received_from"].is_null());
    let late = "A 7 > 1; @0.1; A 7 > 3/2; @1.0; A 7 > 1; B 7 > 3/2; @1.1; A 7 > 3/2";
    check_verdicts(DEFAULT, &[(late, "Default_B-op0 operator")]);
}

#[test]
fn a_fault_in_the_product_of_a_fused_collective_is_reported() {
    const OP: &str = "MatmulReduceScatter";
    let build_script = |weight: &str, remote_input: &str, output: &str| {
        format!(
            "A 7 > 1000 2; {OP} 1000 2 | {weight} > {output}; @1.0; \
             A 7 > {remote_input}; {OP} {remote_input} | {weight} > 5 6"
        )
    };
    let (operator, input) =
        (format!("Default_{OP}-op0 operator"), format!("Default_{OP}-op0 input"));
    check_verdicts(
        DEFAULT,
        &[
            (&build_script("3 4", "1000 3", "1.003/1 3"), &operator),
            // The absolute error of a large factor does not explain that of a small product.
            (&build_script("3 4", "1000.003/1000 3", "1.003/1 3"), &operator),
            (&build_script("3 4", "1000.003/1000 3", "1000.009/1000 3"), "close"),
            (&build_script("3 4", "1100/1000 3", "1.1/1 3"), "Default_A-op0 operator"),
            (&build_script("3.3/3 4", "1000 3", "1.1/1 3"), &input),
        ],
    );
}
