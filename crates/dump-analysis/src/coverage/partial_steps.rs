//! Selects, from tensor counts, the steps that may be partial and the steps to check them against.
//!
//! Steps with equal counts share one decision, so a long run loads few of them.

use super::gap::Gap;
use super::graph_nodes::count_missing_kernels;
use super::scope::{Scope, SizedStep};
use super::shortfall::{
    StepPosition, ends_early, lacks_tensors_of_iteration, lacks_tensors_of_rank,
};
use dump_api::StepId;
use dump_store::Result;
use foldhash::HashMap;
use itertools::Itertools;
use std::collections::BTreeMap;

/// The number of larger steps of other ranks, each of a different size, that a step is checked
/// against. Pipeline stages have three sizes: the first, the inner ones and the last.
const MAX_RANK_PEERS: usize = 3;

/// One graph in one step.
#[derive(Clone, Copy)]
struct GraphRun<'a> {
    step: &'a SizedStep<'a>,
    tensor_count: u64,
    is_last_step: bool,
}

/// Returns at most one gap for each step, sorted by step. `steps` are sorted and not empty.
pub(super) fn find_partial_steps(scope: &Scope<'_>, steps: &[SizedStep<'_>]) -> Result<Vec<Gap>> {
    if scope.is_conditional() || scope.run.is_single_file() {
        return Ok(Vec::new());
    }
    let mut search = Search {
        scope,
        gaps: BTreeMap::new(),
        iteration_decisions: HashMap::default(),
        rank_decisions: HashMap::default(),
        missing_kernel_counts: HashMap::default(),
    };
    let steps_by_iteration = steps.iter().into_group_map_by(|step| step.info.id.iteration);
    for rank_steps in steps.chunk_by(|left, right| left.info.id.rank == right.info.id.rank) {
        let timelines = group_by_graph(rank_steps);
        for (&graph, timeline) in &timelines {
            search.check_against_iterations(graph, timeline)?;
        }
        if let Some(last) = find_unconfirmed_last_step(rank_steps) {
            search.check_against_ranks(last, &steps_by_iteration[&last.info.id.iteration])?;
        }
        for (&graph, timeline) in &timelines {
            if let Some(graph) = graph {
                search.check_against_graph_files(graph, timeline)?;
            }
        }
    }
    Ok(search.gaps.into_values().collect())
}

/// Returns the last of a rank's steps if it is larger than all others, so that none of these shows
/// where it should end.
pub(super) fn find_unconfirmed_last_step<'s, 'a>(
    rank_steps: &'s [SizedStep<'a>],
) -> Option<&'s SizedStep<'a>> {
    let (last, earlier) = rank_steps.split_last()?;
    let is_largest = earlier.iter().all(|step| step.count_tensors() < last.count_tensors());
    if is_largest { Some(last) } else { None }
}

fn group_by_graph<'a>(rank_steps: &'a [SizedStep<'a>]) -> BTreeMap<Option<u32>, Vec<GraphRun<'a>>> {
    let mut timelines = BTreeMap::<_, Vec<_>>::new();
    for (index, step) in rank_steps.iter().enumerate() {
        for size in &step.graphs {
            let is_last_step = index + 1 == rank_steps.len();
            let run = GraphRun { step, tensor_count: size.tensor_count, is_last_step };
            timelines.entry(size.graph).or_default().push(run);
        }
    }
    timelines
}

struct Search<'a> {
    scope: &'a Scope<'a>,
    gaps: BTreeMap<StepId, Gap>,
    /// By graph, tensor count, the rank's largest count, and whether the step is the last: the
    /// number of tensors that the step lacks.
    iteration_decisions: HashMap<(Option<u32>, u64, u64, bool), Option<u64>>,
    /// By tensor count: the expected count, if the step is partial.
    rank_decisions: HashMap<u64, Option<u64>>,
    /// By graph, tensor count, and whether another iteration has the same count.
    missing_kernel_counts: HashMap<(u32, u64, bool), u64>,
}

impl Search<'_> {
    /// Checks each run of a graph against the nearest larger one on the same rank.
    fn check_against_iterations(
        &mut self,
        graph: Option<u32>,
        timeline: &[GraphRun<'_>],
    ) -> Result<()> {
        let max_count = timeline.iter().map(|run| run.tensor_count).max().unwrap_or(0);
        for (index, run) in timeline.iter().enumerate() {
            let count = run.tensor_count;
            // Eager steps vary in size, and the job completed each one that has a successor.
            let is_ordinary = graph.is_none() && !run.is_last_step && count * 2 >= max_count;
            if count == max_count || is_ordinary {
                continue;
            }
            let key = (graph, count, max_count, run.is_last_step);
            if !self.iteration_decisions.contains_key(&key) {
                let missing_count = self.count_missing_tensors(graph, timeline, index)?;
                self.iteration_decisions.insert(key, missing_count);
            }
            if let Some(missing_count) = self.iteration_decisions[&key] {
                self.add_missing_tensors(run.step, run.step.count_tensors() + missing_count);
            }
        }
        Ok(())
    }

    fn count_missing_tensors(
        &self,
        graph: Option<u32>,
        timeline: &[GraphRun<'_>],
        index: usize,
    ) -> Result<Option<u64>> {
        let (run, earlier) = (timeline[index], &timeline[..index]);
        let mut neighbors = earlier.iter().rev().interleave(&timeline[index + 1..]);
        let Some(peer) = neighbors.find(|peer| peer.tensor_count > run.tensor_count) else {
            return Ok(None);
        };
        let position = if earlier.iter().any(|other| other.tensor_count == run.tensor_count) {
            StepPosition::Repeated
        } else if run.is_last_step {
            StepPosition::Last
        } else {
            StepPosition::Inner
        };
        let step_graph = self.scope.load_step(run.step.info.id)?;
        let peer_graph = self.scope.load_step(peer.step.info.id)?;
        let is_partial = lacks_tensors_of_iteration(&step_graph, &peer_graph, graph, position);
        Ok(if is_partial { Some(peer.tensor_count - run.tensor_count) } else { None })
    }

    fn check_against_ranks(
        &mut self,
        step: &SizedStep<'_>,
        peers: &[&SizedStep<'_>],
    ) -> Result<()> {
        let count = step.count_tensors();
        if !self.rank_decisions.contains_key(&count) {
            let larger = peers.iter().filter(|peer| peer.count_tensors() > count);
            let mut expected_count = None;
            for peer in larger.unique_by(|peer| peer.count_tensors()).take(MAX_RANK_PEERS) {
                let step_graph = self.scope.load_step(step.info.id)?;
                let peer_graph = self.scope.load_step(peer.info.id)?;
                if ends_early(&step_graph, &peer_graph, StepPosition::Last)
                    || lacks_tensors_of_rank(&step_graph, &peer_graph)
                {
                    expected_count = Some(peer.count_tensors());
                    break;
                }
            }
            self.rank_decisions.insert(count, expected_count);
        }
        if let Some(expected_count) = self.rank_decisions[&count] {
            self.add_missing_tensors(step, expected_count);
        }
        Ok(())
    }

    /// Checks the largest runs of a graph, against which the others were checked.
    fn check_against_graph_files(&mut self, graph: u32, timeline: &[GraphRun<'_>]) -> Result<()> {
        let largest_runs = timeline.iter().max_set_by_key(|run| run.tensor_count);
        let (first, is_repeated) = (largest_runs[0], largest_runs.len() > 1);
        // Without a config, only an interruption is distinguishable from a selection of kernels.
        if !first.is_last_step && self.scope.get_own_config().is_none() {
            return Ok(());
        }
        let key = (graph, first.tensor_count, is_repeated);
        if !self.missing_kernel_counts.contains_key(&key) {
            let count = count_missing_kernels(self.scope, first.step.info.id, graph, is_repeated)?;
            self.missing_kernel_counts.insert(key, count);
        }
        let missing_count = self.missing_kernel_counts[&key];
        if missing_count > 0 {
            for step in largest_runs.iter().map(|run| run.step.info.id) {
                self.gaps.entry(step).or_insert(Gap::MissingKernels { step, missing_count });
            }
        }
        Ok(())
    }

    fn add_missing_tensors(&mut self, step: &SizedStep<'_>, expected_count: u64) {
        let (step, tensor_count) = (step.info.id, step.count_tensors());
        self.gaps.entry(step).or_insert(Gap::MissingTensors { step, tensor_count, expected_count });
    }
}
