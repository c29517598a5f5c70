//! Finds the steps of earlier executions that may belong to the latest job.

use super::gap::{Gap, group_steps};
use super::scope::StepSelection;
use dump_api::StepId;
use dump_store::{ExecutionAmbiguity, StepInfo};
use itertools::Itertools;

/// Returns no gap unless `selection` is in the latest execution of `all_steps`.
pub(super) fn find_ambiguous_steps(all_steps: &[StepInfo], selection: StepSelection) -> Vec<Gap> {
    if all_steps.iter().any(|step| step.id.execution > selection.execution) {
        return Vec::new();
    }
    let list_steps = |ambiguity| {
        let steps = all_steps.iter().filter(move |step| step.ambiguity == Some(ambiguity));
        let ids = steps.map(|step| StepId { execution: selection.execution, ..step.id });
        ids.filter(|&id| selection.contains(id)).sorted().collect_vec()
    };
    let mut gaps = group_steps(list_steps(ExecutionAmbiguity::OlderFiles), |ranks, iterations| {
        Gap::OlderSteps { ranks, iterations }
    });
    if !list_steps(ExecutionAmbiguity::UnknownOrder).is_empty() {
        gaps.push(Gap::UnorderedExecutions);
    }
    gaps
}
