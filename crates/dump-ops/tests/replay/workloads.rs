//! One random call of each kind of operator, with its result in float32 arithmetic.

use crate::device::{Device, Tensor, record_call, wrap_as, wrap_numbers};
use dump_core::DType;
use dump_ops::replay::{RecordedCall, Value};
use ndarray::{Array2, Array4, Axis, Ix2};

/// A call without its result, and that result.
pub type Workload = (RecordedCall, Tensor);

fn create_matrix(device: &mut Device) -> Tensor {
    let shape = [device.random.usize(2..12), device.random.usize(16..64)];
    device.create_tensor(&shape)
}

pub fn to_matrix(tensor: &Tensor) -> Array2<f32> {
    tensor.clone().into_dimensionality::<Ix2>().unwrap()
}

fn compute_mean(x: &Tensor, axis: usize) -> Tensor {
    x.mean_axis(Axis(axis)).unwrap().insert_axis(Axis(axis))
}

fn compute_softmax(x: &Tensor) -> Tensor {
    let exponentials = x.exp();
    &exponentials / &exponentials.sum_axis(Axis(1)).insert_axis(Axis(1))
}

fn standardize(x: &Tensor, axis: usize) -> Tensor {
    let centered = x - &compute_mean(x, axis);
    &centered / &(compute_mean(&centered.pow2(), axis) + 1e-5).sqrt()
}

fn create_indices(device: &mut Device, count: usize, limit: usize) -> (Vec<usize>, Value) {
    let indices: Vec<usize> = (0..count).map(|_| device.random.usize(..limit)).collect();
    let tensor = ndarray::Array::from_iter(indices.iter().map(|&index| index as f32)).into_dyn();
    (indices, wrap_as(DType::Int64, &tensor))
}

pub fn multiply_broadcast(device: &mut Device) -> Workload {
    let x = create_matrix(device);
    let y = device.create_tensor(&[x.shape()[0], 1]);
    (record_call("Tensor.__mul__", vec![device.wrap(&x), device.wrap(&y)]), &x * &y)
}

pub fn activate(device: &mut Device) -> Workload {
    let x = create_matrix(device);
    (record_call("SiLU", vec![device.wrap(&x)]), x.mapv(|x| x / (1.0 + (-x).exp())))
}

pub fn cast(device: &mut Device) -> Workload {
    let x = create_matrix(device) * 1.001;
    (record_call("Tensor.to", vec![wrap_as(DType::Float32, &x)]), x)
}

pub fn sum_rows(device: &mut Device) -> Workload {
    let x = create_matrix(device);
    (record_call("Torch.sum", vec![device.wrap(&x), Value::Number(0.0)]), x.sum_axis(Axis(0)))
}

fn apply_linear(device: &mut Device, [rows, inner, columns]: [usize; 3]) -> Workload {
    let [x, weight] = [rows, columns].map(|count| device.create_tensor(&[count, inner]));
    let bias = device.create_tensor(&[columns]);
    let y = to_matrix(&x).dot(&to_matrix(&weight).t()).into_dyn() + &bias;
    (record_call("Functional.linear", [x, weight, bias].map(|x| device.wrap(&x)).into()), y)
}

pub fn apply_small_linear(device: &mut Device) -> Workload {
    let shape = [4..12, 16..64, 8..24].map(|range| device.random.usize(range));
    apply_linear(device, shape)
}

pub fn apply_screened_linear(device: &mut Device) -> Workload {
    apply_linear(device, [160, 96, 144])
}

pub fn convolve(device: &mut Device) -> Workload {
    let (x, weight) = (device.create_tensor(&[2, 3, 7, 7]), device.create_tensor(&[4, 3, 3, 3]));
    let y = Array4::from_shape_fn((2, 4, 4, 4), |(image, filter, row, column)| {
        let terms = ndarray::indices((3, 3, 3)).into_iter().filter_map(|(channel, i, j)| {
            let index =
                [image, channel, (2 * row + i).checked_sub(1)?, (2 * column + j).checked_sub(1)?];
            Some(x.get(index)? * weight[[filter, channel, i, j]])
        });
        terms.sum::<f32>()
    });
    let arguments = vec![
        device.wrap(&x),
        device.wrap(&weight),
        Value::None,
        Value::Number(2.0),
        wrap_numbers(&[1, 1]),
    ];
    (record_call("Functional.conv2d", arguments), y.into_dyn())
}

pub fn pool(device: &mut Device) -> Workload {
    let x = device.create_tensor(&[2, 3, 6, 6]);
    let y = Array4::from_shape_fn((2, 3, 3, 3), |(image, channel, row, column)| {
        (0..4).map(|i| x[[image, channel, 2 * row + i / 2, 2 * column + i % 2]]).sum::<f32>() / 4.0
    });
    (record_call("Functional.avg_pool2d", vec![device.wrap(&x), Value::Number(2.0)]), y.into_dyn())
}

pub fn softmax(device: &mut Device) -> Workload {
    let x = create_matrix(device);
    (record_call("Softmax", vec![device.wrap(&x), wrap_numbers(&[1])]), compute_softmax(&x))
}

pub fn cross_entropy(device: &mut Device) -> Workload {
    let x = create_matrix(device);
    let (classes, target) = create_indices(device, x.shape()[0], x.shape()[1]);
    let probabilities = compute_softmax(&x);
    let total: f32 =
        classes.iter().enumerate().map(|(row, &class)| -probabilities[[row, class]].ln()).sum();
    let loss = ndarray::arr0(total / classes.len() as f32).into_dyn();
    (record_call("Functional.cross_entropy", vec![device.wrap(&x), target]), loss)
}

pub fn layer_norm(device: &mut Device) -> Workload {
    let x = create_matrix(device);
    let weight = device.create_tensor(&x.shape()[1..]);
    let arguments = vec![device.wrap(&x), wrap_numbers(weight.shape()), device.wrap(&weight)];
    (record_call("Functional.layer_norm", arguments), standardize(&x, 1) * &weight)
}

pub fn rms_norm(device: &mut Device) -> Workload {
    let x = create_matrix(device);
    let weight = device.create_tensor(&x.shape()[1..]);
    let y = &x / &(compute_mean(&x.pow2(), 1) + 1e-6).sqrt() * &weight;
    (record_call("NPU.npu_rms_norm", vec![device.wrap(&x), device.wrap(&weight)]), y)
}

pub fn batch_norm(device: &mut Device) -> Workload {
    let x = device.create_tensor(&[32, 5]);
    let mut call = record_call("Functional.batch_norm", vec![device.wrap(&x)]);
    call.named.push(("training".to_owned(), Value::Number(1.0)));
    (call, standardize(&x, 0))
}

/// Rounds the probabilities before the second product, as a fused kernel does.
pub fn attend(device: &mut Device) -> Workload {
    let [query, key, value] = [(); 3].map(|()| device.create_tensor(&[12, 16]));
    let mut scores = to_matrix(&query).dot(&to_matrix(&key).t()) / 4.0;
    for row in 0..12 {
        scores.row_mut(row).slice_axis_mut(Axis(0), (row + 1..).into()).fill(f32::NEG_INFINITY);
    }
    let probabilities = device.store(compute_softmax(&scores.into_dyn()));
    let y = to_matrix(&probabilities).dot(&to_matrix(&value)).into_dyn();
    let mut call = record_call(
        "Functional.scaled_dot_product_attention",
        [query, key, value].map(|x| device.wrap(&x)).into(),
    );
    call.named.push(("is_causal".to_owned(), Value::Number(1.0)));
    (call, y)
}

pub fn gather(device: &mut Device) -> Workload {
    let table = create_matrix(device);
    let (rows, indices) = create_indices(device, 9, table.shape()[0]);
    (
        record_call("Functional.embedding", vec![indices, device.wrap(&table)]),
        table.select(Axis(0), &rows),
    )
}

/// Rounds after each addition, as atomic additions do.
pub fn scatter(device: &mut Device) -> Workload {
    let x = create_matrix(device);
    let (rows, indices) = create_indices(device, x.shape()[0], 8);
    let mut y = Array2::zeros((8, x.shape()[1]));
    for (&row, terms) in rows.iter().zip(x.rows()) {
        y.row_mut(row).zip_mut_with(&terms, |sum, term| *sum = device.round(*sum + term));
    }
    (
        record_call("UnsortedSegmentSum", vec![device.wrap(&x), indices, Value::Number(8.0)]),
        y.into_dyn(),
    )
}

pub fn permute(device: &mut Device) -> Workload {
    let x = device.create_tensor(&[3, 4, 5]);
    (
        record_call("Transpose", vec![device.wrap(&x), wrap_numbers(&[2, 0, 1])]),
        x.permuted_axes(vec![2, 0, 1]),
    )
}

/// The result is the weight, which the kernel writes in place.
pub fn apply_momentum(device: &mut Device) -> Workload {
    let [weight, velocity, gradient] = [(); 3].map(|()| device.create_tensor(&[40]));
    let arguments = vec![
        device.wrap(&weight),
        device.wrap(&velocity),
        Value::Number(0.125),
        device.wrap(&gradient),
        Value::Number(0.875),
    ];
    let velocity = device.store(velocity * 0.875 + gradient);
    let mut call = record_call("ApplyMomentum", arguments);
    call.named.push(("use_nesterov".to_owned(), Value::Number(0.0)));
    if let Value::Tensor(updated) = device.wrap(&velocity) {
        call.updated_inputs.push((1, updated));
    }
    (call, weight - velocity * 0.125)
}

/// Rounds after each hop of a ring.
pub fn all_reduce(device: &mut Device) -> Workload {
    let inputs = [(); 4].map(|()| device.create_tensor(&[6, 8]));
    let mut call = record_call("Distributed.all_reduce", vec![device.wrap(&inputs[0])]);
    call.group.members = (0..).zip(&inputs).map(|(rank, x)| (rank, vec![device.wrap(x)])).collect();
    (call, inputs.into_iter().rev().reduce(|sum, x| device.store(sum + x)).unwrap())
}
