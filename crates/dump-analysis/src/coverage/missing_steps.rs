//! Finds the iterations that a rank should have, and the graphs that an iteration should have.

use super::gap::Gap;
use super::scope::Scope;
use dump_api::StepId;
use dump_store::StepInfo;
use itertools::Itertools;
use std::collections::BTreeSet;

/// Bounds the list if ranks have disjoint iterations, in which case it would grow quadratically.
pub(super) const MAX_MISSING_STEPS: usize = 1 << 20;

#[derive(Default)]
pub(super) struct MissingSteps {
    /// Sorted.
    pub ids: Vec<StepId>,
    /// The steps that exist without one of their graphs.
    pub missing_graphs: Vec<Gap>,
}

pub(super) fn find_missing_steps(scope: &Scope<'_>) -> MissingSteps {
    let mut missing = MissingSteps::default();
    if scope.is_conditional() {
        return missing;
    }
    let dumped: BTreeSet<u32> = scope.steps.iter().filter_map(|step| step.id.iteration).collect();
    for rank_steps in scope.steps.chunk_by(|left, right| left.id.rank == right.id.rank) {
        let get_id = |iteration| StepId { iteration: Some(iteration), ..rank_steps[0].id };
        let find_step = |iteration| {
            let index = rank_steps.binary_search_by_key(&get_id(iteration), |step| step.id);
            Some(rank_steps[index.ok()?])
        };
        let mut expected = dumped.clone();
        for (graph, iteration) in list_graph_runs(scope, rank_steps) {
            expected.insert(iteration);
            if let Some(step) = find_step(iteration)
                && step.iter_directories().all(|other| other.coordinates.graph != Some(graph))
            {
                missing.missing_graphs.push(Gap::MissingGraph { step: step.id, graph });
            }
        }
        expected.retain(|&iteration| find_step(iteration).is_none());
        missing.ids.extend(expected.into_iter().map(get_id));
        if missing.ids.len() >= MAX_MISSING_STEPS {
            break;
        }
    }
    missing
}

/// Returns each dumped graph of a rank with each iteration in which it ran and the config selects
/// it. The lists also name the iterations that were not dumped, so they need the config.
fn list_graph_runs(scope: &Scope<'_>, rank_steps: &[&StepInfo]) -> Vec<(u32, u32)> {
    let (Some(config), None) = (scope.get_own_config(), scope.selection.iteration) else {
        return Vec::new();
    };
    let directories = rank_steps.iter().flat_map(|step| step.iter_directories());
    let mut runs = Vec::new();
    for directory in directories.unique_by(|directory| directory.coordinates.graph) {
        let Some(graph) = directory.coordinates.graph else { continue };
        let iterations = scope.run.read_graph_iterations(directory).into_iter();
        let selected = iterations.filter(|&iteration| config.iterations.contains(iteration));
        runs.extend(selected.map(|iteration| (graph, iteration)));
    }
    runs
}
