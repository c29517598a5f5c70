//! The state of a step, from its index summary alone, and that of a call.

use dump_api::{Health, StepSummary};
use dump_core::DType;
use dump_core::model::{Call, Io, StatsFrom, Tensor, TensorCounts};
use dump_graph::{CallTraits, get_non_finite};
use dump_store::StepInfo;
use itertools::Itertools;

/// Returns the most severe state that applies to `step`. It is not a verdict: an attention mask
/// makes a healthy step [`Health::Inf`].
pub fn get_step_health(step: &StepInfo) -> Health {
    let TensorCounts { tensors, nan, inf, overflows, nan_undetectable, .. } = step.counts;
    if nan > 0 {
        Health::Nan
    } else if inf + overflows > 0 {
        Health::Inf
    } else if step.error_count + nan_undetectable > 0 {
        Health::Incomplete
    } else if step.is_pending {
        Health::Pending
    } else if tensors == 0 {
        Health::NoData
    } else {
        Health::Finite
    }
}

/// Returns the most severe state of the results of `call`, or `None` if none was dumped.
pub fn find_result_health(call: Call<'_>) -> Option<Health> {
    let traits = CallTraits::from_call(call);
    let results = call.tensors().filter(|tensor| match tensor.io {
        Io::Input => traits.is_input_overwritten(tensor.slot),
        Io::Output => !traits.access.is_output_uninitialized(tensor.slot),
    });
    results.map(get_tensor_health).max()
}

fn get_tensor_health(tensor: Tensor<'_>) -> Health {
    let non_finite = get_non_finite(tensor);
    let may_hide_nan = !tensor.stats.can_show_nan() && tensor.dtype.is_none_or(DType::is_float);
    match tensor.stats_from {
        _ if non_finite.nan => Health::Nan,
        _ if non_finite.has_inf() => Health::Inf,
        StatsFrom::Pending => Health::Pending,
        StatsFrom::Unreadable => Health::Incomplete,
        StatsFrom::Reported if may_hide_nan => Health::Incomplete,
        StatsFrom::Reported | StatsFrom::Computed => Health::Finite,
    }
}

/// Converts `step` to its wire type.
pub fn summarize_step(step: &StepInfo) -> StepSummary {
    let graphs = step.iter_directories().filter_map(|directory| directory.coordinates.graph);
    StepSummary {
        id: step.id,
        health: get_step_health(step),
        counts: step.counts,
        graphs: graphs.sorted().dedup().collect(),
        error_count: step.error_count,
    }
}
