//! The arithmetic of accelerators passes, and arithmetic that is too narrow does not.

use crate::device::{Device, Tensor, check_output, wrap_as};
use crate::workloads::to_matrix;
use dump_core::DType;
use dump_ops::replay::{Arithmetic, Check, Value};
use ndarray::{Array2, Axis};

const INNER_LENGTH: usize = 1024;

/// Checks the product that `multiply` computes from random operands.
fn check_product(
    dtype: DType,
    multiply: impl Fn(&Device, Array2<f32>, Array2<f32>) -> Array2<f32>,
) -> Check {
    let mut device = Device::new(dtype, 1);
    let (left, right) =
        (device.create_tensor(&[24, INNER_LENGTH]), device.create_tensor(&[INNER_LENGTH, 24]));
    let product = device.store(multiply(&device, to_matrix(&left), to_matrix(&right)));
    check_output(
        "Torch.matmul",
        vec![device.wrap(&left), device.wrap(&right)],
        device.wrap(&product),
    )
    .unwrap()
}

/// Sums the products of parts of `length` terms, and stores each running sum.
fn check_stored_partial_sums(dtype: DType, length: usize) -> Check {
    check_product(dtype, |device, left, right| {
        (0..INNER_LENGTH).step_by(length).fold(Array2::zeros((24, 24)), |sum, start| {
            let part = left
                .slice_axis(Axis(1), (start..start + length).into())
                .dot(&right.slice_axis(Axis(0), (start..start + length).into()));
            to_matrix(&device.store(sum + to_matrix(&device.store(part))))
        })
    })
}

fn summarize(check: &Check) -> (usize, Arithmetic) {
    (check.deviation.wrong_count, check.arithmetic)
}

#[test]
fn a_float32_accumulator_is_strict() {
    for dtype in [DType::Float32, DType::Float16, DType::BFloat16] {
        assert_eq!(
            summarize(&check_product(dtype, |_, left, right| left.dot(&right))),
            (0, Arithmetic::Strict)
        );
    }
}

#[test]
fn tf32_operands_are_reported_and_are_no_mismatch() {
    for increment in [0, 1 << 12] {
        let convert = |x: f32| f32::from_bits((x.to_bits() + increment) & !0x1fff);
        let check = check_product(DType::Float32, |_, left, right| {
            left.mapv(convert).dot(&right.mapv(convert))
        });
        assert_eq!(summarize(&check), (0, Arithmetic::Tf32));
    }
}

#[test]
fn a_product_that_is_split_along_its_inner_axis_passes() {
    assert_eq!(
        summarize(&check_stored_partial_sums(DType::BFloat16, 128)),
        (0, Arithmetic::Reduced)
    );
}

#[test]
fn a_product_that_accumulates_in_a_narrow_dtype_is_a_mismatch() {
    for dtype in [DType::Float16, DType::BFloat16] {
        assert_eq!(check_stored_partial_sums(dtype, 1).narrow_accumulator, Some(dtype));
    }
}

#[test]
fn a_long_sum_that_accumulates_in_bfloat16_is_a_mismatch() {
    let mut device = Device::new(DType::BFloat16, 2);
    let x = device.create_tensor(&[256, 16]);
    let sums = x.fold_axis(Axis(0), 0.0, |sum, term| device.round(sum + term));
    let check =
        check_output("Torch.sum", vec![device.wrap(&x), Value::Number(0.0)], device.wrap(&sums));
    assert_eq!(check.unwrap().narrow_accumulator, Some(DType::BFloat16));
}

#[test]
fn a_sequential_float32_sum_of_equal_terms_passes() {
    let x = Tensor::from_elem(vec![50_000], 0.1);
    let sum = ndarray::arr0(x.fold(0.0, |sum, term| sum + term)).into_dyn();
    let check =
        check_output("Torch.sum", vec![wrap_as(DType::Float32, &x)], wrap_as(DType::Float32, &sum));
    assert_eq!(summarize(&check.unwrap()), (0, Arithmetic::Strict));
}

#[test]
fn a_float32_product_is_not_excused_as_tf32_if_it_is_scaled_or_rounded() {
    let scaled = check_product(DType::Float32, |_, left, right| left.dot(&right) * 1.003);
    let narrow = Device::new(DType::BFloat16, 0);
    let rounded =
        check_product(DType::Float32, |_, left, right| left.dot(&right).mapv(|x| narrow.round(x)));
    assert!(scaled.deviation.wrong_count > 400);
    assert!(
        rounded.deviation.wrong_count > 200 && rounded.deviation.fits_precision(DType::BFloat16)
    );
}

#[test]
fn autocast_rounds_the_operands_of_a_product() {
    let (mut wide, narrow) = (Device::new(DType::Float32, 3), Device::new(DType::BFloat16, 0));
    let operands = [[8, 64], [64, 8]].map(|shape| wide.create_tensor(&shape));
    let [left, right] = operands.clone().map(|x| to_matrix(&narrow.store(x)));
    let check = check_output(
        "Torch.mm",
        operands.map(|x| wide.wrap(&x)).into(),
        narrow.wrap(&narrow.store(left.dot(&right))),
    );
    assert_eq!(summarize(&check.unwrap()), (0, Arithmetic::Strict));
}

#[test]
fn an_approximate_exponential_passes_and_one_rounded_through_float16_does_not() {
    let x = Tensor::from_shape_fn(vec![64], |index| index[0] as f32 / -93.0);
    let check = |exp: fn(f32) -> f32| {
        let [x, y] = [x.clone(), x.mapv(exp)].map(|tensor| wrap_as(DType::Float32, &tensor));
        check_output("Exp", vec![x], y).unwrap()
    };
    let taylor = check(|x| (1..=5u8).rev().fold(1.0, |sum, k| 1.0 + sum * x / f32::from(k)));
    assert_eq!(summarize(&taylor), (0, Arithmetic::Reduced));
    assert!(check(|x| half::f16::from_f32(x.exp()).into()).deviation.wrong_count > 32);
}

#[test]
fn an_overflow_is_a_mismatch_only_if_the_result_is_in_range() {
    let count_wrong = |input: f32, output: f32| {
        let [x, y] = [[0.0, input], [1.0, output]]
            .map(|x| wrap_as(DType::Float16, &ndarray::arr1(&x).into_dyn()));
        check_output("Exp", vec![x], y).unwrap().deviation.wrong_count
    };
    assert_eq!(count_wrong(12.0, f32::INFINITY), 0);
    assert_eq!(count_wrong(12.0, 65504.0), 0);
    assert_eq!(count_wrong(10.0, f32::INFINITY), 1);
    assert_eq!(count_wrong(10.0, f32::NAN), 1);
}
