//! Decides whether two runs have different parallel layouts.

use super::merger::merge_iteration;
use super::search::LayoutHistory;
use super::topology::{count_micro_batches, iter_peer_ranks};
use crate::compare::options::CompareOptions;
use crate::compare::sides::Sides;
use crate::compare::step_ref::StepRef;
use dump_graph::StepGraph;
use dump_store::{Result, Step, Store, TaskContext};
use foldhash::HashSet;
use itertools::Itertools;
use std::sync::Arc;

/// `ranks` are each run's steps of one iteration, in order of rank. Runs whose first ranks have the
/// same shapes cost one pass over their records.
pub fn have_different_layouts(
    store: &Store,
    ranks: &Sides<Vec<StepRef>>,
    options: &CompareOptions,
    task: &TaskContext,
) -> Result<bool> {
    let (target, reference) = store.readers.run_in_pool(task, || {
        rayon::join(|| ranks.target[0].load(store, task), || ranks.reference[0].load(store, task))
    });
    let first_steps = Sides::new(target?, reference?).map(Arc::new);
    if first_steps.as_ref().map(|step| collect_shapes(step)).are_equal() {
        return Ok(false);
    }
    let sizes = Sides::from_fn(|side| {
        let graph = StepGraph::new(store, first_steps[side].clone());
        let communicates = graph.communication().iter().next().is_some();
        let peer_count = iter_peer_ranks(&graph).max().map_or(0, |rank| rank as usize + 1);
        // A transfer that names no rank shows only that there is another.
        let rank_count = ranks[side].len().max(peer_count).max(1 + usize::from(communicates));
        (rank_count, count_micro_batches(&graph))
    });
    if !sizes.are_equal() {
        return Ok(true);
    }
    if ranks.iter().any(|steps| steps.len() == 1) {
        return Ok(false);
    }
    // Equally many ranks may divide the model differently, or a shape may be wrong.
    let merged = merge_iteration(store, ranks, &LayoutHistory::default(), 0, options, task)?;
    Ok(merged.summary.is_resharded || !merged.stages.as_ref().map(Vec::len).are_equal())
}

fn collect_shapes(step: &Step) -> HashSet<&str> {
    let shapes = step.table.records().iter().filter_map(|record| record.shape).unique();
    shapes.map(|shape| &step.table.strings()[shape]).collect()
}
