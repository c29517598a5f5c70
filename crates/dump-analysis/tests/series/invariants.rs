//! The rules about tensors that must be copies of each other.

use crate::fixtures::write_update;
use crate::support::{NO_HITS, check_defaults, check_only, list_skip_reasons};
use dump_api::{CheckReport, RuleViolation};
use dump_testkit::Dump;
use dump_testkit::script::create_scripted_dump;
use itertools::{Itertools, iproduct};
use serde_json::{Map, Value, json};

/// Formats each hit as `iteration ranks tensor`.
fn format_hits(report: &CheckReport) -> Vec<String> {
    let format_hit = |hit: &RuleViolation| {
        format!("{} {:?} {}", hit.location.iteration.unwrap(), hit.ranks, hit.tensor.name)
    };
    report.violations.iter().map(format_hit).collect()
}

/// Returns the hits of `rule`, which must have reached a verdict.
#[track_caller]
fn list_hits(rule: &str, dump: &Dump) -> Vec<String> {
    let report = check_only(dump.path(), &[rule]);
    assert_eq!(report.checked_rules, [rule], "{report:?}");
    format_hits(&report)
}

/// Joins the script of each rank of iteration 0.
fn write_ranks(scripts: &[&str]) -> Dump {
    let mut scripts =
        scripts.iter().enumerate().map(|(rank, script)| format!("@{rank}.0; {script}"));
    create_scripted_dump(&scripts.join("; "))
}

/// Describes a tensor as msprobe does. The seed 0 gives zeros, and each other its own statistics.
fn describe_tensor(seed: u32) -> Value {
    let scale = f64::from(seed).sqrt();
    json!({
        "type": "torch.Tensor", "dtype": "torch.float32", "shape": [8, 8],
        "Max": 0.31 * scale, "Min": -0.27 * scale, "Mean": 0.013 * scale, "Norm": 1.0371 * scale,
    })
}

/// Writes four iterations of `modules` on four ranks, each with its own batch. `get_seed` takes
/// the index of a module, the rank and the iteration, and returns the seed of the weight.
fn write_training(
    modules: &[&str],
    extra_key: &str,
    get_seed: impl Fn(u32, u32, u32) -> u32,
) -> Dump {
    let dump = Dump::default();
    for (rank, iteration) in iproduct!(0..4, 0..4) {
        let batch = describe_tensor(900 + 10 * iteration + rank);
        let mut entries = Map::new();
        for (index, module) in (0..).zip(modules) {
            let parameters = json!({"weight": describe_tensor(get_seed(index, rank, iteration))});
            let entry = json!({"input_args": [batch], "parameters": parameters, "output": [batch]});
            entries.insert(format!("Module.{module}.Linear.forward.0"), entry);
        }
        entries.insert(extra_key.into(), json!({"input_args": [batch], "output": []}));
        dump.write_file(
            &format!("step{iteration}/rank{rank}/dump.json"),
            json!({"data": entries}).to_string(),
        );
    }
    dump
}

const REPLICAS: &str = "replica_mismatch";
const LAYERS: [&str; 3] = ["embedding", "layers.0.fc", "layers.1.fc"];
const NO_TRANSFER: &str = "Torch.abs.0.forward";
const SEND: &str = "Distributed.send.0.forward";

/// Returns the seed of a weight that is equal on the ranks of one `group`.
fn compute_seed(module: u32, group: u32, iteration: u32) -> u32 {
    1 + 100 * module + 10 * group + iteration
}

#[test]
fn replicas_that_all_drift_apart_are_reported_among_shards() {
    for (faulty_module, name) in [(0, "embedding"), (2, "layers.1.fc")] {
        let dump = write_training(&LAYERS, NO_TRANSFER, |module, rank, iteration| {
            let is_shared = module == faulty_module && iteration == 0;
            compute_seed(module, if is_shared { 0 } else { rank }, iteration)
        });
        assert_eq!(list_hits(REPLICAS, &dump), [format!("1 [0, 1, 2, 3] {name}.weight")]);
    }
}

#[test]
fn shards_that_start_at_zero_are_no_replicas_unless_the_other_layers_are() {
    let write_with_group_count = |group_count| {
        write_training(&LAYERS, NO_TRANSFER, |module, rank, iteration| match (module, iteration) {
            (0, _) | (2, 1..) => compute_seed(module, rank, iteration),
            (_, 0) => 0,
            _ => compute_seed(module, rank % group_count, iteration),
        })
    };
    assert_eq!(list_hits(REPLICAS, &write_with_group_count(4)), NO_HITS);
    assert_eq!(
        list_hits(REPLICAS, &write_with_group_count(1)),
        ["1 [0, 1, 2, 3] layers.1.fc.weight"]
    );
}

#[test]
fn stages_with_one_seed_are_no_replicas_but_the_ranks_of_a_stage_are() {
    let write_pipeline = |faulty_rank| {
        write_training(&LAYERS, SEND, |module, rank, iteration| match iteration {
            0 => compute_seed(module, 0, 0),
            _ if (module, rank) == (0, faulty_rank) => compute_seed(module, 9, iteration),
            _ => compute_seed(module, rank / 2, iteration),
        })
    };
    assert_eq!(list_hits(REPLICAS, &write_pipeline(u32::MAX)), NO_HITS);
    assert_eq!(list_hits(REPLICAS, &write_pipeline(3)), ["1 [2, 3] embedding.weight"]);
}

#[test]
fn experts_with_one_seed_are_unchecked() {
    for (name, key) in [
        ("experts.fc", NO_TRANSFER),
        ("fc", "Distributed.all_to_all.0.forward"),
        ("layers.0.fc", "Module.relu.ReLU.forward.0"),
    ] {
        let dump = write_training(&["router", name], key, |module, rank, iteration| {
            compute_seed(module, if iteration == 0 { 0 } else { module * rank }, iteration)
        });
        let report = check_only(dump.path(), &[REPLICAS]);
        assert_eq!(format_hits(&report), NO_HITS);
        assert!(list_skip_reasons(&report)[0].contains("one seed"), "{report:?}");
    }
}

#[test]
fn replicas_that_synchronize_again_are_not_reported() {
    let dump = write_training(&LAYERS, NO_TRANSFER, |module, rank, iteration| {
        compute_seed(module, rank * (iteration % 2), iteration)
    });
    assert_eq!(list_hits(REPLICAS, &dump), NO_HITS);
}

#[test]
fn a_kernel_weight_that_leaves_its_replicas_by_one_bit_is_reported_by_default() {
    let dump = Dump::default();
    for (iteration, rank) in iproduct!(0..4, 0..3) {
        let element = if iteration >= 2 && rank == 1 { 0.1f32.next_up() } else { 0.1 };
        let weight = [0.5 - iteration as f32 / 100.0, -0.25, element, 0.3];
        write_update(dump.select_step(rank, iteration), 0, "fc_weight", &weight, &[0.1; 4]);
    }
    assert_eq!(format_hits(&check_defaults(dump.path())), ["2 [1] fc_weight"]);
}

#[test]
fn checksums_alone_show_a_replica_mismatch() {
    let dump = Dump::default();
    for (iteration, rank) in iproduct!(0..4, 0..3) {
        let checksum = format!("{iteration}{}", u32::from((iteration, rank) == (3, 2)));
        let weight = json!({"type": "torch.Tensor", "dtype": "torch.float32", "shape": [8, 8], "md5": checksum});
        let entry = json!({"input_args": [], "parameters": {"weight": weight}, "output": []});
        let text = json!({"data": {"Module.fc.Linear.forward.0": entry}}).to_string();
        dump.write_file(&format!("step{iteration}/rank{rank}/dump.json"), text);
    }
    assert_eq!(list_hits(REPLICAS, &dump), ["3 [2] fc.weight"]);
}

#[test]
fn the_norms_of_a_monitor_show_a_rank_that_drifts_slowly() {
    let dump = Dump::default();
    for rank in 0..3 {
        let mut text = "vpp_stage,name,step,norm\n".to_owned();
        for step in 0..20 {
            let drift = if rank == 1 { 1.5e-5 * f64::from(step.max(10) - 10) } else { 0.0 };
            text += &format!("0,fc.weight,{step},{}\n", 1.0371 + 0.0013 * f64::from(step) + drift);
        }
        dump.write_file(
            &format!("Jan03_09-39-56-rank{rank}-6c85b1ce/param_updated_0-19.csv"),
            text,
        );
    }
    assert_eq!(list_hits(REPLICAS, &dump), ["12 [1] fc.weight"]);
}

#[test]
fn the_members_of_a_group_get_the_same_result() {
    let write_results = |api: &str, results: [&str; 4]| {
        let groups = ["0 1", "0 1", "2 3", "2 3"];
        let scripts = results.iter().zip(groups).map(|(result, group)| {
            format!("Distributed.{api}.0.forward 1 2 | group {group} > {result}")
        });
        write_ranks(&scripts.collect_vec().iter().map(String::as_str).collect_vec())
    };
    let list_collective_hits =
        |api, results| list_hits("collective_mismatch", &write_results(api, results));
    assert_eq!(list_collective_hits("all_reduce", ["3 4", "3 4", "5 6", "5 6"]), NO_HITS);
    assert_eq!(
        list_collective_hits("all_reduce", ["3 4", "3 4", "5 6", "5 7"]),
        ["0 [2, 3] Distributed.all_reduce.0.forward"]
    );
    // The second output repeats the rank's own input.
    assert_eq!(
        list_collective_hits("all_gather", ["3 4 | 3", "3 4 | 4", "5 6 | 5", "5 6 | 6"]),
        NO_HITS
    );
    let scattered = write_results("reduce_scatter", ["1", "2", "3", "4"]);
    assert_eq!(format_hits(&check_only(scattered.path(), &["collective_mismatch"])), NO_HITS);
}

#[test]
fn without_a_recorded_group_only_a_majority_or_an_earlier_iteration_shows_a_mismatch() {
    let check_kernels =
        |dump: Dump| format_hits(&check_only(dump.path(), &["collective_mismatch"]));
    let [sum, permuted, other] =
        ["AllReduce 1 2 > 3 4", "AllReduce 1 2 > 4 3", "AllReduce 1 2 > 5 6"];
    assert_eq!(check_kernels(write_ranks(&[sum, sum, other, other])), NO_HITS);
    assert_eq!(check_kernels(write_ranks(&[sum, permuted, sum])), ["0 [1] Default_AllReduce-op0"]);
    let script = format!("@0.0; {sum}; @1.0; {sum}; @0.1; {sum}; @1.1; {other}");
    assert_eq!(check_kernels(create_scripted_dump(&script)), ["1 [0, 1] Default_AllReduce-op0"]);
}

#[test]
fn calls_without_a_group_argument_use_the_default_group_if_most_results_agree() {
    let list_hits_of_rank_1 = |results: [&str; 3]| {
        let [expected, actual] = [["1 2", "3 4", "5 6"], results].map(|results| {
            let calls = results.iter().enumerate();
            calls
                .map(|(index, result)| {
                    format!("Distributed.all_reduce.{index}.forward 1 1 > {result}")
                })
                .join("; ")
        });
        format_hits(&check_only(
            write_ranks(&[&expected, &actual]).path(),
            &["collective_mismatch"],
        ))
    };
    assert_eq!(
        list_hits_of_rank_1(["1 2", "3 9", "5 6"]),
        ["0 [0, 1] Distributed.all_reduce.1.forward"]
    );
    assert_eq!(list_hits_of_rank_1(["1 2", "3 9", "5 9"]), NO_HITS);
}

#[test]
fn a_received_tensor_equals_a_sent_one() {
    let sends =
        "Distributed.send.0.forward 1 2 | int 1 >; Distributed.isend.0.forward 3 4 | int 1 >";
    let write_receives = |tensors: &[&str]| {
        let receives = tensors.iter().enumerate();
        let mut receives = receives
            .map(|(index, tensor)| format!("Distributed.recv.{index}.forward int 0 > {tensor}"));
        write_ranks(&[sends, &receives.join("; ")])
    };
    let list_transfer_hits = |tensors| list_hits("transfer_mismatch", &write_receives(tensors));
    assert_eq!(list_transfer_hits(&["1 2", "3 4"]), NO_HITS);
    assert_eq!(list_transfer_hits(&["3 4", "1 2"]), NO_HITS);
    assert_eq!(list_transfer_hits(&["1 2", "3 5"]), ["0 [1] Distributed.recv.1.forward"]);
    assert_eq!(list_transfer_hits(&["1 2", "1 2"]), ["0 [1] Distributed.recv.1.forward"]);
    let report = check_only(write_receives(&["3 4"]).path(), &["transfer_mismatch"]);
    assert!(report.violations.is_empty() && report.checked_rules.is_empty(), "{report:?}");
}

#[test]
fn a_batch_of_transfers_is_checked_unless_it_shows_the_old_buffer() {
    let check_received = |seed| {
        let dump = Dump::default();
        for (rank, api, seeds) in [(0, "isend", [1, 1]), (1, "irecv", [2, seed])] {
            let [input, output] = seeds.map(
                |seed| json!([[{"tensor": describe_tensor(seed), "op": api, "peer": 1 - rank}]]),
            );
            let entry = json!({"input_args": input, "output": output});
            let text = json!({"data": {"Distributed.batch_isend_irecv.0.forward": entry}});
            dump.write_file(&format!("step0/rank{rank}/dump.json"), text.to_string());
        }
        let report = check_only(dump.path(), &["transfer_mismatch"]);
        (report.checked_rules.len(), report.violations.len())
    };
    assert_eq!([1, 2, 3].map(check_received), [(1, 0), (0, 0), (1, 1)]);
}

/// Expands each letter of `calls` to a call. `a` and `b` are dropout with two masks, `A` and `B`
/// the backward calls of the first and the second dropout, and `G` is another backward call.
fn write_dropout_calls(calls: &str) -> Dump {
    let mut call_indices = 0..;
    let mut statements = calls.chars().map(|letter| match letter {
        'a' | 'b' => {
            let output = if letter == 'a' { "0 5" } else { "3 0" };
            format!(
                "Functional.dropout.{}.forward 1.5 2.5 > {output}",
                call_indices.next().unwrap()
            )
        }
        'A' | 'B' => format!("Functional.dropout.{}.backward 1 1 > 2 0", u8::from(letter == 'B')),
        _ => "Torch.sum.0.backward 1 > 1 1".to_owned(),
    });
    create_scripted_dump(&statements.join("; "))
}

#[test]
fn a_recomputed_output_equals_the_first_with_either_kind_of_checkpoint() {
    let list_recomputation_hits =
        |calls| list_hits("recomputation_mismatch", &write_dropout_calls(calls));
    for (healthy, faulty) in [("aGaA", "aGbA"), ("aGaB", "aGbB")] {
        assert_eq!(list_recomputation_hits(healthy), NO_HITS);
        assert_eq!(list_recomputation_hits(faulty), ["0 [0] Functional.dropout.1.forward"]);
    }
}

#[test]
fn a_second_pass_over_the_same_batch_is_no_recomputation() {
    // Two views of a batch, two micro-batches, an evaluation, a teacher, and sampling.
    for calls in ["abGBA", "aAbGB", "aGAb", "abGB", "aGb"] {
        let report = check_only(write_dropout_calls(calls).path(), &["recomputation_mismatch"]);
        assert_eq!(format_hits(&report), NO_HITS, "{calls}");
    }
}

#[test]
fn a_recomputed_kernel_may_differ_by_rounding_only() {
    let list_kernel_hits = |output| {
        let script = format!(
            "recompute_Default:Exp 1 2 > 2.718 7.389; Neg 7 > -7; \
             recompute_Default:Exp 1 2 > {output}; Gradients:Mul 1 | 2 > 2"
        );
        list_hits("recomputation_mismatch", &create_scripted_dump(&script))
    };
    assert_eq!(list_kernel_hits("2.718 7.389001"), NO_HITS);
    assert_eq!(list_kernel_hits("2.718 7.5"), ["0 [0] recompute_Default_Exp-op1"]);
}
