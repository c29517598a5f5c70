//! Elementary functions.

use super::arithmetic::{compare, constant, map, select, step, zip};
use super::node::{Array, Node};
use super::precision::Bounded;
use super::simd::{bound_exp, compute_exp, map_slice};
use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10};

/// Below this difference, `exp` is 0 even if the subtraction overflows float16.
const MIN_EXPONENT: f64 = -60_000.0;

/// The error of an approximate exponential, in multiples of that of other approximations.
/// MindSpore's CPU kernels use a Taylor polynomial of degree 5 up to ln 2, which errs by 2.8e-4.
const EXPONENTIAL_ERROR_FACTOR: f64 = 6.0;

/// How a correct kernel's value of a function differs from the exact one.
#[derive(Clone, Copy, PartialEq)]
enum Accuracy {
    Exact,
    Relative,
    /// An approximation has an absolute error, also where the function is near 0.
    Absolute,
    /// An approximation is built from an exponential.
    Exponential,
}

/// Evaluates `function`, and propagates a bound by evaluating it at the ends of the interval.
fn apply(x: &Array, accuracy: Accuracy, function: impl Fn(f64) -> f64 + Copy + 'static) -> Node {
    Node::new(x.shape().to_vec(), vec![x.clone()], move |evaluator, operands, region| {
        let (block, precision) = (evaluator.evaluate(&operands[0], region)?, evaluator.precision);
        // Not a `match` in the loop, which would prevent its vectorization.
        let (is_exact, min_scale, exponential_scale) = match accuracy {
            Accuracy::Exact => (true, 0.0, 0.0),
            Accuracy::Relative => (false, 0.0, 0.0),
            Accuracy::Absolute => (false, 1.0, 0.0),
            Accuracy::Exponential => (false, EXPONENTIAL_ERROR_FACTOR, EXPONENTIAL_ERROR_FACTOR),
        };
        let add_own_error = move |value: f64, bound: f64| {
            let scale = (exponential_scale * value.abs()).max(min_scale);
            let error =
                precision.approximation_error * scale + precision.function_error * value.abs();
            let rounded = precision.round(value, bound + error);
            Bounded { value, bound: if is_exact { bound } else { rounded.bound } }
        };
        let mut results = map_slice(
            &block,
            #[inline(always)]
            move |x| add_own_error(function(x.value), x.bound),
        );
        // A separate loop, so that the first has no branch. The elements of a dumped tensor are exact.
        for (y, x) in results.iter_mut().zip(block.iter()) {
            if x.bound > 0.0 && x.bound.is_finite() {
                let [below, above] = [x.value - x.bound, x.value + x.bound].map(function);
                *y = add_own_error(y.value, (below - y.value).abs() + (above - y.value).abs());
            }
        }
        Ok(results.into())
    })
}

/// Defines functions by their accuracy, value, and derivative in terms of `x` and the result `y`.
macro_rules! define_functions {
    ($($name:ident: $accuracy:ident, $function:expr, |$x:pat_param, $y:pat_param| $slope:expr;)*) => {$(
        pub fn $name(x: &Array) -> Array {
            apply(x, Accuracy::$accuracy, $function).build_with_derivative(|gradient, y, x| {
                let ($x, $y) = (&x[0], y);
                vec![gradient * $slope]
            })
        }
    )*};
}

define_functions! {
    sqrt: Relative, f64::sqrt, |_, y| constant(0.5) / y;
    rsqrt: Relative, |x| 1.0 / x.sqrt(), |_, y| y * y * y * -0.5;
    expm1: Exponential, f64::exp_m1, |_, y| y + 1.0;
    log: Absolute, f64::ln, |x, _| reciprocal(x);
    log2: Absolute, f64::log2, |x, _| reciprocal(&(x * LN_2));
    log10: Absolute, f64::log10, |x, _| reciprocal(&(x * LN_10));
    log1p: Absolute, f64::ln_1p, |x, _| reciprocal(&(x + 1.0));
    sin: Absolute, f64::sin, |x, _| cos(x);
    cos: Absolute, f64::cos, |x, _| -sin(x);
    tan: Absolute, f64::tan, |_, y| y * y + 1.0;
    asin: Absolute, f64::asin, |x, _| rsqrt(&(-square(x) + 1.0));
    acos: Absolute, f64::acos, |x, _| -rsqrt(&(-square(x) + 1.0));
    atan: Absolute, f64::atan, |x, _| reciprocal(&(square(x) + 1.0));
    sinh: Exponential, f64::sinh, |x, _| cosh(x);
    cosh: Exponential, f64::cosh, |x, _| sinh(x);
    tanh: Exponential, f64::tanh, |_, y| -square(y) + 1.0;
    erf: Absolute, libm::erf, |x, _| exp(&-square(x)) * FRAC_2_SQRT_PI;
    sigmoid: Absolute, #[inline(always)] |x: f64| 1.0 / (1.0 + compute_exp(-x)), |_, y| y * (-y + 1.0);
    abs: Exact, f64::abs, |x, _| select(&step(x, 0.0), 1.0, -1.0);
    sign: Exact, |x| if x == 0.0 { 0.0 } else { x.signum() }, |_, _| 0.0;
    floor: Exact, f64::floor, |_, _| 0.0;
    ceil: Exact, f64::ceil, |_, _| 0.0;
    trunc: Exact, f64::trunc, |_, _| 0.0;
    round: Exact, f64::round_ties_even, |_, _| 0.0;
}

pub fn square(x: &Array) -> Array {
    x * x
}

pub fn reciprocal(x: &Array) -> Array {
    constant(1.0) / x
}

pub fn exp(x: &Array) -> Array {
    exp_shifted(x, &Array::zeros(&[]))
}

/// Returns `exp(x - shift)`. `shift` counts as an exact constant, since it cancels in a softmax.
pub fn exp_shifted(x: &Array, shift: &Array) -> Array {
    let node = zip(
        x,
        shift,
        #[inline(always)]
        |precision, x, shift| {
            let exponent = x.value - shift.value;
            // A kernel rounds the difference, and its product with log2(e).
            let error = x.bound + 2.0 * precision.intermediate.unit * exponent.abs();
            let value = compute_exp(exponent);
            // `exp(e) - 1 <= e + e²` for `e <= 1`.
            let small_error = value * (error + error * error);
            let large_error = bound_exp(exponent + error);
            let own_error =
                precision.function_error + EXPONENTIAL_ERROR_FACTOR * precision.approximation_error;
            let bound = if error <= 1.0 { small_error } else { large_error } + own_error * value;
            precision.round(value, if exponent < MIN_EXPONENT { 0.0 } else { bound })
        },
    );
    node.build_with_derivative(|gradient, y, _| vec![gradient * y])
}

pub fn power(base: &Array, exponent: &Array) -> Array {
    let node = zip(base, exponent, |precision, base, exponent| {
        let value = match exponent.value {
            1.0 => base.value,
            2.0 => base.value * base.value,
            _ => base.value.powf(exponent.value),
        };
        let mut error = precision.function_error;
        if base.bound != 0.0 {
            error += 2.0 * (exponent.value * base.bound / base.value).abs();
        }
        // A kernel may evaluate `exp(exponent · log(base))`.
        if (precision.is_relaxed || exponent.bound != 0.0) && base.value != 0.0 {
            let exponent_error = exponent.bound + precision.function_error * exponent.value.abs();
            error += (exponent_error * base.value.abs().ln().abs()).exp_m1();
        }
        precision.round(value, error * value.abs())
    });
    node.build_with_derivative(|gradient, y, x| {
        let slope = &x[1] * power(&x[0], &(&x[1] - 1.0));
        let base_slope = select(&compare(&x[1], 0.0, f64::eq), 0.0, slope);
        vec![gradient * base_slope, gradient * y * log(&x[0])]
    })
}

/// Returns 1 where `predicate` holds and 0 elsewhere.
pub fn test_elements(x: &Array, predicate: fn(f64) -> bool) -> Array {
    map(x, move |_, x| Bounded::exact(predicate(x.value).into())).build_detached()
}
