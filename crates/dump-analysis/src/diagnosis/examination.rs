//! The result of diagnosing one run.

use super::health_map::build_health_map;
use super::steps::NonFinitePattern;
use crate::coverage::Coverage;
use crate::health::get_step_health;
use dump_api::{Diagnosis, Health, HealthMap, MapQuery, StepId, StepState};
use dump_store::{MemorySize, Run, StepInfo};
use foldhash::HashMap;

/// An estimate of one list entry of a diagnosis: a tensor location, a source line and a message.
const ENTRY_BYTES: usize = 1024;
/// The size of the other fields of a diagnosis, in entries.
const FIXED_ENTRY_COUNT: usize = 4;

/// The diagnosis of one run, as far as it is indexed.
#[derive(Default)]
pub struct RunAssessment {
    /// Excludes the run's file errors, which change over time: see [`Run::list_errors`].
    pub diagnosis: Diagnosis,
    /// By execution.
    pub(super) executions: Vec<ExecutionStates>,
}

impl RunAssessment {
    pub fn build_health_map(&self, run: &Run, query: &MapQuery) -> HealthMap {
        let number = query.execution.unwrap_or_else(|| run.get_latest_execution());
        let mut states = Vec::new();
        if let Some(execution) = self.executions.get(number as usize) {
            let steps = run.get_steps();
            let steps = steps.iter().filter(|step| step.id.execution == number);
            states.extend(steps.map(|step| (step.id, execution.get_step_state(step))));
            let missing_steps = execution.coverage.iter_missing_steps();
            states.extend(missing_steps.map(|id| (id, StepState::NoData)));
            states.sort_unstable();
        }
        build_health_map(&states, query.columns)
    }
}

/// What determines the state of each step of one execution.
pub(super) struct ExecutionStates {
    pub coverage: Coverage,
    /// The state of the non-finite steps that have no finding.
    pub pattern_states: HashMap<NonFinitePattern, StepState>,
    pub origin_step: Option<StepId>,
}

impl ExecutionStates {
    fn get_step_state(&self, step: &StepInfo) -> StepState {
        if self.origin_step == Some(step.id) {
            return StepState::Origin;
        }
        if step.is_pending {
            return StepState::Pending;
        }
        let pattern = NonFinitePattern::from_step(step);
        let assessed = pattern.and_then(|pattern| self.pattern_states.get(&pattern).copied());
        match (assessed, get_step_health(step)) {
            (None, Health::Nan) => StepState::Nan,
            (None, Health::Inf) => StepState::Inf,
            (None, Health::NoData) => StepState::NoData,
            _ if !self.coverage.is_step_complete(step) => StepState::Incomplete,
            _ => assessed.unwrap_or(StepState::Finite),
        }
    }

    fn memory_bytes(&self) -> usize {
        self.coverage.memory_bytes()
            + self.pattern_states.capacity() * size_of::<(NonFinitePattern, StepState)>()
    }
}

impl MemorySize for RunAssessment {
    fn memory_bytes(&self) -> usize {
        let Diagnosis { path, benign_values, ranks, growth_path: build_up, .. } = &self.diagnosis;
        let entry_count = path.len() + benign_values.len() + ranks.len() + build_up.len();
        (entry_count + FIXED_ENTRY_COUNT) * ENTRY_BYTES
            + self.executions.iter().map(ExecutionStates::memory_bytes).sum::<usize>()
    }
}
