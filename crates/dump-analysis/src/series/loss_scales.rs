//! The loss scale of each step.

use super::run_series::RunSeries;
use dump_api::TensorRole;
use dump_core::Stat;
use dump_core::model::CallKind;
use dump_graph::SlotRole;
use dump_graph::loss_scale::{infer_loss_scale, is_loss_scale_parameter};
use dump_store::{Plane, Result, StatisticsSeries};
use itertools::Itertools;

/// The number of outputs at the start of the backward pass that may hold the seed gradient. The
/// gradient of the loss function comes first, and is a few operators long.
const SEED_CANDIDATE_COUNT: usize = 16;

/// Whether `tensor` may carry the loss scale, which a gradient does until it is an optimizer's input.
pub fn may_carry_loss_scale(series: &RunSeries<'_>, tensor: usize) -> bool {
    series.roles.has_role(tensor, TensorRole::Gradient)
        && series.roles.get_traits(tensor).slot_role != SlotRole::AppliedGradient
}

/// Returns the loss scale of each step, which is 1 where the dump shows none.
pub fn compute_loss_scales(series: &RunSeries<'_>) -> Result<Vec<f64>> {
    let steps = (0..series.get_step_count()).collect_vec();
    let mut scales = vec![1.0f64; steps.len()];
    for batch in StatisticsSeries::split_into_batches(&list_candidates(series), steps.len()) {
        series.task.check_cancelled()?;
        let grid =
            series.statistics.read_grid(&[Stat::Min, Stat::Max].map(Plane::Stat), batch, &steps)?;
        for (row, &tensor) in batch.iter().enumerate() {
            let is_parameter = series.get_tensor(tensor).kind == CallKind::Parameter;
            for (step, scale) in scales.iter_mut().enumerate() {
                let (min, max) = (grid.get(Stat::Min, row, step), grid.get(Stat::Max, row, step));
                if let Some(candidate_scale) = infer_loss_scale(min, max, is_parameter) {
                    *scale = scale.max(candidate_scale);
                }
            }
        }
    }
    Ok(scales)
}

/// Lists the first outputs and the scalars of the backward pass, and the saved loss scales.
fn list_candidates(series: &RunSeries<'_>) -> Vec<usize> {
    let backward_tensors = series.roles.list_tensors(TensorRole::Backward);
    let backward_tensors = backward_tensors.iter().map(|&tensor| series.get_tensor(tensor));
    let seeds = backward_tensors
        .clone()
        .k_smallest_by_key(SEED_CANDIDATE_COUNT, |tensor| tensor.execution_index);
    let scalars = backward_tensors.filter(|tensor| tensor.ndim == Some(0));
    let parameters = series.statistics.tensors.iter();
    let parameters =
        parameters.filter(|tensor| is_loss_scale_parameter(tensor.kind, tensor.op_name()));
    seeds.chain(scalars).chain(parameters).map(|tensor| tensor.index).unique().collect()
}
