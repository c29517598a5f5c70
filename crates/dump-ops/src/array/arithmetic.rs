//! Element-wise arithmetic, comparison and selection, with broadcasting.

use super::node::{Array, Node};
use super::precision::{Bounded, Precision};
use super::region::{broadcast_shapes, compute_offset, count_elements, project_region};
use super::simd::{map_slice, zip_slices};
use std::ops::{Add, Div, Mul, Neg, Sub};

/// A division may be a multiplication by an approximate reciprocal, which errs by 2 ULP.
const DIVISION_UNITS: f64 = 3.0;

/// Starts a node that applies `function` to each element of `x`.
pub fn map(x: &Array, function: impl Fn(&Precision, Bounded) -> Bounded + Copy + 'static) -> Node {
    Node::new(x.shape().to_vec(), vec![x.clone()], move |evaluator, operands, region| {
        let (block, precision) = (evaluator.evaluate(&operands[0], region)?, evaluator.precision);
        Ok(map_slice(
            &block,
            #[inline(always)]
            move |x| function(&precision, x),
        )
        .into())
    })
}

/// Starts a node that applies `function` to each pair of elements of `a` and `b`.
pub fn zip(
    a: &Array,
    b: &Array,
    function: impl Fn(&Precision, Bounded, Bounded) -> Bounded + Copy + 'static,
) -> Node {
    let shape = broadcast_shapes(a.shape(), b.shape()).unwrap_or(vec![0]);
    Node::new(shape, vec![a.clone(), b.clone()], move |evaluator, operands, region| {
        let a = evaluator.evaluate_broadcast(&operands[0], region)?;
        let b_region = project_region(region, operands[1].shape());
        // A scalar, or the statistic of a row, need not be repeated for the last axes.
        let repeated_count = b_region.iter().rev().take_while(|range| range.len() == 1).count();
        let outer_region = if repeated_count == b_region.len() {
            &[][..]
        } else {
            &region[..region.len() - repeated_count]
        };
        let b = if count_elements(outer_region) == count_elements(&b_region) {
            evaluator.evaluate(&operands[1], &b_region)?
        } else {
            evaluator.evaluate_broadcast(&operands[1], region)?
        };
        let precision = evaluator.precision;
        Ok(zip_slices(
            &a,
            &b,
            #[inline(always)]
            move |a, b| function(&precision, a, b),
        )
        .into())
    })
}

/// A scalar, which a kernel rounds to the format that it computes in.
pub fn constant(value: f64) -> Array {
    let round = |precision: &Precision, x: Bounded| {
        let is_exact = precision.intermediate.round(x.value) == x.value;
        if is_exact { x } else { precision.round(x.value, 0.0) }
    };
    map(&Array::filled(Vec::new(), Bounded::exact(value)), round).build_detached()
}

/// An array of `shape` in which each element is its index along `axis`.
pub fn iota(shape: &[usize], axis: usize) -> Array {
    let strides: Vec<usize> = (0..shape.len()).map(|other| usize::from(other == axis)).collect();
    let node = Node::new(shape.to_vec(), Vec::new(), move |_, _, region| {
        let indices = (0..count_elements(region)).map(|i| compute_offset(region, i, &strides));
        Ok(indices.map(|index| Bounded::exact(index as f64)).collect::<Vec<_>>().into())
    });
    node.build()
}

impl From<f64> for Array {
    fn from(value: f64) -> Self {
        constant(value)
    }
}

impl From<&Array> for Array {
    fn from(array: &Array) -> Self {
        array.clone()
    }
}

pub fn add(a: &Array, b: &Array) -> Array {
    zip(a, b, |precision, a, b| precision.round(a.value + b.value, a.bound + b.bound))
        .build_with_derivative(|gradient, _, _| vec![gradient.clone(), gradient.clone()])
}

pub fn subtract(a: &Array, b: &Array) -> Array {
    zip(a, b, |precision, a, b| precision.round(a.value - b.value, a.bound + b.bound))
        .build_with_derivative(|gradient, _, _| vec![gradient.clone(), -gradient])
}

pub fn multiply(a: &Array, b: &Array) -> Array {
    let node = zip(a, b, |precision, a, b| {
        let bound = a.bound * b.value.abs() + b.bound * (a.value.abs() + a.bound);
        precision.round(a.value * b.value, bound)
    });
    node.build_with_derivative(|gradient, _, x| vec![gradient * &x[1], gradient * &x[0]])
}

pub fn divide(a: &Array, b: &Array) -> Array {
    let node = zip(a, b, |precision, a, b| {
        let value = a.value / b.value;
        let propagated = (a.bound + value.abs() * b.bound) / (b.value.abs() - b.bound).max(0.0);
        // The reciprocal of `b` may underflow.
        let reciprocal_error = DIVISION_UNITS * precision.accumulator.unit * value.abs()
            + precision.accumulator.underflow * a.value.abs();
        precision.round(value, propagated + reciprocal_error)
    });
    node.build_with_derivative(|gradient, y, x| vec![gradient / &x[1], -(gradient * (y / &x[1]))])
}

pub fn negate(x: &Array) -> Array {
    map(x, |_, x| Bounded { value: -x.value, ..x })
        .build_with_derivative(|gradient, _, _| vec![-gradient])
}

macro_rules! impl_operators {
    ($($operand:ty),*) => {$(
        impl_operators!($operand: Add add add, Sub sub subtract, Mul mul multiply, Div div divide);

        impl Neg for $operand {
            type Output = Array;

            fn neg(self) -> Array {
                negate(&self)
            }
        }
    )*};
    ($operand:ty: $($trait:ident $method:ident $function:ident),*) => {$(
        impl<T: Into<Array>> $trait<T> for $operand {
            type Output = Array;

            fn $method(self, other: T) -> Array {
                $function(&self, &other.into())
            }
        }
    )*};
}
impl_operators!(Array, &Array);

/// Returns 1 where `predicate` holds and 0 elsewhere. Operands that are closer than their bounds
/// may compare either way.
pub fn compare(a: &Array, b: impl Into<Array>, predicate: fn(&f64, &f64) -> bool) -> Array {
    let node = zip(a, &b.into(), move |_, a, b| {
        let margin = a.bound + b.bound;
        let is_certain = margin == 0.0 || (a.value - b.value).abs() > margin;
        Bounded { value: predicate(&a.value, &b.value).into(), bound: (!is_certain).into() }
    });
    node.build_detached()
}

/// Returns 1 where `a > b` and 0 where `a < b`. At a tie, frameworks choose different subgradients.
pub fn step(a: &Array, b: impl Into<Array>) -> Array {
    let node = zip(a, &b.into(), |_, a, b| {
        let is_certain = (a.value - b.value).abs() > a.bound + b.bound;
        Bounded { value: (a.value > b.value).into(), bound: (!is_certain).into() }
    });
    node.build_detached()
}

/// Returns `a` where `condition` is not 0, and `b` elsewhere.
pub fn select(condition: &Array, a: impl Into<Array>, b: impl Into<Array>) -> Array {
    let operands = vec![a.into(), b.into(), condition.clone()];
    let shape =
        operands.iter().try_fold(Vec::new(), |shape, x| broadcast_shapes(&shape, x.shape()));
    let node = Node::new(shape.unwrap_or(vec![0]), operands, |evaluator, operands, region| {
        let a = evaluator.evaluate_broadcast(&operands[0], region)?;
        let b = evaluator.evaluate_broadcast(&operands[1], region)?;
        let conditions = evaluator.evaluate_broadcast(&operands[2], region)?;
        let choose = |(condition, (&a, &b)): (&Bounded, (&Bounded, &Bounded))| {
            let (chosen, other) = if condition.value != 0.0 { (a, b) } else { (b, a) };
            if condition.bound < 0.5 { chosen } else { enclose(chosen, other) }
        };
        Ok(conditions.iter().zip(a.iter().zip(b.iter())).map(choose).collect::<Vec<_>>().into())
    });
    node.build_with_derivative(|gradient, _, x| {
        vec![select(&x[2], gradient, 0.0), select(&x[2], 0.0, gradient)]
    })
}

/// Returns `a` with a bound that also covers `b`.
fn enclose(a: Bounded, b: Bounded) -> Bounded {
    Bounded { value: a.value, bound: a.bound + (a.value - b.value).abs() + b.bound }
}

pub fn maximum(a: &Array, b: &Array) -> Array {
    let node = zip(a, b, |_, a, b| {
        // Kernels differ in whether they propagate a NaN.
        let value = if a.value.is_nan() || a.value > b.value { a.value } else { b.value };
        let is_certain = (a.value - b.value).abs() > a.bound + b.bound;
        let bound = if value == a.value { a.bound } else { b.bound };
        Bounded { value, bound: if is_certain { bound } else { a.bound + b.bound } }
    });
    node.build_with_derivative(|gradient, _, x| {
        vec![select(&step(&x[0], &x[1]), gradient, 0.0), select(&step(&x[1], &x[0]), gradient, 0.0)]
    })
}

pub fn minimum(a: &Array, b: &Array) -> Array {
    -maximum(&-a, &-b)
}

/// Returns `primary`. Under the relaxed model, a kernel may compute `alternative` instead.
pub fn allow_alternative(primary: &Array, alternative: &Array) -> Array {
    let both = zip(primary, alternative, |_, a, b| enclose(a, b)).build();
    let operands = vec![primary.clone(), both];
    let node = Node::new(primary.shape().to_vec(), operands, |evaluator, operands, region| {
        evaluator.evaluate(&operands[usize::from(evaluator.precision.is_relaxed)], region)
    });
    node.build_with_derivative(|gradient, _, _| vec![gradient.clone()])
}

/// Returns `x` with one more rounding, for a kernel that may rescale or store it.
pub fn round_again(x: &Array) -> Array {
    map(x, |precision, x| precision.round(x.value, x.bound))
        .build_with_derivative(|gradient, _, _| vec![gradient.clone()])
}

/// Returns `y`, with `derivative(gradient, y)` as the gradient of `x`.
pub fn override_gradient(
    y: &Array,
    x: &Array,
    derivative: impl Fn(&Array, &Array) -> Array + 'static,
) -> Array {
    let operands = vec![x.clone(), y.clone()];
    let mut node = Node::new(y.shape().to_vec(), operands, |evaluator, operands, region| {
        evaluator.evaluate(&operands[1], region)
    });
    node.structure = y.node().structure.clone();
    node.build_with_derivative(move |gradient, y, _| vec![derivative(gradient, y)])
}
