//! Small dumps, each with one case that a diagnosis can misjudge.

use crate::indexed_run::{IndexedRun, diagnose_path};
use crate::report::{get_cause, select_fields, summarize_verdict};
use dump_testkit::Dump;
use dump_testkit::ascend::{
    Tensor, Unit, encode_container, encode_legacy_overflow_record, encode_opdebug_file,
};
use serde_json::{Value, json};
use std::fs;

const INF: f32 = f32::INFINITY;
const NAN: f32 = f32::NAN;

/// An operator's type, its inputs and its output.
type Call<'a> = (&'a str, &'a [&'a [f32]], &'a [f32]);

fn write_calls(dump: &Dump, calls: &[Call<'_>]) {
    for (number, (op, inputs, output)) in calls.iter().enumerate() {
        dump.write_call(&format!("{op}.Default_{op}-op{number}"), inputs, output);
    }
}

fn diagnose_calls(calls: &[Call<'_>]) -> Value {
    let dump = Dump::default();
    write_calls(&dump, calls);
    diagnose_path(dump.path())
}

const LOG_OF_NEGATIVE: [Call<'_>; 2] =
    [("Log", &[&[-1.0, 1.0]], &[NAN, 0.0]), ("ReduceSum", &[&[NAN, 0.0]], &[NAN])];

#[test]
fn a_mask_is_benign_beside_a_fault() {
    let masked: [Call<'_>; 2] =
        [("Mask", &[&[1.0, 0.0]], &[0.0, -INF]), ("Softmax", &[&[0.0, -INF]], &[1.0, 0.0])];
    assert_eq!(summarize_verdict(&diagnose_calls(&masked)), "clean");
    let report = diagnose_calls(&[masked, LOG_OF_NEGATIVE].concat());
    assert_eq!(summarize_verdict(&report), "r0-i0 Log nan operator");
    assert_eq!(select_fields(&report["harmless"], &["op_type"]), json!([["Mask"]]));
}

#[test]
fn a_mask_that_hides_a_whole_row_is_named_in_the_cause() {
    let report = diagnose_calls(&[
        ("Mask", &[&[0.0, 0.0]], &[-INF, -INF]),
        ("Softmax", &[&[-INF, -INF]], &[NAN, NAN]),
    ]);
    assert_eq!(summarize_verdict(&report), "r0-i0 Softmax nan operator");
    assert!(
        get_cause(&report).contains("mask applied by Default_Mask-op0"),
        "{}",
        get_cause(&report)
    );
}

#[test]
fn the_elements_of_a_nan_exclude_a_mask_in_the_same_tensor() {
    let report =
        diagnose_calls(&[("Mul", &[&[1.0, 1.0, 0.0], &[0.0, -INF, -INF]], &[0.0, -INF, NAN])]);
    assert_eq!(report["origin"]["elements"]["ranges"], json!([[[2], [2]]]));
}

#[test]
fn each_cause_is_determined_from_the_values() {
    let mask: &[f32] = &[0.0, -INF];
    let cases: [(Call<'_>, &str); 9] = [
        (("Div", &[&[1.0, 0.0], &[0.0, 2.0]], &[INF, 0.0]), "divided by zero"),
        (("Div", &[&[0.0, 1.0], &[0.0, 2.0]], &[NAN, 0.5]), "0/0"),
        (("Div", &[&[1e30, 0.0], &[1e-20, -1.0]], &[INF, 0.0]), "divides by 1e-20"),
        (("Mul", &[&[1.0, 0.0], mask], &[0.0, NAN]), "0 times Inf"),
        (("Sub", &[mask, mask], &[0.0, NAN]), "Inf minus Inf"),
        (
            ("Sqrt", &[&[4.0, -0.5]], &[2.0, NAN]),
            "root of a negative number: its input reaches -0.5",
        ),
        (("Square", &[&[1.0, 3e20]], &[1.0, INF]), "overflowed float32: its inputs reach 3e20"),
        (("ReduceMean", &[&[]], &[NAN]), "empty input"),
        (("Custom", &[&[1.0, 2.0]], &[NAN, 1.0]), "made NaN from finite inputs"),
    ];
    for (call, expected) in cases {
        let report = diagnose_calls(&[call]);
        assert!(get_cause(&report).contains(expected), "{}: {}", call.0, get_cause(&report));
    }
}

#[test]
fn the_negative_power_in_a_gradient_is_explained_by_the_forward_power() {
    let dump = Dump::default();
    dump.write_call("Pow.Gradients_Default_Grad_Pow_Pow-op0", &[&[0.0, 4.0], &[-0.5]], &[INF, 0.5]);
    assert!(get_cause(&diagnose_path(dump.path())).contains("no finite gradient at 0"));
}

#[test]
fn a_mask_that_makes_the_loss_infinite_is_the_origin() {
    let add: Call<'_> = ("Add", &[&[1.0, 2.0], &[0.0, -INF]], &[1.0, -INF]);
    assert_eq!(
        summarize_verdict(&diagnose_calls(&[add, ("NLLLoss", &[&[1.0, -INF]], &[-1.0])])),
        "clean"
    );
    let report = diagnose_calls(&[add, ("NLLLoss", &[&[1.0, -INF]], &[INF])]);
    assert_eq!(summarize_verdict(&report), "r0-i0 Add inf operator");
}

#[test]
fn a_nan_is_a_sink_if_it_decides_a_prediction_but_not_if_it_is_replaced() {
    let diagnose_with_reader = |op| {
        summarize_verdict(&diagnose_calls(&[LOG_OF_NEGATIVE[0], (op, &[&[NAN, 0.0]], &[0.0])]))
    };
    assert_eq!(
        [diagnose_with_reader("Argmax"), diagnose_with_reader("NanToNum")],
        ["r0-i0 Log nan operator", "clean"]
    );
}

#[test]
fn with_outputs_only_a_recurring_inf_is_benign_and_a_nan_origin_is_guessed() {
    let dump = Dump::default();
    for iteration in 0..2 {
        write_calls(
            dump.select_step(0, iteration),
            &[("Exp", &[], &[INF, 1.0]), ("Log", &[], &[0.0, 1.0])],
        );
    }
    assert_eq!(summarize_verdict(&diagnose_path(dump.path())), "clean");
    write_calls(dump.select_step(0, 2), &[("Exp", &[], &[INF, 1.0]), ("Log", &[], &[NAN, 1.0])]);
    let report = diagnose_path(dump.path());
    assert_eq!(summarize_verdict(&report), "r0-i2 Log nan operator");
    assert_eq!(report["origin"]["guessed"], true);
}

#[test]
fn an_undumped_weight_update_is_reported_at_the_first_reader() {
    let dump = Dump::default();
    for (iteration, weight, output) in [(0, [1.0, 2.0], 3.0), (1, [NAN, 2.0], NAN)] {
        write_calls(
            dump.select_step(0, iteration),
            &[("MatMul", &[&[1.0, 1.0], &weight], &[output])],
        );
        dump.write_call("Parameter.fc_weight", &[], &[NAN, 2.0]);
    }
    let report = diagnose_path(dump.path());
    assert_eq!(summarize_verdict(&report), "r0-i1 MatMul nan undumped");
    assert!(get_cause(&report).starts_with("fc_weight took on NaN"), "{}", get_cause(&report));
}

#[test]
fn a_workspace_output_is_never_an_origin() {
    let (dump, norm) = (Dump::default(), "BatchNorm.Default_net-Net_BatchNorm-op0");
    dump.write_call(norm, &[], &[0.5, -0.5]).write_tensor(norm, "output.1", &[1], &[NAN]);
    assert_eq!(
        select_fields(&diagnose_path(dump.path())["harmless"], &["excuse"]),
        json!([["uninitialised"]])
    );
    write_calls(&dump, &[("Div", &[], &[NAN])]);
    assert_eq!(summarize_verdict(&diagnose_path(dump.path())), "r0-i0 Div nan operator");
}

#[test]
fn with_outputs_only_an_expanded_operator_may_propagate_a_gradient() {
    let dump = Dump::default();
    dump.write_call("Cast.Gradients_Default_net-Net_Grad_Cast_Cast-op0", &[], &[-INF, 1.0]);
    dump.write_call("Mul.Expand__Muls_Mul-op1", &[], &[-INF, 2.0]);
    dump.write_call("ApplyMomentum.Default_optimizer-Momentum_ApplyMomentum-op0", &[], &[INF, 2.0]);
    assert_eq!(summarize_verdict(&diagnose_path(dump.path())), "r0-i0 Cast inf operator");
}

#[test]
fn executions_are_diagnosed_separately() {
    let dump = Dump::default();
    write_calls(dump.select_step(0, 0), &LOG_OF_NEGATIVE);
    dump.advance_clock_s(60);
    write_calls(dump.select_step(0, 0), &[("Abs", &[&[3.0]], &[3.0]), LOG_OF_NEGATIVE[1]]);
    let report = diagnose_path(dump.path());
    assert_eq!(summarize_verdict(&report), "r0-i0-e1 ReduceSum nan undumped");
    let others = select_fields(&report["other_origins"], &["execution", "op_type", "blame"]);
    assert_eq!(others, json!([[0, "Log", "operator"]]));
}

#[test]
fn a_run_with_unread_data_is_never_clean() {
    let create_healthy_dump = || {
        let dump = Dump::default();
        write_calls(&dump, &[("Abs", &[&[3.0]], &[3.0])]);
        dump
    };
    assert_eq!(summarize_verdict(&diagnose_path(create_healthy_dump().path())), "clean");

    let truncated = create_healthy_dump();
    truncated.write_tensor_file("Exp.Default_Exp-op0", "output.0", "Float32", b"\x93NUMPY");
    let empty = create_healthy_dump();
    fs::create_dir_all(empty.path().join("rank_0/Net/0/1")).unwrap();
    let checksums = create_healthy_dump();
    let header =
        "Op Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,Data Type,Shape,MD5";
    let row =
        format!("Abs,Default_Abs-op0,0,0,1800000000000000,output,0,4,float32,\"(1)\",{:032},", 1);
    checksums.write_file("rank_0/Net/0/1/statistic.csv", format!("{header}\n{row}\n"));
    for dump in [&truncated, &empty, &checksums] {
        assert_eq!(summarize_verdict(&diagnose_path(dump.path())), "incomplete");
    }

    let gap = &diagnose_path(empty.path())["gaps"][0]["text"];
    assert_eq!(gap, "There is no data for rank 0 in iteration 1.");

    write_calls(&truncated, &LOG_OF_NEGATIVE);
    let run = IndexedRun::open(truncated.path());
    assert_eq!(summarize_verdict(&run.diagnose()), "r0-i0 Log nan operator");
    assert_eq!(run.count_file_errors(), 1);
}

#[test]
fn an_overflow_record_is_enough_where_the_device_saturates() {
    let dump = Dump::default();
    for (task, op) in [(1, "Abs"), (2, "MatMul"), (3, "Add")] {
        let tensors = [
            Tensor::from_f32(&[2], &[300.0, task as f32]),
            Tensor::from_f32(&[2], &[65504.0, 1.0]),
        ];
        let name = format!("rank_0/Net/0/4/{op}.Default_{op}-op0.{task}.7.17000000000000{task}0");
        dump.write_file(&name, encode_container("", &tensors[..1], &tensors[1..]));
    }
    assert_eq!(summarize_verdict(&diagnose_path(dump.path())), "clean");
    for task in [2, 3] {
        let name = format!("rank_0/Net/0/4/Opdebug.Node_OpDebug.9.7.17000000000000{task}1");
        dump.write_file(
            &name,
            encode_opdebug_file(encode_legacy_overflow_record(Unit::AiCore, task, 7, 0x20)),
        );
    }
    let report = diagnose_path(dump.path());
    assert_eq!(summarize_verdict(&report), "r0-i4 MatMul inf operator");
    assert!(get_cause(&report).contains("floating-point overflow"));
}

#[test]
fn a_batch_norm_that_msprobe_recorded_has_workspace_outputs() {
    let format_tensor = |value: &str| {
        format!(
            r#"{{"type": "mindspore.Tensor", "dtype": "Float32", "shape": [2], "Max": {value}, "Min": {value}, "Mean": {value}, "Norm": {value}}}"#
        )
    };
    let [finite, workspace] = ["1.5", "NaN"].map(format_tensor);
    let (dump, call) = (Dump::default(), "Primitive.bn_train.BatchNorm.0.forward");
    let entry = format!(r#"{{"input_args": [{finite}], "output": [{finite}, {workspace}]}}"#);
    let text = format!(r#"{{"task": "statistics", "level": "L1", "data": {{"{call}": {entry}}}}}"#);
    dump.write_file("step0/rank0/dump.json", text);
    let report = diagnose_path(dump.path());
    assert_eq!(select_fields(&report["harmless"], &["excuse"]), json!([["uninitialised"]]));
}
