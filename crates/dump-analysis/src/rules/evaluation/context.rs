//! The read-only inputs of a check.

use crate::rules::config::Rule;
use crate::rules::findings::{Cause, Finding};
use crate::series::{MIN_RANK_COUNT, RunSeries, TrainingState};
use dump_api::StepId;
use dump_core::model::TensorKey;
use dump_store::Result;
use itertools::Itertools;
use std::ops::Range;

/// The steps of all ranks in one iteration of one execution.
pub type RankGroup = Vec<usize>;

pub struct CheckContext<'a> {
    /// Has the timelines of one execution.
    pub series: &'a RunSeries<'a>,
    pub reference: Option<&'a RunSeries<'a>>,
    /// The enabled rules.
    pub rules: Vec<&'a Rule>,
    pub training: TrainingState<'a>,
    /// By timeline of `series`: the corresponding steps of `reference`. Empty without a reference.
    pub reference_timelines: Vec<Range<usize>>,
    /// The steps of each iteration, in order of iteration and then of rank.
    pub iterations: Vec<RankGroup>,
    /// The iterations that have at least [`MIN_RANK_COUNT`] ranks.
    pub rank_groups: Vec<RankGroup>,
}

impl<'a> CheckContext<'a> {
    pub fn new(
        series: &'a RunSeries<'a>,
        reference: Option<&'a RunSeries<'a>>,
        rules: Vec<&'a Rule>,
    ) -> Result<Self> {
        let mut reference_timelines = Vec::new();
        if let Some(reference) = reference {
            for timeline in &series.timelines {
                let rank = series.get_step_id(timeline.start).rank;
                reference_timelines.push(reference.find_counterpart_timeline(rank));
            }
        }
        let (training, iterations) = (TrainingState::compute(series)?, group_by_iteration(series));
        let rank_groups =
            iterations.iter().filter(|steps| steps.len() >= MIN_RANK_COUNT).cloned().collect();
        Ok(Self {
            series,
            reference,
            rules,
            training,
            reference_timelines,
            iterations,
            rank_groups,
        })
    }

    /// Returns `None` if `rule` does not cover `step_id`, that step is in an earlier execution, or
    /// the series does not have the tensor.
    pub fn build_finding(
        &self,
        rule: usize,
        step_id: StepId,
        key: TensorKey,
        cause: Cause,
    ) -> Option<Finding> {
        let timeline = self.series.timelines.first()?;
        let is_checked = step_id.execution == self.series.get_step_id(timeline.start).execution;
        if !is_checked || !self.rules[rule].scope.covers_step(step_id) {
            return None;
        }
        let tensor = self.series.statistics.tensors.find(key)?.index;
        Some(Finding {
            rule,
            tensor,
            step: self.series.statistics.find_step_index(step_id)?,
            cause,
        })
    }
}

fn group_by_iteration(series: &RunSeries<'_>) -> Vec<RankGroup> {
    let get_iteration = |&step: &usize| series.get_step_id(step).iteration;
    let steps =
        series.timelines.iter().cloned().flatten().sorted_by_key(get_iteration).collect_vec();
    steps.chunk_by(|a, b| get_iteration(a) == get_iteration(b)).map(<[usize]>::to_vec).collect()
}
