//! Filters the table of a step.

use super::parallelism::MIN_ROWS_PER_THREAD;
use dump_analysis::name_filter::CallSearch;
use dump_analysis::tensor_rows::compute_output_gain;
use dump_api::TableQuery;
use dump_core::graph::scope::is_within;
use dump_core::model::{Call, CallTable, Tensor};
use dump_graph::StepStructure;
use dump_store::Result;
use rayon::prelude::*;

/// Returns the indices of the tensors that match `query`, in execution order.
pub fn filter_tensors(
    table: &CallTable,
    structure: &StepStructure,
    query: &TableQuery,
) -> Result<Vec<u32>> {
    let search = CallSearch::new(&query.name, query.regex)?;
    let indices = (0..table.calls().len())
        .into_par_iter()
        .with_min_len(MIN_ROWS_PER_THREAD)
        .map(|index| table.get_call_by_index(index))
        .filter(|&call| matches_call(query, structure, call) && search.matches(structure, call))
        .flat_map_iter(|call| call.tensors().filter(|&tensor| matches_tensor(query, tensor)))
        .map(|tensor| tensor.index() as u32);
    Ok(indices.collect())
}

fn matches_call(query: &TableQuery, structure: &StepStructure, call: Call<'_>) -> bool {
    query.graph.is_none_or(|graph| call.graph() == Some(graph))
        && query.op_type.as_ref().is_none_or(|op_type| call.op_type() == op_type)
        && query.phase.is_none_or(|phase| structure.get_phase(call) == Some(phase))
        && query.micro_step.is_none_or(|index| structure.get_micro_step(call) == Some(index))
        && query.layer.is_none_or(|layer| structure.get_layer(call) == Some(layer))
        && is_within(structure.get_scope(call), &query.scope)
        && matches_source_line(query, structure, call)
}

fn matches_source_line(query: &TableQuery, structure: &StepStructure, call: Call<'_>) -> bool {
    if query.file.is_empty() && query.line.is_none() {
        return true;
    }
    let Some(frame) = structure.get_reliable_line(call) else { return false };
    query.line.is_none_or(|line| frame.line == line)
        && (query.file.is_empty() || frame.is_in_file(&query.file))
}

fn matches_tensor(query: &TableQuery, tensor: Tensor<'_>) -> bool {
    query.io.is_none_or(|io| tensor.io == io)
        && matches_gain(query, tensor)
        && (!query.non_finite || tensor.stats.is_flagged() || tensor.call().overflow().is_some())
}

/// A gain of NaN counts as larger than every number.
fn matches_gain(query: &TableQuery, tensor: Tensor<'_>) -> bool {
    if query.min_gain.is_none() && query.max_gain.is_none() {
        return true;
    }
    let Some(gain) = compute_output_gain(tensor) else { return false };
    query.min_gain.is_none_or(|min_gain| gain >= min_gain || gain.is_nan())
        && query.max_gain.is_none_or(|max_gain| gain <= max_gain)
}
