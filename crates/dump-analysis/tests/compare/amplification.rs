//! Each kind of operator that amplifies rounding has a bound that covers it, with a small margin.

use crate::fixtures::{generate_values, scale_values, zip_values};
use crate::harness::{DEFAULT, RunPair, check_verdicts};

/// The shape of the data. Operators work along its rows.
const SHAPE: [usize; 2] = [16, 64];
/// A fault of this many times the true rounding must be found.
const FAULT_FACTOR: f64 = 60.0;

type Operator = fn(&[f64], &[f64]) -> Vec<f64>;

fn iter_rows(values: &[f64]) -> impl Iterator<Item = &[f64]> {
    values.chunks(SHAPE[1])
}

fn compute_mean(row: &[f64]) -> f64 {
    row.iter().sum::<f64>() / row.len() as f64
}

fn map_pairs(a: &[f64], b: &[f64], combine: fn(f64, f64) -> f64) -> Vec<f64> {
    a.iter().zip(b).map(|(&a, &b)| combine(a, b)).collect()
}

fn multiply_matrices(a: &[f64], b: &[f64]) -> Vec<f64> {
    iter_rows(a)
        .flat_map(|a| iter_rows(b).map(|b| map_pairs(a, b, |a, b| a * b).iter().sum()))
        .collect()
}

fn normalize_rows(x: &[f64], _: &[f64]) -> Vec<f64> {
    let normalize_row = |row: &[f64]| {
        let centered: Vec<f64> = row.iter().map(|x| x - compute_mean(row)).collect();
        let spread = compute_mean(&map_pairs(&centered, &centered, |a, b| a * b)).sqrt();
        centered.into_iter().map(move |x| x / spread)
    };
    iter_rows(x).flat_map(normalize_row).collect()
}

fn compute_norm(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |norm, &value| norm.hypot(value))
}

/// The last of `op`'s inputs may be absent. The first comes from a call that rounds.
fn check_operator(op: &str, x: &[f32], other: &[f32], operator: Operator) {
    let widen = |values: &[f32]| values.iter().map(|&value| value.into()).collect::<Vec<f64>>();
    let step = (2e-6 * compute_norm(&widen(x)) / (x.len() as f64).sqrt()) as f32;
    let inputs =
        [zip_values(x, &generate_values(9, x.len()), |x, noise| x + step * noise), x.to_vec()];
    let outputs = inputs.each_ref().map(|x| operator(&widen(x), &widen(other)));
    let rounding = compute_norm(&map_pairs(&outputs[0], &outputs[1], |a, b| a - b))
        / compute_norm(&outputs[1]);
    let name = format!("{op}.Default_{op}-op0");
    for (fault, expected) in [(0.0, "close"), (FAULT_FACTOR, &format!("Default_{op}-op0 operator"))]
    {
        let runs = RunPair::new(|dump, is_target| {
            let (side, shape) = (usize::from(!is_target), SHAPE.map(|len| len as u64));
            dump.write_call("Layer.Default_Layer-op0", &[&[1.0]], &inputs[side]);
            dump.write_tensor(&name, "input.0", &shape, &inputs[side]);
            if !other.is_empty() {
                dump.write_tensor(&name, "input.1", &shape, other);
            }
            let factor = 1.0 + f64::from(is_target) * fault * rounding;
            let output: Vec<f32> = outputs[side].iter().map(|y| (y * factor) as f32).collect();
            dump.write_call(&name, &[], &output);
        });
        assert_eq!(runs.get_verdict(DEFAULT), expected, "{op} with a rounding of {rounding:e}");
    }
}

fn generate_noise(seed: u64) -> Vec<f32> {
    generate_values(seed, SHAPE[0] * SHAPE[1])
}

fn generate_around(center: f32, spread: f32) -> Vec<f32> {
    generate_noise(1).iter().map(|noise| center + spread * noise).collect()
}

#[test]
fn sums_and_products_that_cancel() {
    for size in [1e-3, 1e3] {
        let signs: Vec<f32> = [size, -size].repeat(SHAPE[0] * SHAPE[1] / 2);
        let cancelling = zip_values(&signs, &generate_around(0.0, size / 100.0), |a, b| a + b);
        check_operator("Sub", &cancelling, &signs, |a, b| map_pairs(a, b, |a, b| a - b));
        check_operator("ReduceSum", &cancelling, &[], |x, _| {
            iter_rows(x).map(|row| row.iter().sum()).collect()
        });
        check_operator("ReduceMean", &cancelling, &[], |x, _| {
            iter_rows(x).map(compute_mean).collect()
        });
        for op in ["MatMul", "Conv2D"] {
            check_operator(
                op,
                &cancelling,
                &generate_around(size * 30.0, size / 3.0),
                multiply_matrices,
            );
        }
        let large_or_small = zip_values(&cancelling, &signs, |a, b| a + b.abs());
        let small_or_large = zip_values(&signs, &signs, |a, _| a.abs() - a);
        check_operator("Mul", &large_or_small, &small_or_large, |a, b| {
            map_pairs(a, b, |a, b| a * b)
        });
        check_operator("LayerNorm", &generate_around(size, size / 100.0), &[], normalize_rows);
    }
}

#[test]
fn steep_functions() {
    check_operator("Exp", &generate_around(60.0, 1.0), &[], |x, _| map_pairs(x, x, |x, _| x.exp()));
    check_operator("Log", &generate_around(1.0, 0.01), &[], |x, _| map_pairs(x, x, |x, _| x.ln()));
    let mut near_pole = scale_values(&generate_around(2.0, 1.0), 50.0);
    near_pole[5] = 0.1;
    check_operator("Reciprocal", &near_pole, &[], |x, _| map_pairs(x, x, |x, _| 1.0 / x));
    check_operator("LogSoftmax", &generate_around(300.0, 1.0), &[], |x, _| {
        let compute_log_sum_exp = |row: &[f64]| row.iter().map(|x| x.exp()).sum::<f64>().ln();
        iter_rows(x)
            .flat_map(|row| {
                map_pairs(row, &[compute_log_sum_exp(row); SHAPE[1]], |x, total| x - total)
            })
            .collect()
    });
}

#[test]
fn a_threshold_flips_a_few_elements_and_a_flipped_index_selects_any_value() {
    let get_verdict = |rest: &str| {
        RunPair::from_script(&format!("A 7 > 1000.003/1000 1000.002; {rest}")).get_verdict(DEFAULT)
    };
    let compare_crossings = |op: &str, dtype: &str, count: usize| {
        get_verdict(&format!(
            "{op} 1000.003/1000 1000.002 > {dtype} {} 1 1 1",
            "0/1 ".repeat(count)
        ))
    };
    for (op, dtype) in [("Greater", ""), ("Custom", "i32")] {
        assert_eq!(compare_crossings(op, dtype, 4), "close");
        assert_eq!(compare_crossings(op, dtype, 5), format!("Default_{op}-op0 operator"));
    }
    assert_eq!(compare_crossings("Custom", "", 1), "Default_Custom-op0 operator");
    assert_eq!(
        get_verdict("ArgMax 1000.003/1000 1000.002 > i32 0/1; Gather 5 6 | i32 0/1 > 5/6"),
        "close"
    );
    assert_eq!(
        RunPair::from_script("Greater 1 2 > 0/1 1").get_verdict(DEFAULT),
        "Default_Greater-op0 operator"
    );

    // Adam scales a gradient of rounding noise to a full step, but its moments are averages.
    let compare_adam = |state| get_verdict(&format!("Adam {state} | 5 5 | 1000.003/1000 1000.002"));
    assert_eq!(compare_adam("1.1/0.9 1 | 3 3"), "close");
    assert_eq!(compare_adam("1 1 | 4/3 3"), "Default_Adam-op0 operator");
}

#[test]
fn hadamard_does_not_have_the_bound_of_an_adaptive_optimizer() {
    let build_script =
        |output: &str| format!("A 7 > 1000.003/1000 1; Hadamard 1000.003/1000 1 > {output}/1000 1");
    check_verdicts(
        DEFAULT,
        &[
            (&build_script("1000.003"), "close"),
            (&build_script("1100"), "Default_Hadamard-op0 operator"),
        ],
    );
}
