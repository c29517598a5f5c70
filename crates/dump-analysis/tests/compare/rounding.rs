//! Rounding is no divergence however it grows, and a real error is one however small.

use crate::fixtures::{add_jitter, generate_values, scale_values, zip_values};
use crate::harness::{DEFAULT, RunPair};
use dump_testkit::{encode_f16, encode_npy};

const ULP: f32 = 2e-7;

/// Twelve layers over two iterations, whose error grows by half at each, to 2e-3.
fn create_drifting_runs(
    outputs_only: bool,
    fault: impl Fn(u32, &mut [f32], &mut [f32]),
) -> RunPair {
    RunPair::new(|dump, is_target| {
        for iteration in 0..2 {
            let mut x = generate_values(iteration.into(), 200);
            for layer in 0..12 {
                let call_index = iteration * 12 + layer;
                let mut weight = generate_values(100 + u64::from(layer), 200);
                let mut y = add_jitter(
                    &generate_values(200 + u64::from(call_index), 200),
                    is_target,
                    ULP * 1.5f32.powi(call_index as i32),
                );
                if is_target {
                    fault(call_index, &mut weight, &mut y);
                }
                let inputs: &[&[f32]] = if outputs_only { &[] } else { &[&x, &weight] };
                dump.select_step(0, iteration).write_call(
                    &format!("Layer.Default_{layer}-Block_Layer-op0"),
                    inputs,
                    &y,
                );
                x = y;
            }
            dump.write_tensor("Parameter.state", "output.0", &[200], &x);
        }
    })
}

#[test]
fn an_error_that_accumulates_is_no_divergence_and_one_that_jumps_is() {
    let scale = |values: &mut [f32], factor: f32| {
        for value in values {
            *value *= factor;
        }
    };
    for outputs_only in [false, true] {
        let jump = create_drifting_runs(outputs_only, |call_index, _, y| {
            scale(y, if call_index == 5 { 1.0001 } else { 1.0 })
        });
        assert_eq!(jump.get_verdict(DEFAULT), "Default_5-Block_Layer-op0 operator");
    }
    assert_eq!(create_drifting_runs(true, |_, _, _| {}).get_verdict(DEFAULT), "close");
    let weight = create_drifting_runs(false, |call_index, weight, y| {
        for values in [weight, y] {
            scale(values, if call_index == 11 { 1.0001 } else { 1.0 });
        }
    });
    assert_eq!(weight.get_verdict(DEFAULT), "Default_11-Block_Layer-op0 input");
}

#[test]
fn weights_may_drift_over_iterations() {
    let runs = RunPair::new(|dump, is_target| {
        let generate_weight = |iteration: u32| {
            add_jitter(
                &generate_values(7, 100),
                is_target && iteration > 0,
                ULP * 2f32.powi(iteration as i32),
            )
        };
        for iteration in 0..14 {
            let (x, before, after) = (
                generate_values(iteration.into(), 100),
                generate_weight(iteration),
                generate_weight(iteration + 1),
            );
            let y = zip_values(&x, &before, |x, w| x * w);
            dump.select_step(0, iteration).write_call("Mul.Default_Mul-op0", &[&x, &before], &y);
            dump.write_call(
                "ApplyGradientDescent.Default_optimizer-SGD_ApplyGradientDescent-op0",
                &[&after, &[0.1], &y],
                &after,
            );
            dump.write_tensor("Parameter.weight", "output.0", &[100], &after);
        }
    });
    assert_eq!(runs.get_verdict(DEFAULT), "close");
}

#[test]
fn a_weight_and_the_batch_are_named() {
    let create_runs = |differing_slot: usize| {
        RunPair::new(move |dump, is_target| {
            let [x, weight] = [0, 1].map(|slot| {
                add_jitter(
                    &generate_values(slot as u64, 50),
                    is_target && slot == differing_slot,
                    1e-3,
                )
            });
            dump.write_call(
                "Mul.Default_Mul-op0",
                &[&x, &weight],
                &zip_values(&x, &weight, |x, w| x * w),
            );
            dump.write_tensor("Parameter.inputs0", "output.0", &[50], &x);
            dump.write_tensor(
                "Parameter.fc_weight",
                "output.0",
                &[50],
                &scale_values(&weight, 0.99),
            );
        })
    };
    assert_eq!(create_runs(0).get_verdict(DEFAULT), "Default_Mul-op0 batch");
    let report = create_runs(1).compare(DEFAULT);
    assert!(
        report["first_divergence"]["cause"].as_str().unwrap().starts_with("The weight fc_weight"),
        "{report}"
    );
}

/// A first call makes `x` with rounding of its own, and `op` then turns it into something.
fn compare_after_rounding(
    op: &str,
    x: &[f32],
    other: &[f32],
    result: impl Fn(&[f32], bool) -> Vec<f32>,
) -> String {
    let runs = RunPair::new(|dump, is_target| {
        let rounded = zip_values(x, &generate_values(9, x.len()), |x, noise| {
            x + f32::from(is_target) * ULP * noise * x.abs().max(1.0)
        });
        dump.write_call("Layer.Default_Layer-op0", &[&[1.0]], &rounded);
        let inputs: Vec<&[f32]> =
            [&rounded, other].into_iter().filter(|input| !input.is_empty()).collect();
        dump.write_call(&format!("{op}.Default_{op}-op0"), &inputs, &result(&rounded, is_target));
    });
    runs.get_verdict(DEFAULT)
}

#[test]
fn operators_that_amplify_rounding_do_not_diverge_unless_they_are_wrong() {
    type Operator<'a> = &'a dyn Fn(&[f32]) -> Vec<f32>;
    let (unit, offset) = (generate_values(1, 1000), vec![100.0; 1000]);
    let near_offset = zip_values(&unit, &offset, |a, b| a + b);
    let mean = unit.iter().sum::<f32>() / 1000.0;
    let centered = zip_values(&unit, &unit, |a, _| a - mean + 1e-4);
    let mut at_zero = unit.clone();
    at_zero[3] = -generate_values(9, 1000)[3] * ULP / 2.0;
    let map_elements =
        |f: fn(f32) -> f32| move |x: &[f32]| x.iter().copied().map(f).collect::<Vec<f32>>();
    let cases: [(&str, &[f32], &[f32], Operator<'_>); 5] = [
        ("Sub", &near_offset, &offset, &map_elements(|x| x - 100.0)),
        ("ReduceSum", &centered, &[], &|x| {
            vec![x.iter().map(|&x| f64::from(x)).sum::<f64>() as f32]
        }),
        ("Exp", &scale_values(&near_offset, 0.8), &[], &map_elements(f32::exp)),
        ("Log", &scale_values(&near_offset, 0.01), &[], &map_elements(f32::ln)),
        ("ReluGrad", &at_zero, &[], &map_elements(|x| f32::from(x > 0.0))),
    ];
    for (op, x, other, result) in cases {
        assert_eq!(compare_after_rounding(op, x, other, |x, _| result(x)), "close", "{op}");
        let wrong =
            |x: &[f32], is_target| scale_values(&result(x), if is_target { 1.2 } else { 1.0 });
        assert_eq!(
            compare_after_rounding(op, x, other, wrong),
            format!("Default_{op}-op0 operator")
        );
    }
}

#[test]
fn a_few_wrong_elements_in_a_large_float16_tensor_are_found() {
    let create_runs = |error: f32| {
        RunPair::new(move |dump, is_target| {
            let mut values = generate_values(1, 200_000);
            values[123_456] += f32::from(is_target) * error;
            let half =
                encode_npy("<f2", &[200_000], &encode_f16(&add_jitter(&values, is_target, 5e-4)));
            dump.write_tensor_file("Tanh.Default_Tanh-op0", "output.0", "Float16", &half);
        })
    };
    assert_eq!(create_runs(0.0).get_verdict(DEFAULT), "close");
    assert_eq!(create_runs(0.05).get_verdict(DEFAULT), "Default_Tanh-op0 operator");
}

#[test]
fn a_factor_of_one_percent_is_told_from_float16_rounding_of_its_size() {
    let get_verdict = |factor: f32, scatter: f32| {
        let runs = RunPair::new(move |dump, is_target| {
            let write = |op: &str, port: &str, values: &[f32]| {
                dump.write_tensor_file(
                    op,
                    port,
                    "Float16",
                    &encode_npy("<f2", &[16, 16], &encode_f16(values)),
                );
            };
            let x = add_jitter(&generate_values(1, 256), is_target, 5e-3);
            let y = add_jitter(
                &scale_values(&x, if is_target { factor } else { 1.0 }),
                is_target,
                scatter,
            );
            write("Layer.Default_a_Layer-op0", "output.0", &x);
            write("Layer.Default_b_Layer-op0", "input.0", &x);
            write("Layer.Default_b_Layer-op0", "output.0", &y);
        });
        runs.get_verdict(DEFAULT)
    };
    assert_eq!(get_verdict(1.0, 0.017), "close");
    assert_eq!(get_verdict(1.01, 0.0), "Default_b_Layer-op0 operator");
}

#[test]
fn a_new_nan_is_never_rounding_and_uninitialized_memory_is_never_a_difference() {
    let create_runs = |factor: f32| {
        RunPair::new(move |dump, is_target| {
            let (op, gradient) = (
                "Adam.Default_optimizer-Adam_Adam-op0",
                add_jitter(&generate_values(1, 8), is_target, ULP),
            );
            let weight = scale_values(&generate_values(2, 8), if is_target { factor } else { 1.0 });
            dump.write_tensor(op, "input.0", &[8], &weight);
            dump.write_tensor(op, "input.9", &[8], &gradient);
            dump.write_tensor(op, "output.0", &[8], &generate_values(u64::from(is_target), 8));
        })
    };
    assert_eq!(create_runs(1.0).get_verdict(DEFAULT), "close");
    assert_eq!(
        create_runs(f32::NAN).get_verdict(DEFAULT),
        "Default_optimizer-Adam_Adam-op0 operator"
    );
}
