//! The matching stage alone, for the analyses that follow one tensor in two runs.

use super::matching::{MatchContext, MatchHistory, match_calls};
use super::options::CompareOptions;
use super::sides::Sides;
use dump_core::model::TensorKey;
use dump_graph::StepGraph;
use dump_store::{Result, Step, Store, TaskContext};

/// Returns each tensor of the target that has a counterpart, with that counterpart.
///
/// Both steps must be indexed. Their statistics stand in for the values, so no tensor is read.
pub(crate) fn match_tensor_keys(
    store: &Store,
    steps: Sides<&Step>,
    task: &TaskContext,
) -> Result<Vec<Sides<TensorKey>>> {
    let graphs = steps.map(|step| StepGraph::new(store, step.to_statistics_only()));
    let context = MatchContext::new(graphs.as_ref(), &CompareOptions::default(), task);
    let calls = match_calls(&context, &MatchHistory::default());
    task.check_cancelled()?;
    let pairs = calls.iter().flat_map(|call| &call.tensors);
    Ok(pairs
        .map(|pair| Sides::from_fn(|side| graphs[side].get_tensor(pair.ids[side]).key()))
        .collect())
}
