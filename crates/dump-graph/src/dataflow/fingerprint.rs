//! Identifies a tensor by its statistics, without reading its values.

use dump_core::model::Tensor;
use dump_core::{DType, Stat};
use foldhash::quality::FixedState;
use std::hash::BuildHasher;

/// The relative difference between sums of the same elements in two orders: two float16 ULP.
const SUM_TOLERANCE: f64 = 2e-3;
/// Multiples of the reciprocal of this, such as 1 or 0.5, are common constants.
const ROUND_VALUE_DENOMINATOR: f64 = 256.0;

/// Hashes the dtype, the statistics and the checksum of `tensor`. Tensors with the same elements
/// have the same fingerprint, in any shape, step and rank of one process.
///
/// Returns `None` if nothing but the element count is known.
pub fn compute_fingerprint(tensor: Tensor<'_>) -> Option<u64> {
    let has_statistics = Stat::ALL[1..].iter().any(|&stat| tensor.stats.get(stat).is_some());
    if !has_statistics && tensor.checksum.is_none() {
        return None;
    }
    Some(FixedState::default().hash_one((tensor.dtype, tensor.stats, tensor.checksum())))
}

/// Whether an unrelated tensor is unlikely to have the same fingerprint. That is false for flags,
/// round scalars, and tensors that are all zero or all NaN.
pub(super) fn is_distinctive(tensor: Tensor<'_>) -> bool {
    let is_irregular =
        |value: f64| value.is_finite() && (value * ROUND_VALUE_DENOMINATOR).fract() != 0.0;
    match (tensor.stats.get(Stat::Min), tensor.stats.get(Stat::Max)) {
        _ if tensor.dtype == Some(DType::Bool) => false,
        (Some(min), Some(max)) if min == max => is_irregular(min),
        (Some(min), Some(max)) if min.is_finite() && max.is_finite() => min < max,
        (Some(min), Some(max)) => is_irregular(min) || is_irregular(max),
        _ if tensor.infer_non_finite().has_any() => false,
        _ => match tensor.stats.get(Stat::L2).or(tensor.stats.get(Stat::Mean)) {
            Some(sum) => is_irregular(sum),
            None => tensor.checksum.is_some(),
        },
    }
}

/// Hashes the element count and the extremes, which a transpose and a widening cast preserve.
/// Returns `None` for a constant tensor.
pub(super) fn hash_extremes(tensor: Tensor<'_>) -> Option<u64> {
    let (min, max) = (tensor.stats.get(Stat::Min)? as f32, tensor.stats.get(Stat::Max)? as f32);
    let key = (tensor.stats.get_count(Stat::Count), min.to_bits(), max.to_bits());
    if min < max { Some(FixedState::default().hash_one(key)) } else { None }
}

/// Whether two tensors with equal extremes also have the same norm and mean, up to rounding.
pub(super) fn have_equal_sums(left: Tensor<'_>, right: Tensor<'_>) -> bool {
    let get_pair = |stat: Stat| left.stats.get(stat).zip(right.stats.get(stat));
    let are_close =
        |(left, right): (f64, f64), scale: f64| (left - right).abs() <= SUM_TOLERANCE * scale;
    let magnitude = left.stats.get_max_magnitude().unwrap_or(0.0);
    get_pair(Stat::L2).is_some_and(|norms| are_close(norms, norms.0))
        && get_pair(Stat::Mean).is_none_or(|means| are_close(means, magnitude))
}
