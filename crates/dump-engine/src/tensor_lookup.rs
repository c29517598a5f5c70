//! Finds the one tensor of a volume that has given coordinates.

use crate::export::{COLUMNS, Column, StepTensor};
use crate::step_filter::StepFilter;
use crate::volume::IndexedVolume;
use dump_analysis::coverage::format_ranges;
use dump_analysis::name_filter::CallSearch;
use dump_core::message;
use dump_core::model::{Call, Io, Tensor, TensorId};
use dump_graph::StepStructure;
use dump_store::{Error, Result, Step, Store, TaskContext};
use itertools::Itertools;
use serde::Deserialize;
use std::sync::Arc;

/// The most names that an error lists.
const MAX_LISTED_NAMES: usize = 5;
/// The columns in which two matches of a lookup can differ.
const OPTIONAL_COORDINATES: [&str; 8] =
    ["run", "execution", "rank", "graph", "iteration", "op_type", "occurrence", "item"];

/// A field that is `None` may have any value, provided that only one tensor matches.
#[derive(Clone, Debug, Deserialize)]
pub struct TensorLookup {
    #[serde(flatten)]
    pub steps: StepFilter,
    pub graph: Option<u32>,
    pub op_type: Option<String>,
    /// The exact name in the dump.
    pub op_name: String,
    pub occurrence: Option<u32>,
    pub io: Io,
    pub slot: u32,
    pub item: Option<String>,
}

type Match = (Arc<Step>, TensorId);

impl TensorLookup {
    /// Stops at the second match, so an ambiguous lookup does not load every step.
    pub(crate) fn find_tensor(
        &self,
        store: &Store,
        volume: &IndexedVolume,
        task: &TaskContext,
    ) -> Result<Match> {
        let mut matches = Vec::new();
        // The step that best explains a failure: one that has the call, or else the largest.
        let mut example_step: Option<((bool, usize), Arc<Step>)> = None;
        for run in volume.runs() {
            for info in run.get_steps().iter().filter(|info| self.steps.matches(&run.name, info.id))
            {
                task.check_cancelled()?;
                let step = Arc::new(store.steps.load_step(run, info.id, task)?);
                let calls = self.iter_calls(&step).collect_vec();
                let tensors = calls.iter().flat_map(|call| call.tensors());
                let tensors = tensors.filter(|&tensor| self.matches_port(tensor));
                matches.extend(tensors.map(|tensor| (step.clone(), tensor.id())));
                if let [first, second, ..] = &matches[..] {
                    return Err(self.create_ambiguity_error([first, second]));
                }
                let score = (!calls.is_empty(), step.table.calls().len());
                if example_step.as_ref().is_none_or(|(best_score, _)| score > *best_score) {
                    example_step = Some((score, step.clone()));
                }
            }
        }
        match (matches.pop(), example_step) {
            (Some(only_match), _) => Ok(only_match),
            (None, Some((_, step))) => Err(self.create_missing_tensor_error(store, &step)),
            (None, None) => Err(create_missing_step_error(volume)),
        }
    }

    fn iter_calls<'a>(&self, step: &'a Step) -> impl Iterator<Item = Call<'a>> {
        step.table.calls().filter(|call| {
            call.op_name() == self.op_name
                && self.op_type.as_ref().is_none_or(|op_type| op_type == call.op_type())
                && self.graph.is_none_or(|graph| Some(graph) == call.graph())
                && self.occurrence.is_none_or(|occurrence| occurrence == call.occurrence())
        })
    }

    fn matches_port(&self, tensor: Tensor<'_>) -> bool {
        (tensor.io, tensor.slot) == (self.io, self.slot)
            && self.item.as_deref().is_none_or(|item| Some(item) == tensor.item())
    }

    fn create_ambiguity_error(&self, matches: [&Match; 2]) -> Error {
        let rows =
            matches.map(|(step, id)| StepTensor { step, tensor: step.table.get_tensor(*id) });
        let columns = COLUMNS.iter().filter(|column| OPTIONAL_COORDINATES.contains(&column.name()));
        let mut differences = columns.filter_map(|column| {
            let [first, second] = rows.map(|row| format_coordinate(column, row));
            if first == second {
                return None;
            }
            Some(format!("{} ({first}, {second}, …)", column.name()))
        });
        Error::InvalidRequest(message!(
            "query.lookup_ambiguous",
            "several tensors of %{op_name} match; set %{coordinates}",
            op_name = self.op_name,
            coordinates = differences.join(", ")
        ))
    }

    fn create_missing_tensor_error(&self, store: &Store, step: &Step) -> Error {
        if let Some(call) = self.iter_calls(step).next() {
            return Error::NotFound(message!(
                "query.lookup_without_port",
                "%{op_name} has no %{port}; its tensors are %{ports}",
                op_name = self.op_name,
                port = format_port(self.io, self.slot, self.item.as_deref()),
                ports = (call.tensors())
                    .map(|tensor| format_port(tensor.io, tensor.slot, tensor.item()))
                    .join(", ")
            ));
        }
        let (structure, search) =
            (StepStructure::load(store, step), CallSearch::new(&self.op_name, false));
        let calls = (step.table.calls())
            .filter(|&call| search.as_ref().is_ok_and(|search| search.matches(&structure, call)));
        let names = calls.map(Call::op_name).unique().take(MAX_LISTED_NAMES).collect_vec();
        Error::NotFound(if names.contains(&self.op_name.as_str()) {
            message!(
                "query.lookup_without_occurrence",
                "no call of %{op_name} has the given graph, op_type and occurrence",
                op_name = self.op_name
            )
        } else if names.is_empty() {
            message!(
                "query.lookup_without_call",
                "no call has the op_name %{op_name}",
                op_name = self.op_name
            )
        } else {
            message!(
                "query.lookup_with_similar_calls",
                "no call has the op_name %{op_name}; similar names: %{names}",
                op_name = self.op_name,
                names = names.join(", ")
            )
        })
    }
}

fn create_missing_step_error(volume: &IndexedVolume) -> Error {
    let steps = volume.runs().iter().map(|run| run.get_steps()).collect_vec();
    let ids = steps.iter().flat_map(|steps| steps.iter()).map(|step| step.id).collect_vec();
    let format_numbers = |numbers: Vec<u32>| format_ranges(&numbers);
    Error::NotFound(message!(
        "query.lookup_without_step",
        "no step matches; the dump has runs %{runs}; executions %{executions}; ranks %{ranks}; \
         iterations %{iterations}",
        runs = volume.list_run_names().into_iter().take(MAX_LISTED_NAMES).join(", "),
        executions = format_numbers(ids.iter().map(|id| id.execution).collect()),
        ranks = format_numbers(ids.iter().map(|id| id.rank).collect()),
        iterations = format_numbers(ids.iter().filter_map(|id| id.iteration).collect())
    ))
}

fn format_coordinate(column: &Column, row: StepTensor<'_>) -> String {
    let text = match column {
        Column::Text(_, get_text) => get_text(row).map(|text| format!("{text:?}")),
        Column::Integer(_, get_integer) => get_integer(row).map(|integer| integer.to_string()),
        Column::Shape | Column::Statistic(_) => None,
    };
    text.unwrap_or_else(|| "null".to_owned())
}

fn format_port(io: Io, slot: u32, item: Option<&str>) -> String {
    [io.name(), &slot.to_string()].into_iter().chain(item).join(".")
}
