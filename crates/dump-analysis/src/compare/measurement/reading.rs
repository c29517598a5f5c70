//! Reads the values of a pair. An error names the side whose file is unreadable.

use super::signature::TensorSignature;
use crate::compare::calls::GraphPair;
use crate::compare::sides::{Side, Sides};
use dump_core::model::{StatsFrom, Tensor};
use dump_core::values::{Difference, FileRegion};
use dump_core::{FileError, Stats};
use dump_graph::StepGraph;
use dump_store::{Error, Result, TaskContext, TensorReader, map_chunks};

pub(super) fn annotate_error(side: Side, error: Error) -> Error {
    match error {
        Error::Unreadable(error) => side.annotate_error(error).into(),
        other => other,
    }
}

fn open_tensor(graph: &StepGraph<'_>, tensor: Tensor<'_>, side: Side) -> Result<TensorReader> {
    graph
        .store()
        .tensors
        .open_tensor(graph.step(), tensor)
        .map_err(|error| annotate_error(side, error))
}

pub fn open_tensors(
    graphs: GraphPair<'_>,
    tensors: Sides<Tensor<'_>>,
) -> Result<Sides<TensorReader>> {
    let open = |side: Side| open_tensor(graphs[side], tensors[side], side);
    Ok(Sides::new(open(Side::Target)?, open(Side::Reference)?))
}

/// Adds two tensors of equal element count to the empty accumulator `initial`. Chunks are merged
/// in order, so the totals do not depend on thread scheduling.
pub fn accumulate_difference(
    readers: &Sides<TensorReader>,
    initial: Difference,
    task: &TaskContext,
) -> Result<Difference> {
    let bits_per_pair: u64 = readers.iter().map(|reader| reader.layout.dtype.bit_width()).sum();
    let mut merged = initial.clone();
    for region in FileRegion::split([&readers.target.layout, &readers.reference.layout]) {
        let create_cursors = || {
            [0, 1].map(|index| {
                readers[Side::BOTH[index]].create_region_cursor(&region.layouts[index])
            })
        };
        let chunks = map_chunks(region.element_count(), create_cursors, |cursors, chunk| {
            task.check_cancelled()?;
            task.progress.byte_count.add((chunk.end - chunk.start) * bits_per_pair / 8);
            let mut totals = initial.clone();
            totals.add_from_cursors(cursors.each_mut(), chunk).map_err(
                |(cursor_index, error)| {
                    let side = Side::BOTH[cursor_index];
                    side.annotate_error(FileError::new(&readers[side].file_name, error))
                },
            )?;
            totals.relocate_deviations(&region);
            Ok::<_, Error>(totals)
        })?;
        merged = chunks.into_iter().fold(merged, Difference::merge);
    }
    Ok(merged)
}

/// Returns the statistics of `tensor`, computed from its values if the index does not have them.
pub(super) fn load_stats(
    graph: &StepGraph<'_>,
    tensor: Tensor<'_>,
    task: &TaskContext,
) -> Result<Stats> {
    let has_stats = matches!(tensor.stats_from, StatsFrom::Computed | StatsFrom::Reported);
    if has_stats || !tensor.has_values() {
        return Ok(tensor.stats);
    }
    compute_stats(graph, tensor, task)
}

/// Returns the signature that measurement would give `tensor`.
pub fn load_signature(
    graph: &StepGraph<'_>,
    tensor: Tensor<'_>,
    task: &TaskContext,
) -> Result<TensorSignature> {
    if tensor.has_values() && tensor.stats_from != StatsFrom::Computed {
        return Ok(TensorSignature::from_stats(tensor, &compute_stats(graph, tensor, task)?));
    }
    Ok(TensorSignature::from_stats(tensor, &tensor.stats))
}

fn compute_stats(graph: &StepGraph<'_>, tensor: Tensor<'_>, task: &TaskContext) -> Result<Stats> {
    let reader = graph.store().tensors.open_tensor(graph.step(), tensor)?;
    let stats = reader.compute_stats(task).map_err(|error| reader.create_error(error));
    task.check_cancelled()?;
    stats
}
