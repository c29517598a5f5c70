//! Selects steps of a volume by their coordinates.

use dump_api::StepId;
use serde::Deserialize;

/// A field that is `None` matches every step.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct StepFilter {
    /// The run's name.
    pub run: Option<String>,
    pub execution: Option<u32>,
    pub rank: Option<u32>,
    pub iteration: Option<u32>,
}

impl StepFilter {
    pub(crate) fn matches(&self, run_name: &str, id: StepId) -> bool {
        self.run.as_ref().is_none_or(|run| run == run_name)
            && self.execution.is_none_or(|execution| execution == id.execution)
            && self.rank.is_none_or(|rank| rank == id.rank)
            && self.iteration.is_none_or(|iteration| Some(iteration) == id.iteration)
    }
}
