//! Finds the dumps that hold too little of each tensor to rule out a NaN.

use super::gap::Gap;
use super::scope::{Scope, SizedStep};
use dump_core::Stat;
use dump_core::model::{StatsFrom, Tensor};
use dump_store::Result;

/// MindSpore splits a larger tensor into chunks. Releases 2.3 and 2.4 omit a chunk that has a NaN
/// from the minimum and the maximum.
const MAX_UNCHUNKED_ELEMENTS: u64 = 10_000;
/// From this size on, release 2.3 computes the mean from only the first part of a tensor.
const MIN_PARTIAL_MEAN_ELEMENTS: u64 = 20_000;

pub(super) fn find_insufficient_statistics(
    scope: &Scope<'_>,
    steps: &[SizedStep<'_>],
) -> Result<Option<Gap>> {
    let tensor_count = scope.steps.iter().map(|step| step.counts.nan_undetectable).sum();
    if tensor_count > 0 {
        return Ok(Some(Gap::InsufficientStatistics { tensor_count }));
    }
    let has_partial_means =
        scope.ms_version.as_deref().is_some_and(|name| name.starts_with("2.3."));
    let is_affected_release = match scope.ms_version.as_deref() {
        Some(version) if version.starts_with("2.3.") || version.starts_with("2.4.") => true,
        Some(_) => return Ok(None),
        None => false,
    };
    // One config gives all steps the same columns.
    let reported = steps.iter().filter(|step| {
        step.info.counts.reported > 0 && step.graphs.iter().any(|size| size.graph.is_some())
    });
    let Some(largest) = reported.max_by_key(|step| step.info.counts.reported) else {
        return Ok(None);
    };
    let may_hide_nan = |tensor: Tensor<'_>| {
        let is_chunked = || tensor.element_count() > Some(MAX_UNCHUNKED_ELEMENTS);
        let is_mean_partial =
            has_partial_means && tensor.element_count() >= Some(MIN_PARTIAL_MEAN_ELEMENTS);
        let has_whole_mean = tensor.stats.get(Stat::Mean).is_some() && !is_mean_partial;
        lacks_nan_count_and_norm(tensor) && !has_whole_mean && (is_affected_release || is_chunked())
    };
    let graph = scope.load_step(largest.info.id)?;
    let is_unreliable = graph.step().table.tensors().any(may_hide_nan);
    Ok(if is_unreliable { Some(Gap::UnreliableExtremes) } else { None })
}

fn lacks_nan_count_and_norm(tensor: Tensor<'_>) -> bool {
    tensor.stats_from == StatsFrom::Reported
        && tensor.dtype.is_none_or(|dtype| dtype.is_float())
        && tensor.element_count() != Some(0)
        && [Stat::Nan, Stat::L2].iter().all(|&stat| tensor.stats.get(stat).is_none())
}

pub(super) fn find_sampling(scope: &Scope<'_>, steps: &[SizedStep<'_>]) -> Result<Option<Gap>> {
    let Some(element_count) = scope.config.as_ref().and_then(|config| config.sample_element_count)
    else {
        return Ok(None);
    };
    // A later execution may have had another config. A tensor larger than a sample proves that.
    if scope.get_own_config().is_none()
        && let Some(first) = steps.first()
    {
        let graph = scope.load_step(first.info.id)?;
        let mut kernels = graph.step().table.calls().filter(|call| call.inputs().next().is_some());
        let is_larger = |tensor: Tensor<'_>| tensor.element_count() > Some(element_count.into());
        if kernels.any(|call| call.tensors().any(is_larger)) {
            return Ok(None);
        }
    }
    Ok(Some(Gap::SampledTensors { element_count }))
}
