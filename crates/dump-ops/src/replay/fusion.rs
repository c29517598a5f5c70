//! Replays the operators inside a fused kernel, whose tensors are not dumped.

use super::plan::{Plan, iter_long_axes, run_kernel};
use crate::array::arithmetic::round_again;
use crate::array::layout::{broadcast_to, reshape};
use crate::array::node::{Array, Evaluator, Interrupted};
use crate::array::precision::{Format, Precision};
use crate::function::Function;
use crate::operator::Operator;
use crate::reference::arguments::{Result, require};
use crate::reference::recorded_call::{RecordedCall, Unsupported, Value};
use dump_core::DType;

/// Collects what the inner operators of one call compute.
pub struct FusedReplay<'a> {
    call: &'a RecordedCall,
    inner_dtypes: Vec<DType>,
    /// Each dumped result, with its expected value.
    pairs: Vec<(Array, Array)>,
}

impl<'a> FusedReplay<'a> {
    pub fn new(call: &'a RecordedCall) -> Self {
        Self { call, inner_dtypes: Vec::new(), pairs: Vec::new() }
    }

    /// Returns the result of the operator `inner`, which has `dtype` and `shape`.
    pub fn compute_result(
        &mut self,
        mut inner: RecordedCall,
        dtype: DType,
        shape: Vec<usize>,
    ) -> Result<Array> {
        let operator = Operator::from_kernel_name(&inner.op_type);
        // Only the comparison with a dumped tensor converts a value to an integer or a boolean. The
        // sum of a counter needs no conversion.
        require(match dtype {
            DType::Bool => operator.function() != Function::Cast,
            DType::Int32 | DType::Int64 => operator.function() == Function::Addition,
            _ => dtype.is_float(),
        })?;
        let placeholder = create_placeholder(dtype, shape);
        inner.outputs = vec![Value::Tensor(placeholder.clone())];
        let (outputs, notes) = run_kernel(operator, &inner)?;
        let result = outputs.first().ok_or(Unsupported::UnknownVariant)?;
        require(!notes.has_assumption && iter_long_axes(result).eq(iter_long_axes(&placeholder)))?;
        self.inner_dtypes.push(dtype);
        Ok(reshape(result, placeholder.shape()))
    }

    /// Expects `value` in the input `slot` after the call, and returns what the dump has there. An
    /// operator that reads the latter is checked even if the old value of the input is unknown.
    pub fn assign(&mut self, slot: usize, value: &Array) -> Result<Array> {
        let updated = self.call.get_updated_input(slot)?;
        require(self.pairs.iter().all(|(other, _)| other.address() != updated.address()))?;
        self.pairs.push((updated.clone(), broadcast_to(value, updated.shape())));
        Ok(round_again(updated))
    }

    /// Plans the check of the assigned inputs, and of the outputs against `outputs`.
    pub fn finish(mut self, outputs: &[Value]) -> Result<Plan> {
        for pair in self.call.outputs.iter().zip(outputs) {
            if let (Value::Tensor(dumped), Value::Tensor(expected)) = pair {
                self.pairs.push((dumped.clone(), expected.clone()));
            }
        }
        Plan::from_pairs(self.call, &self.pairs, &self.inner_dtypes)
    }
}

/// Returns an output of which a reference kernel may read only the dtype and the shape.
fn create_placeholder(dtype: DType, shape: Vec<usize>) -> Array {
    Array::from_tensor(usize::MAX, dtype, shape, |_| Err(Interrupted))
}

/// Returns the exact result of the element-wise `operator` for one element of each operand, or
/// `None` if its reference kernel does not take `operands`.
pub fn evaluate_element(operator: Operator, operands: &[f64]) -> Option<f64> {
    // The canonical spelling has no further inputs, such as the factor of `AddExt`.
    let name = operator.name()?;
    let call = RecordedCall {
        op_type: name.to_owned(),
        positional: operands.iter().copied().map(Value::Number).collect(),
        outputs: vec![Value::Tensor(create_placeholder(DType::Float64, Vec::new()))],
        ..RecordedCall::default()
    };
    let (outputs, _) = run_kernel(Operator::from_kernel_name(name), &call).ok()?;
    let result = outputs.first().filter(|result| result.is_valid() && result.ndim() == 0)?;
    Some(Evaluator::new(Precision::strict(DType::Float64)).evaluate(result, &[]).ok()?[0].value)
}

/// Returns `value` as a floating-point `dtype` stores it. Any other dtype leaves it unchanged.
pub fn store_element(value: f64, dtype: DType) -> f64 {
    if !dtype.is_float() || !value.is_finite() {
        return value;
    }
    let format = Format::new(dtype);
    let magnitude = format.round(value.abs().min(2.0 * format.limits.max));
    if magnitude > format.limits.max { f64::INFINITY } else { magnitude }.copysign(value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table;

    #[test]
    fn every_monotonic_operator_can_be_evaluated() {
        for spec in table::iter_specs() {
            let operator = Operator::from_kernel_name(spec.name);
            if let Some(count) = operator.count_monotonic_operands() {
                let result = evaluate_element(operator, &vec![0.5; count]);
                assert!(result.is_some_and(f64::is_finite), "{}", spec.name);
            }
        }
    }

    #[test]
    fn non_finite_elements_follow_ieee_arithmetic() {
        let evaluate = |name, operands: &[f64]| {
            evaluate_element(Operator::from_kernel_name(name), operands).unwrap()
        };
        assert_eq!(evaluate("RealDiv", &[-1.0, 0.0]), f64::NEG_INFINITY);
        assert_eq!(evaluate("Exp", &[f64::NEG_INFINITY]), 0.0);
        assert_eq!(evaluate("Select", &[0.0, f64::NAN, 2.0]), 2.0);
        assert!(evaluate("Log", &[-1.0]).is_nan());
        assert!(evaluate("Minimum", &[1.0, f64::NAN]).is_nan());
    }

    #[test]
    fn storing_overflows_and_underflows() {
        let cases = [
            (65519.0, 65504.0),
            (65520.0, f64::INFINITY),
            (-1e300, f64::NEG_INFINITY),
            (2e-8, 0.0),
            (1.0004, 1.0),
        ];
        for (value, expected) in cases {
            assert_eq!(store_element(value, DType::Float16), expected);
        }
    }
}
