//! Builds recorded calls from tensors in memory, and checks them.

use dump_core::DType;
use dump_ops::replay::{Array, Check, Plan, RecordedCall, Unsupported, Value, check_result};
use dump_ops::{CallingConvention, Operator};
use half::{bf16, f16};
use ndarray::{ArrayD, Dimension};

pub type Tensor = ArrayD<f32>;

/// A seeded source of tensors in one dtype.
pub struct Device {
    pub dtype: DType,
    pub random: fastrand::Rng,
}

impl Device {
    pub fn new(dtype: DType, seed: u64) -> Self {
        Self { dtype, random: fastrand::Rng::with_seed(seed) }
    }

    pub fn round(&self, value: f32) -> f32 {
        match self.dtype {
            DType::BFloat16 => bf16::from_f32(value).into(),
            DType::Float16 => f16::from_f32(value).into(),
            _ => value,
        }
    }

    pub fn store<D: Dimension>(&self, tensor: ndarray::Array<f32, D>) -> Tensor {
        tensor.mapv(|value| self.round(value)).into_dyn()
    }

    /// Returns values that are about normally distributed, with variance 1.
    pub fn create_tensor(&mut self, shape: &[usize]) -> Tensor {
        let draw = || (0..3).map(|_| 2.0 * self.random.f32() - 1.0).sum();
        let tensor = Tensor::from_shape_simple_fn(shape, draw);
        self.store(tensor)
    }

    pub fn wrap(&self, tensor: &Tensor) -> Value {
        wrap_as(self.dtype, tensor)
    }
}

pub fn wrap_as(dtype: DType, tensor: &Tensor) -> Value {
    let values = tensor.iter().map(|&value| value.into()).collect();
    Value::Tensor(Array::from_values(0, dtype, tensor.shape().to_vec(), values))
}

pub fn wrap_numbers(numbers: &[usize]) -> Value {
    Value::List(numbers.iter().map(|&number| Value::Number(number as f64)).collect())
}

/// `name` is `Namespace.function` for an API, and a type for a kernel.
pub fn record_call(name: &str, positional: Vec<Value>) -> RecordedCall {
    let (namespace, op_type) = match name.split_once('.') {
        Some((namespace, op_type)) => (Some(namespace.to_owned()), op_type),
        None => (None, name),
    };
    RecordedCall { op_type: op_type.to_owned(), namespace, positional, ..RecordedCall::default() }
}

pub fn look_up_operator(call: &RecordedCall) -> Operator {
    let convention = match call.namespace.as_deref() {
        None => CallingConvention::Kernel,
        Some("Distributed") => CallingConvention::DistributedApi,
        Some(_) => CallingConvention::Api,
    };
    Operator::new(&call.op_type, convention)
}

/// Returns the check of the result with the most wrong elements.
pub fn check_plan(plan: &Plan, is_full: bool) -> Check {
    let checks =
        plan.expectations.iter().map(|result| check_result(plan, result, is_full).unwrap());
    checks.max_by_key(|check| (check.deviation.wrong_count, check.deviation.decided_count)).unwrap()
}

pub fn check_call(call: &RecordedCall) -> Result<Check, Unsupported> {
    Ok(check_plan(&Plan::new(look_up_operator(call), call)?, false))
}

/// Checks the API or kernel `name`, whose one output is `output`.
pub fn check_output(
    name: &str,
    positional: Vec<Value>,
    output: Value,
) -> Result<Check, Unsupported> {
    check_call(&RecordedCall { outputs: vec![output], ..record_call(name, positional) })
}

pub fn list_wrong_indices(check: &Check) -> Vec<usize> {
    check.deviation.wrong_elements.iter().map(|element| element.index).collect()
}
