//! Dumps that real jobs wrote.

use crate::harness::{DEFAULT, EXACT, Options, compare, format_verdict};
use dump_testkit::{get_shared_path, unpack_demo_dumps};
use serde_json::json;

const LAYER_NORM: &str = "Default_network-TinyGpt_norm-LayerNorm_LayerNorm-op0";

#[test]
fn another_epsilon_is_found_in_spite_of_an_inserted_add() {
    let (perturbed, healthy) =
        (unpack_demo_dumps().join("perturbed"), unpack_demo_dumps().join("healthy"));
    let report = compare(&perturbed, &healthy, DEFAULT);
    let first = &report["first_divergence"];
    assert_eq!(report["outcome"], "diverged");
    assert_eq!(
        ["op_name", "iteration", "io", "slot", "blame"].map(|field| first[field].clone()),
        [json!(LAYER_NORM), json!(0), json!("output"), json!(0), json!("attribute")]
    );
    assert_eq!(first["cause"], "epsilon is 0.001 here and 1e-5 in the reference.");
    assert_eq!(
        (&first["source"]["line"], &first["reference"]["op_name"]),
        (&json!(64), &json!(LAYER_NORM))
    );
    assert!(perturbed.join(first["file"].as_str().unwrap()).is_file());
    assert_eq!(first["metrics"]["max_abs_error"], 0.003405332565307617);
    // The gradient has the epsilon too.
    assert_eq!(
        [0, 1].map(|index| &report["ranking"][index]["op_type"]),
        ["LayerNormGrad", "LayerNorm"]
    );
    // The Add's three tensors and its parameter, in four iterations. Its first output equals
    // its input, which the reference has.
    assert_eq!((&report["pairs"], &report["unmatched"]), (&json!(1221), &json!(15)));
    assert_eq!(
        [0, 1].map(|index| &report["unmatched_calls"][index]["op_name"]),
        ["attn_shift", "Default_network-TinyGpt_attn-Attention_Add-op0"]
    );
}

#[test]
fn a_run_is_identical_to_itself_with_no_change_of_type_or_argument() {
    let nan = unpack_demo_dumps().join("nan");
    let report = compare(&nan, &nan, EXACT);
    assert_eq!((&report["outcome"], &report["unmatched"]), (&json!("identical"), &json!(0)));
    assert!(report["first_dtype_change"].is_null() && report["first_argument_change"].is_null());
}

#[test]
fn two_ranks_and_two_iterations_differ_at_their_batches() {
    let (ranks, steps) = (
        unpack_demo_dumps().join("multi-rank"),
        unpack_demo_dumps().join("healthy/rank_0/TinyGpt/0"),
    );
    let report = compare(&ranks.join("rank_1"), &ranks.join("rank_0"), DEFAULT);
    let first = &report["first_divergence"];
    assert_eq!(
        (&report["outcome"], &first["rank"], &first["reference"]["rank"]),
        (&json!("diverged"), &json!(1), &json!(0))
    );
    let report =
        compare(&steps.join("2"), &steps.join("1"), Options { ignore: "AssignAdd", ..DEFAULT });
    let first = &report["first_divergence"];
    assert_eq!(
        (&first["op_type"], &first["reference"]["iteration"]),
        (&json!("Gather"), &json!(1))
    );
}

#[test]
#[ignore = "reads ../shared"]
fn reruns_releases_precisions_and_frameworks_do_not_diverge() {
    let cases = [
        ("rerun", "healthy", "identical"),
        ("control-flow", "control-flow", "identical"),
        ("dtypes", "dtypes", "identical"),
        ("outputs-only", "nan", "identical"),
        ("old-version/2.0.0", "old-version/2.7.1", "close"),
        ("old-version/2.0.0", "old-version/2.10.0", "close"),
        ("old-version/2.7.1", "old-version/2.10.0", "close"),
        ("precision/float16", "precision/float32", "close"),
        ("msprobe/mindspore-tensor-healthy", "msprobe/pytorch-tensor-healthy", "close"),
        ("msprobe/mindspore-statistics-healthy", "msprobe/pytorch-statistics-healthy", "close"),
        ("msprobe/pytorch-statistics-healthy", "msprobe/pytorch-tensor-healthy", "identical"),
    ];
    for (a, b, expected) in cases {
        let [a, b] = [a, b].map(|name| get_shared_path(&format!("dumps/{name}")));
        assert_eq!(format_verdict(&compare(&a, &b, DEFAULT)), expected, "{a:?} against {b:?}");
        assert_eq!(format_verdict(&compare(&b, &a, DEFAULT)), expected, "{b:?} against {a:?}");
    }
}

#[test]
#[ignore = "reads ../shared"]
fn the_first_change_of_type_is_named_though_the_values_agree() {
    let report = compare(
        &get_shared_path("dumps/precision/float16"),
        &get_shared_path("dumps/precision/float32"),
        DEFAULT,
    );
    let change = &report["first_dtype_change"];
    assert_eq!(
        (&report["outcome"], &change["value"], &change["reference"]),
        (&json!("close"), &json!("float16"), &json!("float32"))
    );
    assert_eq!(
        (&change["place"]["op_type"], &change["source"]["line"]),
        (&json!("MatMul"), &json!(25))
    );
}

#[test]
#[ignore = "reads ../shared"]
fn msprobe_dumps_diverge_at_the_add_whose_offset_differs() {
    for (kind, expected) in [
        ("mindspore-tensor", "Functional.add.0.forward attribute"),
        ("mindspore-statistics", "Functional.add.0.forward attribute"),
        ("pytorch-tensor", "Torch.add.0.forward attribute"),
        ("pipeline", "Torch.add.1.forward constant"),
    ] {
        let [nan, healthy] =
            ["nan", "healthy"].map(|run| get_shared_path(&format!("dumps/msprobe/{kind}-{run}")));
        assert_eq!(format_verdict(&compare(&nan, &healthy, DEFAULT)), expected);
    }
}

#[test]
#[ignore = "reads ../shared"]
fn a_difference_is_followed_through_a_pipeline() {
    let [nan, healthy] =
        ["nan", "healthy"].map(|run| get_shared_path(&format!("dumps/msprobe/pipeline-{run}")));
    let report = compare(&nan, &healthy, DEFAULT);
    let first = &report["first_divergence"];
    assert_eq!([&first["rank"], &first["iteration"], &first["source"]["line"]], [1, 1, 29]);
    assert_eq!(first["cause"], "The constant at input.1 is -0.1 here and 2 in the reference.");
    let ranks = report["ranks"].as_array().unwrap().iter();
    let ranks: Vec<_> =
        ranks.map(|rank| json!([rank["pair"]["op_type"], rank["received_from"]])).collect();
    assert_eq!(
        json!(ranks),
        json!([["all_reduce", 1], ["add", null], ["all_reduce", 3], ["recv", 1]])
    );
    assert_eq!(compare(&healthy, &healthy, DEFAULT)["ranks"], json!([]));
}
