//! The loss and the global gradient norm.

use crate::support::Session;
use dump_analysis::trend::query_training_curves;
use dump_api::{TrainingCurves, TrendLine};
use dump_testkit::script::create_scripted_dump;
use dump_testkit::unpack_demo_dumps;
use itertools::Itertools;

fn query_script(script: &str) -> TrainingCurves {
    query_training_curves(Session::open(create_scripted_dump(script).path()).get_runs()).unwrap()
}

/// Formats each line as its rank and its values by iteration, the non-finite ones last.
fn format_lines(lines: &[TrendLine]) -> Vec<String> {
    let format_line = |line: &TrendLine| {
        let points = line.points.iter().chain(&line.non_finite);
        let mut points = points.map(|(iteration, value)| format!("{iteration}:{}", value.0));
        format!("rank {} {}", line.rank, points.join(" "))
    };
    lines.iter().map(format_line).collect()
}

#[test]
fn the_loss_is_the_last_scalar_that_derives_from_data() {
    let curves = query_script(
        "@0.0; Square 1 3 > 1 9; ReduceMean 1 9 > 5; Add 7 | 1 > 8; \
         @0.1; Square 0 2 > 0 4; ReduceMean 0 4 > 2; Add 8 | 1 > 9; \
         @0.2; Square NaN 2 > NaN 4; ReduceMean NaN 4 > NaN; Add 9 | 1 > 10",
    );
    assert_eq!(format_lines(&curves.loss), ["rank 0 0:5 1:2 2:NaN"]);
    assert_eq!(curves.loss_tensor.unwrap().location.op_type, "ReduceMean");
}

#[test]
fn the_loss_is_taken_before_its_scale() {
    let curves = query_script(
        "Functional.mse_loss.0.forward 1 2 | 3 4 > 3; Tensor.__mul__.0.forward 3 | 1024 > 3072",
    );
    assert_eq!(format_lines(&curves.loss), ["rank 0 0:3"]);
}

#[test]
fn a_dump_without_a_loss_or_gradients_has_no_lines() {
    let curves = query_script("Square 1 3 > 1 9; Add 7 | 1 > 8");
    assert_eq!((curves.loss, curves.loss_tensor, curves.gradient_norm), (vec![], None, vec![]));
    assert_eq!(curves.ranks, [0]);
}

#[test]
fn the_gradient_norm_is_that_of_all_gradients_of_a_rank_together() {
    let write_step = |step: &str, first: &str, second: &str| {
        format!(
            "@{step}; ApplyGradientDescent 1 2 | 0.5 | {first} > 1 2; \
             ApplyGradientDescent 5 6 7 | 0.5 | {second} > 5 6 7"
        )
    };
    let steps = [
        write_step("0.0", "3 4", "0 0 12"),
        write_step("0.1", "inf 4", "0 0 12"),
        write_step("0.2", "-inf 4", "0 NaN 12"),
        write_step("1.0", "0 3", "4 0 0"),
    ];
    let curves = query_script(&steps.join("; "));
    assert_eq!(format_lines(&curves.gradient_norm), ["rank 0 0:13 1:inf 2:NaN", "rank 1 0:5"]);
    assert_eq!(curves.gradient_count, 2);
}

#[test]
fn a_sample_of_many_ranks_has_the_last_which_may_alone_have_the_loss() {
    let stages = (0..15).map(|rank| format!("@{rank}.0; Square 1 3 > 1 9")).join("; ");
    let curves = query_script(&format!("{stages}; @15.0; ReduceMean 1 9 > 5"));
    assert_eq!(curves.ranks, [0, 3, 6, 9, 12, 15]);
    assert_eq!(format_lines(&curves.loss), ["rank 15 0:5"]);
}

#[test]
fn a_recorded_loss_turns_to_nan_in_the_iteration_of_the_origin() {
    let session = Session::open(&unpack_demo_dumps().join("nan"));
    let curves = query_training_curves(session.get_runs()).unwrap();
    assert_eq!(curves.loss_tensor.unwrap().source.unwrap().frame.line, 65);
    for line in [&curves.loss[0], &curves.gradient_norm[0]] {
        assert_eq!(line.points.iter().map(|point| point.0).collect_vec(), [0, 1]);
        assert_eq!(line.non_finite[0].0, 2);
    }
}
