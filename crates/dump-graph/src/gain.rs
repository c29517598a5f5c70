//! The factor by which a call scales its input.

use crate::call_traits::CallTraits;
use dump_core::model::{Call, Tensor};
use dump_core::{DType, Stat};

/// Returns the L2 norm of the first float output of `call` over that of its first float input.
///
/// Returns `None` if either norm is unknown, or if the input is zero, unread or overwritten.
pub fn compute_gain(call: Call<'_>) -> Option<f64> {
    let is_float = |tensor: &Tensor<'_>| tensor.dtype.is_none_or(DType::is_float);
    let (input, output) = (call.inputs().find(is_float)?, call.outputs().find(is_float)?);
    let (input_norm, traits) = (get_norm(input)?, CallTraits::from_call(call));
    let is_comparable = input_norm.is_normal()
        && traits.access.reads_input(input.slot)
        && !traits.is_input_overwritten(input.slot)
        && !traits.access.are_all_outputs_uninitialized();
    if is_comparable { Some(get_norm(output)? / input_norm) } else { None }
}

/// The L2 norm of all elements. A computed statistic covers only the finite ones.
fn get_norm(tensor: Tensor<'_>) -> Option<f64> {
    let non_finite = tensor.infer_non_finite();
    if non_finite.nan {
        Some(f64::NAN)
    } else if non_finite.has_inf() {
        Some(f64::INFINITY)
    } else {
        // The reported norm of a scalar can be its signed value.
        tensor.stats.get(Stat::L2).map(f64::abs)
    }
}
