//! Determines why an operator computed a NaN or an Inf from its inputs.
//!
//! The rules depend only on the operator's [`Function`] and [`Domain`] in the registry.

use super::evidence::{Evidence, Operand};
use crate::diagnosis::findings::{ArithmeticError, MaskEffect, NonFiniteCause, Overflow};
use dump_ops::{Domain, Function, InputRole};

/// An input explains an overflow from this fraction of its limit. The margin covers the rounding
/// of a bfloat16 input, which is up to 2^-8, and that of a reported statistic.
const MIN_LIMIT_FRACTION: f64 = 0.99;
/// The number of squares that a normalization is assumed to sum: the order of a hidden size.
const VARIANCE_TERM_COUNT: f64 = 1e4;
/// Inputs up to this magnitude are not reported as overflowing a variance. By
/// [`VARIANCE_TERM_COUNT`] alone, a float16 input of 2.6 would be.
const MAX_SAFE_NORMALIZATION_INPUT: f64 = 100.0;
/// A NaN is an overflow if the inputs reach `sqrt(limit)` divided by this: from there, a sum of 16
/// products can exceed the limit, and partial sums of +Inf and -Inf give NaN.
const NAN_OVERFLOW_MARGIN: f64 = 4.0;
/// An Inf is an overflow if the inputs reach the limit to this power, which is 3 in float16 and
/// 7132 in float32. An Inf from finite inputs has few other causes, so the bound is low.
const INF_OVERFLOW_EXPONENT: f64 = 0.1;

/// Returns the cause from the first rule that applies, in order of specificity.
pub fn classify_cause(evidence: &Evidence<'_>) -> NonFiniteCause {
    if let Some(value) = evidence.invalid_probability {
        NonFiniteCause::InvalidProbability { value, mask_name: evidence.mask_name.clone() }
    } else if let Some(record) = evidence.overflow_record {
        NonFiniteCause::Overflow(Overflow::DeviceRecord { record: record.to_owned() })
    } else if let Some(mask_name) = &evidence.mask_name
        && let Some(effect) = classify_mask_effect(evidence)
    {
        NonFiniteCause::Mask { effect, mask_name: mask_name.clone() }
    } else if let Some(error) = find_arithmetic_error(evidence) {
        NonFiniteCause::Arithmetic(error)
    } else if let Some(overflow) = find_input_above_limit(evidence) {
        NonFiniteCause::Overflow(overflow)
    } else if is_nan_update(evidence) {
        NonFiniteCause::Arithmetic(ArithmeticError::NanUpdate)
    } else if let Some(overflow) = find_general_overflow(evidence) {
        NonFiniteCause::Overflow(overflow)
    } else if evidence.get_input_non_finite().has_inf() {
        NonFiniteCause::UnexplainedByInf
    } else if evidence.get_input_magnitude().is_some() {
        NonFiniteCause::Unexplained
    } else {
        NonFiniteCause::UndumpedInputs
    }
}

fn classify_mask_effect(evidence: &Evidence<'_>) -> Option<MaskEffect> {
    use Function::{Addition, MatMul, Multiplication, Subtraction, Sum, VariadicSum};
    let result = evidence.result;
    if !result.nan {
        // A mask has one sign, so it does not explain infinities of both.
        let has_both_signs = result.pos_inf && result.neg_inf;
        return if has_both_signs { None } else { Some(MaskEffect::InfiniteLoss) };
    }
    Some(match evidence.operator.function() {
        _ if evidence.operator.is_gradient() => MaskEffect::Nan,
        function if function.has_softmax() => MaskEffect::FullyMaskedRow,
        Multiplication | MatMul => MaskEffect::ZeroTimesInf,
        Addition | Subtraction | VariadicSum | Sum => MaskEffect::InfMinusInf,
        _ => MaskEffect::Nan,
    })
}

fn find_arithmetic_error(evidence: &Evidence<'_>) -> Option<ArithmeticError> {
    if evidence.has_empty_input {
        return Some(ArithmeticError::EmptyInput);
    }
    if let Domain::Interval { min, max } = evidence.operator.domain() {
        return check_interval(evidence.get_operand(0), min, max);
    }
    if evidence.operator.is_gradient() {
        return check_gradient(evidence);
    }
    match evidence.operator.function() {
        Function::Division | Function::IntegerDivision => check_division(evidence),
        Function::Rsqrt if evidence.result.nan => check_root(evidence),
        Function::Reciprocal | Function::Rsqrt => check_reciprocal(evidence),
        Function::Log => check_logarithm(evidence),
        Function::Sqrt => check_root(evidence),
        Function::Power => check_root(evidence).or_else(|| check_negative_power(evidence)),
        Function::Normalization => check_normalization(evidence),
        // `addcdiv`. Its NaN is explained as that of any update.
        Function::AdaptiveUpdate if !evidence.result.nan => check_division(evidence),
        _ => None,
    }
}

fn check_interval(operand: Operand, min: f64, max: f64) -> Option<ArithmeticError> {
    let value = match (operand.min, operand.max) {
        (Some(value), _) if value <= min => value,
        (_, Some(value)) if value >= max => value,
        _ => return None,
    };
    Some(ArithmeticError::OutsideInterval { min, max, value })
}

fn check_gradient(evidence: &Evidence<'_>) -> Option<ArithmeticError> {
    use Function::{Log, Norm, Power, Rsqrt, Sqrt, Variance};
    let exponent = evidence.get_operand(1).min;
    match evidence.operator.function() {
        Log => check_reciprocal(evidence),
        // These have a finite gradient, or the gradient 0/0, so an Inf is an overflow.
        Power if exponent.is_some_and(|exponent| exponent >= 1.0) => None,
        Norm | Variance if !evidence.result.nan => None,
        Sqrt | Rsqrt | Norm | Variance | Power if evidence.get_operand(0).may_be_zero() => {
            Some(ArithmeticError::RootGradientAtZero)
        }
        _ => None,
    }
}

fn check_division(evidence: &Evidence<'_>) -> Option<ArithmeticError> {
    let divisor = evidence.get_input(evidence.operator.find_input_slot(InputRole::Divisor)?);
    if divisor.may_be_zero() {
        if evidence.result.nan {
            return Some(ArithmeticError::ZeroDividedByZero);
        }
        return Some(ArithmeticError::DivisionByZero);
    }
    let magnitude = divisor.min?.abs().min(divisor.max?.abs());
    // Only a divisor below 1 makes the quotient larger than the dividend.
    if evidence.result.has_inf() && magnitude < 1.0 {
        return Some(ArithmeticError::SmallDivisor { magnitude });
    }
    None
}

fn check_reciprocal(evidence: &Evidence<'_>) -> Option<ArithmeticError> {
    if evidence.get_operand(0).may_be_zero() { Some(ArithmeticError::DivisionByZero) } else { None }
}

fn check_logarithm(evidence: &Evidence<'_>) -> Option<ArithmeticError> {
    if evidence.result.nan {
        Some(ArithmeticError::LogOfNegative { value: evidence.get_operand(0).get_negative_min()? })
    } else if evidence.result.neg_inf {
        Some(ArithmeticError::LogOfZero)
    } else {
        None
    }
}

fn check_root(evidence: &Evidence<'_>) -> Option<ArithmeticError> {
    if !evidence.result.nan {
        return None;
    }
    Some(ArithmeticError::RootOfNegative { value: evidence.get_operand(0).get_negative_min()? })
}

fn check_negative_power(evidence: &Evidence<'_>) -> Option<ArithmeticError> {
    let (base, exponent) = (evidence.get_operand(0), evidence.get_operand(1));
    if !base.may_be_zero() || exponent.get_negative_min().is_none() {
        None
    } else if evidence.is_backward {
        // The gradient of `x^p` has the factor `x^(p - 1)`.
        Some(ArithmeticError::PowerGradientAtZero)
    } else {
        Some(ArithmeticError::ZeroToNegativePower)
    }
}

fn check_normalization(evidence: &Evidence<'_>) -> Option<ArithmeticError> {
    let magnitude = evidence.get_operand(0).magnitude?;
    let (dtype, limit) = evidence.get_dtype_limit()?;
    let sum_of_squares = magnitude * magnitude * VARIANCE_TERM_COUNT;
    if sum_of_squares > limit && magnitude > MAX_SAFE_NORMALIZATION_INPUT {
        Some(ArithmeticError::LargeVariance { dtype, magnitude })
    } else {
        Some(ArithmeticError::ZeroVariance { dtype })
    }
}

/// Checks the operators for which the largest input with a finite result is known.
fn find_input_above_limit(evidence: &Evidence<'_>) -> Option<Overflow> {
    let (dtype, dtype_limit) = evidence.get_dtype_limit()?;
    let input = evidence.get_operand(0);
    let (value, limit) = match evidence.operator.function() {
        Function::Cast => (input.magnitude?, dtype_limit),
        Function::Exp | Function::Softplus if !evidence.operator.is_gradient() => match input.max {
            Some(max) if max > 0.0 => (max, dtype_limit.ln()),
            // The hyperbolic functions overflow for negative inputs too.
            _ => (input.magnitude?, dtype_limit.ln()),
        },
        _ => return None,
    };
    if value >= limit * MIN_LIMIT_FRACTION {
        return Some(Overflow::InputAboveLimit { dtype, value, limit });
    }
    None
}

/// Whether an optimizer computed a NaN although the square of its gradient is finite.
fn is_nan_update(evidence: &Evidence<'_>) -> bool {
    if !evidence.is_optimizer || !evidence.result.nan {
        return false;
    }
    match (evidence.get_input_magnitude(), evidence.get_dtype_limit()) {
        (Some(magnitude), Some((_, limit))) => magnitude * magnitude < limit,
        _ => true,
    }
}

fn find_general_overflow(evidence: &Evidence<'_>) -> Option<Overflow> {
    // In a sum, the -Inf of a mask cannot become a +Inf.
    let inputs = evidence.get_input_non_finite();
    let is_sum = matches!(evidence.operator.function(), Function::Addition | Function::VariadicSum);
    let is_beside_mask = is_sum && evidence.result.pos_inf && !evidence.result.nan;
    if inputs.pos_inf || (inputs.neg_inf && !is_beside_mask) {
        return None;
    }
    let (dtype, limit) = evidence.get_dtype_limit()?;
    let min_magnitude = if evidence.result.nan {
        limit.sqrt() / NAN_OVERFLOW_MARGIN
    } else {
        limit.powf(INF_OVERFLOW_EXPONENT)
    };
    match evidence.get_input_magnitude() {
        Some(magnitude) if magnitude >= min_magnitude => {
            Some(Overflow::LargeInputs { dtype, magnitude, limit })
        }
        None if !evidence.result.nan => Some(Overflow::UndumpedInputs { dtype }),
        _ => None,
    }
}
