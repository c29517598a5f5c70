//! The detection limits of docs/verify.md: a fault of that size in one element is found, and a
//! correct result is accepted.

use crate::device::{Device, Tensor, check_call, list_wrong_indices};
use crate::workloads::{self, Workload};
use dump_core::DType;
use dump_ops::replay::{RecordedCall, Value};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// The smallest fault that is found, as a share of the result's largest magnitude.
#[derive(Clone, Copy, Debug)]
enum Limit {
    /// Any change of the stored value.
    OneUlp,
    /// For float32, and in epsilons for a 16-bit dtype.
    Share(f32, f32),
}

const ELEMENTWISE: Limit = Limit::Share(2e-4, 6.0);
const SUM: Limit = Limit::Share(1e-5, 6.0);
const PRODUCT: Limit = Limit::Share(1e-3, 4.0);
const NORMALIZATION: Limit = Limit::Share(2e-3, 24.0);
const ATTENTION: Limit = Limit::Share(5e-3, 24.0);

type Kind = (&'static str, fn(&mut Device) -> Workload, Limit);

const KINDS: &[Kind] = &[
    ("multiplication", workloads::multiply_broadcast, ELEMENTWISE),
    ("activation", workloads::activate, ELEMENTWISE),
    ("cast", workloads::cast, ELEMENTWISE),
    ("reduction", workloads::sum_rows, SUM),
    ("linear", workloads::apply_small_linear, PRODUCT),
    ("screened linear", workloads::apply_screened_linear, PRODUCT),
    ("convolution", workloads::convolve, PRODUCT),
    ("pooling", workloads::pool, SUM),
    ("softmax", workloads::softmax, NORMALIZATION),
    ("loss", workloads::cross_entropy, NORMALIZATION),
    ("layer norm", workloads::layer_norm, NORMALIZATION),
    ("rms norm", workloads::rms_norm, NORMALIZATION),
    ("batch norm", workloads::batch_norm, NORMALIZATION),
    ("attention", workloads::attend, ATTENTION),
    ("gather", workloads::gather, Limit::OneUlp),
    ("scatter", workloads::scatter, SUM),
    ("shape", workloads::permute, Limit::OneUlp),
    ("optimizer", workloads::apply_momentum, ELEMENTWISE),
    ("collective", workloads::all_reduce, SUM),
];

/// Returns the indices at which the check rejects `result`.
fn find_wrong_indices(device: &Device, call: &RecordedCall, result: &Tensor) -> Vec<usize> {
    let mut call = call.clone();
    match device.wrap(result) {
        Value::Tensor(weight) if !call.updated_inputs.is_empty() => {
            call.updated_inputs.push((0, weight))
        }
        output => call.outputs.push(output),
    }
    let check = check_call(&call).unwrap();
    assert!(check.deviation.decided_count > 0);
    list_wrong_indices(&check)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(16), max_shrink_iters: 0, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_fault_of_the_documented_size_is_found_in_each_kind_of_operator(seed: u64) {
        for dtype in [DType::Float32, DType::Float16, DType::BFloat16] {
            for &(name, create_workload, limit) in KINDS {
                let mut device = Device::new(dtype, seed);
                let (call, result) = create_workload(&mut device);
                let mut result = device.store(result.as_standard_layout().into_owned());
                prop_assert_eq!(find_wrong_indices(&device, &call, &result), [0; 0], "{} {}", name, dtype);

                let magnitude = result.fold(0.0, |max, x| x.abs().max(max));
                let (index, epsilon) = (device.random.usize(..result.len()), dtype.get_float_limits().unwrap().epsilon as f32);
                let element = &mut result.as_slice_mut().unwrap()[index];
                let fault = match limit {
                    Limit::OneUlp => epsilon * element.abs().max(1e-4),
                    Limit::Share(share, _) if dtype == DType::Float32 => share * magnitude,
                    Limit::Share(_, epsilons) => epsilons * epsilon * magnitude,
                };
                let signed_fault = if device.random.bool() { fault } else { -fault };
                *element = device.round(*element + signed_fault);
                prop_assert_eq!(find_wrong_indices(&device, &call, &result), [index], "{} {}", name, dtype);
            }
        }
    }
}
