//! The state that each pattern of an execution was given.

use super::benign_values::EntryId;
use crate::diagnosis::findings::Gap;
use crate::diagnosis::steps::{NonFiniteGraph, NonFinitePattern};
use dump_api::{NonFiniteKind, StepState};
use dump_core::model::TensorId;
use dump_store::StepInfo;
use foldhash::HashMap;
use itertools::Itertools;

#[derive(Default)]
struct Assessment {
    /// `None` while the pattern belongs to a finding.
    state: Option<StepState>,
    benign_entries: Vec<EntryId>,
}

#[derive(Default)]
pub struct PatternStates {
    assessments: HashMap<NonFinitePattern, Assessment>,
    /// The values whose impact cannot be determined from the dump.
    gaps: Vec<Gap>,
}

impl PatternStates {
    pub fn mark_faulty(&mut self, pattern: NonFinitePattern, benign_entries: Vec<EntryId>) {
        self.assessments.insert(pattern, Assessment { state: None, benign_entries });
    }

    pub fn mark_benign(&mut self, pattern: NonFinitePattern, benign_entries: Vec<EntryId>) {
        let state = Some(StepState::Benign);
        self.assessments.insert(pattern, Assessment { state, benign_entries });
    }

    /// `entries` are added to those that the patterns already have.
    pub fn mark_skipped(&mut self, patterns: &[NonFinitePattern], entries: &[EntryId]) {
        for &pattern in patterns {
            let assessment = self.assessments.entry(pattern).or_default();
            assessment.state = Some(StepState::Skipped);
            assessment.benign_entries.extend(entries);
        }
    }

    /// Marks `patterns` as neither faulty nor benign, and records a gap that names `tensor`.
    pub fn mark_inconclusive(
        &mut self,
        patterns: &[NonFinitePattern],
        graph: &NonFiniteGraph<'_>,
        tensor: TensorId,
    ) {
        self.gaps.push(Gap::UnknownImpact {
            step: graph.step().id,
            op_name: graph.get_tensor(tensor).call().op_name().to_owned(),
            kind: NonFiniteKind::from_non_finite(graph.get_non_finite(tensor)),
        });
        for &pattern in patterns {
            self.assessments.entry(pattern).or_default().state = Some(StepState::Incomplete);
        }
    }

    pub fn contains(&self, pattern: NonFinitePattern) -> bool {
        self.assessments.contains_key(&pattern)
    }

    pub fn get_benign_entries(&self, pattern: NonFinitePattern) -> &[EntryId] {
        self.assessments.get(&pattern).map_or(&[], |assessment| &assessment.benign_entries)
    }

    /// Returns `None` if the pattern of `step` belongs to a finding, or is not assessed.
    pub fn get_step_state(&self, step: &StepInfo) -> Option<StepState> {
        match NonFinitePattern::from_step(step) {
            Some(pattern) => self.assessments.get(&pattern)?.state,
            None => Some(StepState::Finite),
        }
    }

    /// `steps` must be sorted by iteration.
    pub fn count_skipped_iterations(&self, steps: &[&StepInfo]) -> u64 {
        let skipped_steps =
            steps.iter().filter(|step| self.get_step_state(step) == Some(StepState::Skipped));
        skipped_steps.map(|step| step.id.iteration).dedup().count() as u64
    }

    /// Iterates over the patterns that belong to no finding.
    pub fn iter(&self) -> impl Iterator<Item = (NonFinitePattern, StepState)> {
        let assessments = self.assessments.iter();
        assessments.filter_map(|(&pattern, assessment)| Some((pattern, assessment.state?)))
    }

    pub fn into_gaps(self) -> Vec<Gap> {
        self.gaps
    }
}
