//! Identifies the weight input of an optimizer call with a saved parameter: by equal statistics,
//! or else by the graph files.

use dump_api::StepId;
use dump_core::Stat;
use dump_core::model::TensorKey;
use dump_graph::StepGraph;
use dump_store::{Plane, Result, SeriesTensor, StatisticsGrid, StatisticsSeries};
use foldhash::HashMap;
use itertools::Itertools;
use std::collections::BTreeMap;
use std::ops::Range;

const FINGERPRINT_STATS: [Stat; 4] = [Stat::Count, Stat::L2, Stat::Max, Stat::Mean];
/// The number of adjacent steps that are read at each end of a timeline. A device may save an
/// input before the update, and it then equals the parameter of the previous step.
const ADJACENT_STEP_COUNT: usize = 2;

type Fingerprint = [u64; FINGERPRINT_STATS.len()];

/// By index into the saved parameters: the ranks on which an input is that parameter. There can be
/// several, because pipeline stages give the same call name to the updates of different weights.
pub type ParameterMatches = BTreeMap<usize, Vec<u32>>;

/// Loads a step of a run that has graph files.
pub type GraphLoader<'a> = dyn Fn(StepId) -> Result<StepGraph<'a>> + 'a;

/// Returns the matches of each of `inputs` among `parameters`.
pub fn match_inputs_to_parameters(
    statistics: &StatisticsSeries,
    inputs: &[SeriesTensor<'_>],
    parameters: &[SeriesTensor<'_>],
    load_graph: Option<&GraphLoader<'_>>,
) -> Result<Vec<ParameterMatches>> {
    let mut matches = vec![ParameterMatches::new(); inputs.len()];
    if inputs.is_empty() || parameters.is_empty() {
        return Ok(matches);
    }
    let steps_by_timeline = statistics.list_timelines().into_iter().map(select_steps).collect_vec();
    let tensors = inputs.iter().chain(parameters).map(|tensor| tensor.index).collect_vec();
    let planes = [&FINGERPRINT_STATS.map(Plane::Stat)[..], &[Plane::State]].concat();
    for batch in StatisticsSeries::split_into_batches(&steps_by_timeline, tensors.len()) {
        let grid = statistics.read_grid(&planes, &tensors, &batch.concat())?;
        let mut columns = 0..0;
        for steps in batch {
            columns = columns.end..columns.end + steps.len();
            let rank = statistics.steps[steps[0]].rank;
            let parameter_by_fingerprint =
                index_parameters(&grid, parameters, inputs.len(), columns.clone());
            let mut parameter_by_input = None;
            for (row, input_matches) in matches.iter_mut().enumerate() {
                // Later steps go first, because different weights can be initialized alike.
                let mut parameter_index = columns.clone().rev().find_map(|column| {
                    *parameter_by_fingerprint.get(&compute_fingerprint(&grid, row, column)?)?
                });
                // Statistics identify no weight that is all NaN, or that equals another one.
                if parameter_index.is_none()
                    && let Some(load_graph) = load_graph
                    && let Some(offset) =
                        columns.clone().position(|column| grid.get_state(row, column).is_some())
                {
                    if parameter_by_input.is_none() {
                        let graph = load_graph(statistics.steps[steps[offset]])?;
                        parameter_by_input = Some(link_inputs_to_parameters(&graph, parameters));
                    }
                    parameter_index = parameter_by_input
                        .as_ref()
                        .and_then(|links| links.get(&inputs[row].key))
                        .copied();
                }
                if let Some(parameter_index) = parameter_index {
                    input_matches.entry(parameter_index).or_default().push(rank);
                }
            }
        }
    }
    Ok(matches)
}

/// Maps each input that reads a saved parameter to the index of that in `parameters`.
fn link_inputs_to_parameters(
    graph: &StepGraph<'_>,
    parameters: &[SeriesTensor<'_>],
) -> HashMap<TensorKey, usize> {
    let index_by_key: HashMap<TensorKey, usize> =
        parameters.iter().map(|parameter| parameter.key).zip(0..).collect();
    let dataflow = graph.dataflow();
    let links = graph.step().table.calls().flat_map(|call| dataflow.get_inputs(call));
    links
        .filter(|link| link.is_exact)
        .filter_map(|link| {
            let saved_tensor = dataflow.get_variable(link.source.get_variable()?).saved_tensor?;
            let index = index_by_key.get(&graph.get_tensor(saved_tensor).key())?;
            Some((graph.get_tensor(link.tensor?).key(), *index))
        })
        .collect()
}

fn select_steps(timeline: Range<usize>) -> Vec<usize> {
    let first_steps = timeline.clone().take(ADJACENT_STEP_COUNT);
    first_steps.chain(timeline.rev().take(ADJACENT_STEP_COUNT)).sorted().dedup().collect()
}

/// Maps each fingerprint to an index into `parameters`, whose rows start at `first_row`. The value
/// is `None` if parameters with different names share the fingerprint.
fn index_parameters(
    grid: &StatisticsGrid,
    parameters: &[SeriesTensor<'_>],
    first_row: usize,
    columns: Range<usize>,
) -> HashMap<Fingerprint, Option<usize>> {
    let mut parameter_by_fingerprint = HashMap::default();
    for (index, parameter) in parameters.iter().enumerate() {
        for column in columns.clone() {
            let Some(fingerprint) = compute_fingerprint(grid, first_row + index, column) else {
                continue;
            };
            let entry = parameter_by_fingerprint.entry(fingerprint).or_insert(Some(index));
            if entry.is_some_and(|first| parameters[first].op_name() != parameter.op_name()) {
                *entry = None;
            }
        }
    }
    parameter_by_fingerprint
}

/// Returns `None` if only the element count is known, which does not identify a tensor.
fn compute_fingerprint(grid: &StatisticsGrid, row: usize, column: usize) -> Option<Fingerprint> {
    let values = FINGERPRINT_STATS.map(|stat| grid.get(stat, row, column));
    let [_count, value_stats @ ..] = values;
    if value_stats.iter().any(|value| value.is_finite()) {
        Some(values.map(f64::to_bits))
    } else {
        None
    }
}
