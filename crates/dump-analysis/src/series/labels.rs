//! The name under which a tensor of a series is shown.

use super::run_series::RunSeries;
use dump_api::{StepId, TensorLabel};
use dump_core::ReadableName;
use dump_core::model::{CallId, CallKey};
use dump_graph::StepGraph;
use dump_store::{Result, SeriesTensor};
use foldhash::HashMap;

/// Labels the tensors of one rank.
pub struct TensorLabeler<'a> {
    series: &'a RunSeries<'a>,
    rank: u32,
    /// The step that gives calls their readable names, and its calls.
    step: Option<(StepGraph<'a>, HashMap<CallKey, CallId>)>,
}

impl<'a> TensorLabeler<'a> {
    /// Takes readable names from the first step of the timeline of `step_id`.
    pub fn from_timeline(series: &'a RunSeries<'a>, step_id: StepId) -> Result<Self> {
        match series.statistics.find_timeline(step_id).next() {
            Some(step) => Self::from_step(series, step),
            None => Ok(Self { series, rank: step_id.rank, step: None }),
        }
    }

    pub fn from_step(series: &'a RunSeries<'a>, step: usize) -> Result<Self> {
        let graph = StepGraph::new(series.store, series.load_step(step)?);
        let calls = graph.step().table.calls().map(|call| (call.key(), call.id())).collect();
        Ok(Self { series, rank: graph.step().id.rank, step: Some((graph, calls)) })
    }

    /// Returns the name of the weight of `tensor`, or else the readable name of its call. A call
    /// that the step lacks keeps its name in the dump.
    pub fn get_readable_name(&self, tensor: SeriesTensor<'_>) -> ReadableName {
        if let Some(weight) = self.series.roles.find_weight(tensor.index, self.rank) {
            return ReadableName::verbatim(&weight.name);
        }
        if let Some((graph, calls)) = &self.step
            && let Some(&call) = calls.get(&tensor.key.call)
        {
            return graph.structure().get_readable_name(graph.get_call(call));
        }
        ReadableName::verbatim(tensor.op_name())
    }

    /// Labels `tensor` with the name of its weight, or else with its call and slot.
    pub fn build_label(&self, tensor: usize) -> TensorLabel {
        let series = self.series;
        let weight = series.roles.find_weight(tensor, self.rank);
        let tensor = series.get_tensor(tensor);
        let detail = if series.roles.get_traits(tensor.index).is_monitored {
            append_occurrence(tensor.op_type().to_owned(), tensor.occurrence)
        } else if weight.is_some() {
            String::new()
        } else {
            append_occurrence(format_slot(tensor), tensor.occurrence)
        };
        TensorLabel {
            tensor_id: tensor.key,
            name: weight.map_or(tensor.op_name(), |weight| &weight.name).to_owned(),
            readable_name: self.get_readable_name(tensor),
            detail,
            role: series.roles.get_role(tensor.index),
        }
    }
}

fn format_slot(tensor: SeriesTensor<'_>) -> String {
    let (io, slot) = (tensor.io().name(), tensor.slot);
    match tensor.item() {
        Some(item) => format!("{io}.{slot}.{item}"),
        None => format!("{io}.{slot}"),
    }
}

fn append_occurrence(text: String, occurrence: u32) -> String {
    if occurrence == 0 { text } else { format!("{text} #{occurrence}") }
}
