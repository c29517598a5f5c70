//! Reads the signatures of weights on all ranks and in all iterations.

use super::signature::Signature;
use crate::rules::evaluation::context::CheckContext;
use crate::series::{RunSeries, StatisticsCell, StatisticsRow};
use dump_core::model::CallKind;
use dump_graph::{LinkSource, StepGraph};
use dump_store::{Plane, Result, StatisticsSeries};
use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;
use std::collections::BTreeMap;

/// A tensor on one rank at one time.
#[derive(Clone, Copy)]
pub struct WeightState {
    pub step: usize,
    pub signature: Signature,
}

pub type StatesByRank = BTreeMap<u32, WeightState>;

/// The finite states of one tensor.
pub struct WeightHistory {
    pub tensor: usize,
    /// By time. No entry is empty.
    pub states: Vec<StatesByRank>,
}

pub struct HistoryReader<'a> {
    context: &'a CheckContext<'a>,
    /// By saved parameter: an input that shows its value before the step's update.
    initial_values: HashMap<usize, usize>,
}

impl<'a> HistoryReader<'a> {
    pub fn new(context: &'a CheckContext<'a>) -> Result<Self> {
        let mut initial_values = HashMap::default();
        if context.series.run.has_graph_files() {
            initial_values = find_initial_values(context.series, context.iterations[0][0])?;
        }
        Ok(Self { context, initial_values })
    }

    /// Applies `visit` to the history of each of `tensors` in the first `iteration_count`
    /// iterations, in parallel. The results are in the order of `tensors`.
    pub fn map_histories<T: Send>(
        &self,
        tensors: &[usize],
        iteration_count: usize,
        visit: impl Fn(&WeightHistory) -> T + Sync,
    ) -> Result<Vec<T>> {
        let series = self.context.series;
        let iterations = &self.context.iterations[..iteration_count];
        let steps = iterations.iter().flatten().copied().sorted().collect_vec();
        let planes = [&StatisticsCell::PLANES[..], &[Plane::Checksum]].concat();
        let batches = StatisticsSeries::split_into_batches(tensors, steps.len());
        let results = batches.par_iter().map(|batch| {
            series.task.check_cancelled()?;
            let initial = batch.iter().filter_map(|tensor| self.initial_values.get(tensor));
            let rows = batch.iter().chain(initial).copied().sorted().dedup().collect_vec();
            let grid = series.statistics.read_grid(&planes, &rows, &steps)?;
            let read_states = |tensor: usize, iteration: &[usize]| {
                let row = StatisticsRow::new(&grid, rows.partition_point(|&row| row < tensor));
                let mut states = BTreeMap::new();
                for &step in iteration {
                    let cell = row.get_cell(steps.partition_point(|&other| other < step));
                    let signature = Signature::from_cell(cell);
                    if cell.is_finite() && signature.has_content() {
                        states
                            .insert(series.get_step_id(step).rank, WeightState { step, signature });
                    }
                }
                states
            };
            let visit_tensor = |&tensor: &usize| {
                let initial = self.initial_values.get(&tensor);
                let initial = initial.map(|&input| read_states(input, &iterations[0]));
                let later = iterations.iter().map(|iteration| read_states(tensor, iteration));
                let states = initial.into_iter().chain(later).filter(|states| !states.is_empty());
                visit(&WeightHistory { tensor, states: states.collect() })
            };
            Ok(batch.iter().map(visit_tensor).collect_vec())
        });
        Ok(results.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }
}

/// A kernel dump saves its parameters after the update, so only a reader shows the initial value.
fn find_initial_values(series: &RunSeries<'_>, step: usize) -> Result<HashMap<usize, usize>> {
    let graph = StepGraph::new(series.store, series.load_step(step)?);
    let find_index = |id| Some(series.statistics.tensors.find(graph.get_tensor(id).key())?.index);
    let mut initial_values = HashMap::default();
    for link in graph.step().table.calls().flat_map(|call| graph.dataflow().get_inputs(call)) {
        if let LinkSource::State { variable, writer: None } = link.source
            && !graph.get_traits(link.call).is_input_overwritten(link.slot)
            && let Some(saved) = graph.dataflow().get_variable(variable).saved_tensor
            && graph.get_tensor(saved).kind == CallKind::Parameter
            && let Some((parameter, input)) =
                find_index(saved).zip(link.tensor.and_then(find_index))
        {
            initial_values.entry(parameter).or_insert(input);
        }
    }
    Ok(initial_values)
}
