//! Values that pass through the calls that msprobe omits, and the dump that would show those.

use crate::indexed_run::diagnose_script;
use crate::report::{assert_causes, assert_summaries};
use serde_json::{Value, json};

const FIRST: &str = "Torch.neg.0.forward 1 2 > -1 -2";
const OVERFLOWING_CAST: &str =
    "Torch.mul.0.forward 700 3 | 700 3 > 490000 9; Torch.abs.0.forward f16 inf 9 > f16 inf 9";

#[test]
fn a_value_is_followed_through_a_cast() {
    let nan = format!("{FIRST}; Torch.log.0.forward -1 -2 > NaN NaN");
    assert_summaries(&[
        (
            &format!("{nan}; Torch.abs.0.forward bf16 NaN NaN > bf16 NaN NaN"),
            "r0-i0 log nan operator",
        ),
        (&format!("{nan}; Torch.nan_to_num.0.forward bf16 NaN NaN > bf16 0 0"), "clean"),
        (
            &format!("{nan}; Torch.nan_to_num.0.forward bf16 NaN NaN NaN > bf16 0 0 0"),
            "r0-i0 log nan operator",
        ),
        (OVERFLOWING_CAST, "r0-i0 abs inf undumped"),
        // The fill value of a mask becomes -Inf in float16.
        (
            "Torch.mul.0.forward 1 0 | -1e9 > -1e9 0; Torch.add.0.forward f16 1 2 | f16 -inf 0 > f16 -inf 2",
            "clean",
        ),
    ]);
    assert_causes(&[(OVERFLOWING_CAST, "A cast to float16 before abs overflowed")]);

    let growth = "Torch.mul.0.forward 3.001 1 | 100 > 300.1 100; Torch.square.0.forward f16 300 100 > f16 inf 1e4";
    assert_eq!(
        diagnose_script(growth)["build_up"].as_array().unwrap().last().unwrap()["op_type"],
        "mul"
    );
}

#[test]
fn an_inf_that_an_omitted_clamp_replaces_is_benign() {
    let read_as = |input| {
        format!(
            "Torch.mul.0.forward f16 300 -3 | f16 300 > f16 inf -900; Torch.abs.0.forward {input} > f16 7 8"
        )
    };
    assert_summaries(&[
        (&read_as("f16 64512 -900"), "clean"),
        (&read_as("f16 64512 -3"), "r0-i0 mul inf operator"),
    ]);
}

#[test]
fn an_update_that_returns_nothing_shows_in_the_next_iteration() {
    let update = "Torch._fused_adamw_.0.forward 0.3 0.7 | 0 0.1 | 0 0 | 0 0";
    let reader = "Functional.linear.0.forward 1 2 | NaN 0.7 > NaN";
    assert_summaries(&[
        (&format!("{update}; @0.1; {reader}"), "r0-i0 _fused_adamw_ nan optimizer"),
        (&format!("{update}; @0.2; {reader}"), "r0-i2 linear nan undumped"),
    ]);
}

#[test]
fn a_transfer_that_was_recorded_before_it_finished_shows_its_old_buffer() {
    let exchange = |tensor| format!("Distributed.batch_isend_irecv.0.forward {tensor} > {tensor}");
    let sender = format!("@1.0; Torch.log.0.forward -1 2 > NaN 1; {}", exchange("NaN 1"));
    assert_summaries(&[
        (&format!("{}; Torch.abs.0.forward -3 4 > 3 4", exchange("NaN 0")), "clean"),
        (
            &format!("{}; Torch.abs.0.forward NaN 1 > NaN 1; {sender}", exchange("0 0")),
            "r1-i0 log nan operator",
        ),
    ]);
}

#[test]
fn the_next_msprobe_dump_records_more_than_this_one() {
    let unlinked = "Torch.abs.0.forward NaN 1 3 > NaN 1 3";
    let weight = "Functional.linear.0.forward 1 2 | NaN 0.7 > NaN";
    for (script, advice, level) in [
        (OVERFLOWING_CAST.to_owned(), "all_operators", "L1"),
        (format!("{FIRST}; {unlinked}"), "all_operators", "L1"),
        (
            format!("{FIRST}; Tensor.to.0.forward -1 -2 > f16 -1 -2; {unlinked}"),
            "unhooked_operator",
            "L1",
        ),
        (format!("{FIRST}; @0.1; {weight}"), "unhooked_update", "L1"),
        ("Module.mlp.Mlp.forward.0 1 2 > NaN 1".to_owned(), "inner_calls", "mix"),
    ] {
        let next_dump = &diagnose_script(&script)["next_dump"];
        assert_eq!(next_dump["advice"]["id"], format!("diagnosis.advice_{advice}"), "{script}");
        let config: Value = serde_json::from_str(next_dump["config"].as_str().unwrap()).unwrap();
        assert_eq!(
            json!([config["level"], config["risk_level"]]),
            json!([level, "ALL"]),
            "{script}"
        );
    }
}

#[test]
fn a_cause_accounts_for_every_input() {
    assert_causes(&[
        (
            "Mask 1 0 > 0 -inf; Add f16 6e4 1 | 0 -inf | f16 6e4 > f16 inf -inf",
            "Add overflowed float16",
        ),
        ("Mask 1 0 > 0 -inf; Custom 1 2 | 0 -inf > inf -inf", "from inputs that hold an Inf"),
        ("Tensor.addcdiv_.0.forward f16 1 2 | f16 0 1 | f16 0 1 > f16 NaN 3", "epsilon"),
        ("Tensor.__truediv__.0.forward 1 2 | int 0 > inf inf", "divided by zero"),
    ]);
}
