//! Selects the steps to load. Finite steps, and repetitions of a pattern, are not loaded.

use crate::diagnosis::steps::{ExecutionCache, NonFiniteGraph, NonFinitePattern};
use dump_store::{Result, StepInfo};
use itertools::Itertools;
use rayon::prelude::*;
use std::sync::Arc;

/// The steps of one iteration that need examination.
#[derive(Default)]
pub struct ScannedIteration<'a> {
    /// The patterns that occur for the first time in this iteration.
    pub patterns: Vec<NonFinitePattern>,
    /// Parallel to `patterns`: the step of the lowest rank that has the pattern.
    pub graphs: Vec<Arc<NonFiniteGraph<'a>>>,
    /// The number of steps in the iteration, loaded or not.
    pub step_count: u64,
}

/// Returns the steps that belong to an iteration or, if none does, those that hold constants.
pub fn select_steps(steps: &[StepInfo]) -> Vec<&StepInfo> {
    let has_iterations = steps.iter().any(|step| step.id.iteration.is_some());
    steps.iter().filter(|step| step.id.iteration.is_some() == has_iterations).collect()
}

/// Loads one of the `steps` of an iteration for each pattern that is not yet assessed.
pub fn scan_iteration<'a>(
    execution: &ExecutionCache<'a>,
    steps: &[&StepInfo],
    is_assessed: impl Fn(NonFinitePattern) -> bool,
) -> Result<ScannedIteration<'a>> {
    let (patterns, ids): (Vec<_>, Vec<_>) = steps
        .iter()
        .filter_map(|step| Some((NonFinitePattern::from_step(step)?, step.id)))
        .filter(|&(pattern, _)| !is_assessed(pattern))
        .unique_by(|&(pattern, _)| pattern)
        .unzip();
    let step_count = steps.len() as u64;
    if ids.is_empty() {
        return Ok(ScannedIteration { step_count, ..ScannedIteration::default() });
    }
    ::tracing::debug!(criterion = "new_pattern", steps = ?ids, "selected steps");
    let graphs = execution.store.readers.run_in_pool(execution.task, || {
        ids.par_iter().map(|&id| execution.load_graph(id)).collect::<Result<_>>()
    })?;
    Ok(ScannedIteration { patterns, graphs, step_count })
}
