//! Tensors of many blocks are read in bounded parts, and give the same results.

use crate::device::{
    Device, Tensor, check_output, check_plan, list_wrong_indices, look_up_operator, record_call,
    wrap_numbers,
};
use crate::workloads::to_matrix;
use dump_core::DType;
use dump_ops::replay::{Array, Bounded, Plan, RecordedCall, Value};
use ndarray::Axis;
use std::cell::Cell;
use std::rc::Rc;

#[test]
fn a_fault_is_located_through_any_rearrangement() {
    let mut device = Device::new(DType::Float32, 0);
    let x = device.create_tensor(&[7, 110, 130]);
    let reshape = |shape: &[usize]| x.to_shape(shape).unwrap().into_owned();
    let pair = Value::List(vec![device.wrap(&x); 2]);
    let cases: [(&str, Vec<Value>, Tensor); 6] = [
        ("Tensor.reshape", vec![device.wrap(&x)], reshape(&[143, 700])),
        ("Tensor.reshape", vec![device.wrap(&x)], reshape(&[100_100])),
        ("Tensor.reshape", vec![device.wrap(&x)], reshape(&[2, 1, 35, 11, 130])),
        (
            "Tensor.permute",
            vec![device.wrap(&x), wrap_numbers(&[2, 0, 1])],
            x.clone().permuted_axes(vec![2, 0, 1]),
        ),
        ("Torch.cat", vec![pair, Value::Number(1.0)], ndarray::concatenate![Axis(1), x, x]),
        (
            "Torch.sum",
            vec![device.wrap(&x), wrap_numbers(&[0, 2])],
            x.sum_axis(Axis(2)).sum_axis(Axis(0)),
        ),
    ];
    for (name, arguments, y) in cases {
        let mut y = y.as_standard_layout().into_owned();
        let index = y.len() * 5 / 7;
        y.as_slice_mut().unwrap()[index] += 1.0;
        assert_eq!(
            list_wrong_indices(&check_output(name, arguments, device.wrap(&y)).unwrap()),
            [index],
            "{name}"
        );
    }
}

#[test]
fn no_read_exceeds_a_block() {
    let (largest_count, total_count) = (Rc::new(Cell::new(0)), Rc::new(Cell::new(0)));
    let create_constant = |value: f64| {
        let (largest_count, total_count) = (largest_count.clone(), total_count.clone());
        Value::Tensor(Array::from_tensor(0, DType::Float32, vec![2, 1 << 17], move |region| {
            let count = region.iter().map(|range| range.len()).product();
            largest_count.update(|largest: usize| largest.max(count));
            total_count.update(|total| total + count);
            Ok(vec![Bounded { value, bound: 0.0 }; count])
        }))
    };
    let check = check_output(
        "Torch.softmax",
        vec![create_constant(3.0), Value::Number(1.0)],
        create_constant(0.5f64.powi(17)),
    );
    let deviation = check.unwrap().deviation;
    assert_eq!((deviation.decided_count, deviation.wrong_count), (1 << 18, 0));
    // The input is read for the maximum, the sum and the quotient.
    assert!(total_count.get() <= 4 << 18);
    assert!((1..=1 << 15).contains(&largest_count.get()));
}

#[test]
fn screening_a_batch_finds_what_a_full_replay_finds() {
    let mut device = Device::new(DType::BFloat16, 0);
    let (left, right) = (device.create_tensor(&[2, 96, 80]), device.create_tensor(&[2, 80, 300]));
    let multiply = |index| {
        to_matrix(&left.index_axis(Axis(0), index).to_owned())
            .dot(&to_matrix(&right.index_axis(Axis(0), index).to_owned()))
    };
    let mut product = device.store(ndarray::stack![Axis(0), multiply(0), multiply(1)]);
    let check = |product: &Tensor, is_full| {
        let call = RecordedCall {
            outputs: vec![device.wrap(product)],
            ..record_call("Torch.bmm", vec![device.wrap(&left), device.wrap(&right)])
        };
        check_plan(&Plan::new(look_up_operator(&call), &call).unwrap(), is_full)
    };
    let healthy = check(&product, false);
    assert_eq!(
        (healthy.is_partial, healthy.deviation.decided_count, healthy.deviation.wrong_count),
        (true, 2 * 8 * 300, 0)
    );
    product[[1, 77, 290]] += 4.0;
    product[[1, 77, 291]] -= 4.0;
    let first = (96 + 77) * 300 + 290;
    assert_eq!(
        [false, true].map(|is_full| list_wrong_indices(&check(&product, is_full))),
        [[first, first + 1]; 2]
    );
}

#[test]
fn a_transpose_of_several_tiles_reports_the_indices_of_its_result() {
    let mut device = Device::new(DType::Float32, 0);
    let x = device.create_tensor(&[700, 300]);
    let mut y = x.t().to_owned();
    y[[1, 600]] += 1.0;
    y[[299, 2]] += 1.0;
    let arguments = vec![device.wrap(&x), wrap_numbers(&[1, 0])];
    let check = check_output("Transpose", arguments, device.wrap(&y)).unwrap();
    assert_eq!(list_wrong_indices(&check), [700 + 600, 299 * 700 + 2]);
    assert_eq!(check.deviation.decided_count, 700 * 300);
}
