//! The view of a whole run that rules and trends use.

use super::cell::StatisticsCell;
use super::parameter_matching::GraphLoader;
use super::roles::TensorRoles;
use super::sample::Sample;
use dump_api::StepId;
use dump_graph::StepGraph;
use dump_store::{
    Result, Run, SeriesTensor, StatisticsGrid, StatisticsSeries, Step, Store, TaskContext,
    compute_hash,
};
use itertools::Itertools;
use std::ops::Range;
use std::sync::Arc;

/// A run with its statistics and the role of each tensor.
pub struct RunSeries<'a> {
    pub store: &'a Store,
    pub run: &'a Arc<Run>,
    pub task: &'a TaskContext,
    /// Changes whenever `statistics` or `roles` does.
    pub version: u64,
    pub statistics: &'a StatisticsSeries,
    pub roles: Arc<TensorRoles>,
    /// The steps of each execution and rank.
    pub timelines: Vec<Range<usize>>,
}

impl<'a> RunSeries<'a> {
    pub fn new(
        store: &'a Store,
        run: &'a Arc<Run>,
        statistics: &'a StatisticsSeries,
        task: &'a TaskContext,
    ) -> Result<Self> {
        let version = compute_hash((statistics.version, run.compute_metadata_version()));
        let load_graph = |id| Ok(StepGraph::new(store, store.steps.load_step(run, id, task)?));
        let roles = store.caches.get_or_compute(version, || {
            let load_graph: &GraphLoader<'_> = &load_graph;
            TensorRoles::compute(
                statistics,
                if run.has_graph_files() { Some(load_graph) } else { None },
            )
        })?;
        Ok(Self {
            store,
            run,
            task,
            version,
            statistics,
            roles,
            timelines: statistics.list_timelines(),
        })
    }

    pub fn get_tensor(&self, tensor: usize) -> SeriesTensor<'a> {
        self.statistics.tensors.get(tensor)
    }

    pub fn get_step_id(&self, step: usize) -> StepId {
        self.statistics.steps[step]
    }

    pub fn get_iteration(&self, step: usize) -> u32 {
        self.statistics.get_iteration(step)
    }

    pub fn get_step_count(&self) -> usize {
        self.statistics.steps.len()
    }

    pub fn load_step(&self, step: usize) -> Result<Step> {
        self.store.steps.load_step(self.run, self.get_step_id(step), self.task)
    }

    /// Reads [`StatisticsCell::PLANES`] of `tensors` in every step, so that a column is a step.
    pub fn read_all_steps(&self, tensors: &[usize]) -> Result<StatisticsGrid> {
        let steps = (0..self.get_step_count()).collect_vec();
        self.statistics.read_grid(&StatisticsCell::PLANES, tensors, &steps)
    }

    /// Returns the timeline of `rank` in the latest execution, to compare with another run. If this
    /// run has a single rank, that one is used for every `rank`. The range is empty if there is none.
    pub fn find_counterpart_timeline(&self, rank: u32) -> Range<usize> {
        let get_rank = |timeline: &Range<usize>| self.get_step_id(timeline.start).rank;
        let has_single_rank = self.timelines.iter().map(get_rank).all_equal();
        let mut timelines = self.timelines.iter().cloned();
        timelines
            .rfind(|timeline| has_single_rank || get_rank(timeline) == rank)
            .unwrap_or_default()
    }

    /// Returns the step of this run to compare with the step `step_id` of another run.
    pub fn find_counterpart_step(&self, step_id: StepId) -> Option<usize> {
        let timeline = self.find_counterpart_timeline(step_id.rank);
        let steps = &self.statistics.steps[timeline.clone()];
        let offset = steps.binary_search_by_key(&step_id.iteration, |step| step.iteration).ok()?;
        Some(timeline.start + offset)
    }

    /// Divides each of `magnitudes` by the reference's magnitude in the same iteration, if there
    /// is one. Both lists are of one timeline, in ascending order of step.
    pub fn compute_ratios(
        &self,
        magnitudes: &[Sample],
        reference: &RunSeries<'_>,
        reference_magnitudes: &[Sample],
    ) -> Vec<Sample> {
        let mut ratios = Vec::new();
        for &sample in magnitudes {
            let search = reference_magnitudes
                .binary_search_by_key(&self.get_iteration(sample.position), |counterpart| {
                    reference.get_iteration(counterpart.position)
                });
            if let Ok(index) = search {
                let value = sample.value / reference_magnitudes[index].value;
                ratios.push(Sample { value, ..sample });
            }
        }
        ratios
    }
}
