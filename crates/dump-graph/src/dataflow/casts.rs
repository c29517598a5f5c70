//! Recognizes a tensor after a cast that the dump omits, as msprobe does by default.

use dump_core::model::Tensor;
use dump_core::{FloatLimits, Stat};

/// Whether `input` may hold the elements of `output`, rounded to its own dtype and in any order.
pub(super) fn may_be_cast_of(input: Tensor<'_>, output: Tensor<'_>) -> bool {
    let get_limits = |tensor: Tensor<'_>| tensor.dtype?.get_float_limits();
    let (Some(limits), Some(output_limits)) = (get_limits(input), get_limits(output)) else {
        return false;
    };
    let non_finite = input.infer_non_finite();
    if input.element_count().is_none_or(|count| Some(count) != output.element_count())
        || non_finite.nan != output.infer_non_finite().nan
    {
        return false;
    }
    let epsilon = limits.epsilon.max(output_limits.epsilon);
    let limits = FloatLimits { epsilon, ..limits };
    let mut extremes = get_extremes(input).into_iter().zip(get_extremes(output));
    let have_equal_extremes = extremes.all(|pair| match pair {
        (Some(rounded), Some(exact)) => is_rounding_of(rounded, exact, limits),
        // A reported extreme is NaN if any element is.
        _ => non_finite.nan,
    });
    if !have_equal_extremes || non_finite.has_any() {
        return have_equal_extremes;
    }
    // Finite extremes of a few bits can agree by chance. A reported norm is rounded twice.
    let norms = input.stats.get(Stat::L2).zip(output.stats.get(Stat::L2));
    input.dtype != output.dtype
        && input.stats.get(Stat::Min) < input.stats.get(Stat::Max)
        && norms.is_some_and(|(rounded, exact)| {
            is_rounding_of(rounded, exact, FloatLimits { epsilon: 2.0 * epsilon, ..limits })
        })
}

/// Returns the minimum and the maximum, infinite elements included.
fn get_extremes(tensor: Tensor<'_>) -> [Option<f64>; 2] {
    let non_finite = tensor.infer_non_finite();
    let get_extreme = |stat| tensor.stats.get(stat).filter(|value| !value.is_nan());
    let min = if non_finite.neg_inf { Some(f64::NEG_INFINITY) } else { get_extreme(Stat::Min) };
    let max = if non_finite.pos_inf { Some(f64::INFINITY) } else { get_extreme(Stat::Max) };
    // A tensor of one infinity has no finite extreme.
    [min.or(max), max.or(min)]
}

fn is_rounding_of(rounded: f64, exact: f64, limits: FloatLimits) -> bool {
    if rounded.is_infinite() {
        return exact * rounded.signum() > limits.max;
    }
    (rounded - exact).abs() <= limits.epsilon / 2.0 * (rounded.abs() + limits.min_normal)
}
