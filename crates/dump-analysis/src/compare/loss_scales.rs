//! Brings the gradients of two steps to one loss scale.

use super::sides::{Side, Sides};
use dump_graph::loss_scale::infer_loss_scale;
use dump_graph::{GradientSeed, StepGraph};
use dump_store::{Step, Store};
use std::sync::Arc;

/// If a loss scaler makes one side's gradients larger by a power of two, multiplies the other
/// side's by that. Dividing would put them below the range of float16, where any error is accepted.
pub fn equalize_loss_scales(store: &Store, mut steps: Sides<Arc<Step>>) -> Sides<Arc<Step>> {
    let graphs = steps.clone().map(|step| StepGraph::new(store, step));
    let Some(seeds) = graphs.as_ref().map(GradientSeed::find).transpose() else { return steps };
    let lower =
        if seeds.target.value < seeds.reference.value { Side::Target } else { Side::Reference };
    let higher_seed = seeds[lower.opposite()];
    let ratio = higher_seed.value / seeds[lower].value;
    if higher_seed.is_loss_scale && ratio > 1.0 && infer_loss_scale(ratio, ratio, false).is_some() {
        // A reported statistic may be rounded.
        let factor = ratio.log2().round().exp2();
        let exponents = seeds[lower].compute_exponents(&graphs[lower]);
        steps[lower] = Arc::new(Step::scale(steps[lower].clone(), factor, exponents));
    }
    steps
}
