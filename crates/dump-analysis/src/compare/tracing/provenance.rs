//! Finds the source of an input whose difference no compared call explains.

use crate::compare::calls::{GraphPair, classify_parameter};
use crate::compare::links::StepLinks;
use crate::compare::pair_table::PairTable;
use crate::compare::sides::{Side, Sides};
use dump_core::model::{CallKind, Tensor};
use dump_graph::{LinkSource, StepGraph, VariableKind};

/// The largest distance between the signatures of a weight before and after one update.
const MAX_UPDATE_DISTANCE: f64 = 0.2;

/// Each string is the name of a variable or of a call.
pub enum InputProvenance {
    Weight(String),
    Batch(String),
    Constant,
    /// A call that only the reference applies to the value.
    UnmatchedProducer(String),
    /// Two calls that are not counterparts of each other.
    DifferentProducers {
        names: Sides<String>,
        /// Whether each of the two has another counterpart.
        are_both_matched: bool,
    },
    /// A compared call on one side, and none on the other.
    OneSidedProducer {
        side: Side,
        name: String,
    },
    /// The graphs link the input to results that agree, and it no longer equals them.
    Overwritten,
    Unknown,
}

/// Traces the input, or the saved value, in `row`.
pub fn trace_input(
    table: &PairTable,
    graphs: GraphPair<'_>,
    links: Sides<&StepLinks>,
    row: usize,
) -> InputProvenance {
    let pair = table.get_pair(row);
    let producers = Sides::from_fn(|side| {
        Some(graphs[side].get_tensor(links[side].find_producer(pair.ids[side]?)?))
    });
    let is_input = table.is_input(row);
    if is_input && let Some(producers) = producers.transpose() {
        return compare_producers(table, links.reference, producers);
    }
    let provenance = trace_external_input(table, graphs.target, row);
    for side in Side::BOTH {
        if let (InputProvenance::Unknown, Some(producer)) = (&provenance, producers[side])
            && is_input
            && pair.difference.signatures[side].is_distinctive()
        {
            return InputProvenance::OneSidedProducer { side, name: get_call_name(producer) };
        }
    }
    provenance
}

fn get_call_name(tensor: Tensor<'_>) -> String {
    tensor.call().op_name().to_owned()
}

fn compare_producers(
    table: &PairTable,
    reference_links: &StepLinks,
    producers: Sides<Tensor<'_>>,
) -> InputProvenance {
    let counterparts = Sides::from_fn(|side| table.find_counterpart(side, producers[side].id()));
    let expected = counterparts.target.map(Tensor::id);
    if expected == Some(producers.reference.id()) {
        return InputProvenance::Overwritten;
    }
    let mut operands = reference_links.iter_producers(producers.reference.call());
    if counterparts.reference.is_none() && operands.any(|operand| Some(operand) == expected) {
        return InputProvenance::UnmatchedProducer(get_call_name(producers.reference));
    }
    let names = producers.map(|producer| match producer.call().outputs().count() {
        0 | 1 => get_call_name(producer),
        _ => format!("{} output.{}", producer.call().op_name(), producer.slot),
    });
    InputProvenance::DifferentProducers {
        names,
        are_both_matched: counterparts.iter().all(Option::is_some),
    }
}

/// Traces an input to a variable or a constant.
fn trace_external_input(table: &PairTable, graph: &StepGraph<'_>, row: usize) -> InputProvenance {
    let (tensor, dataflow) = (table.get_tensor(row), graph.dataflow());
    let source = dataflow.find_input(tensor).map_or(LinkSource::Unknown, |link| link.source);
    let get_name = |variable| dataflow.get_variable(variable).name.clone();
    match (source, find_equal_parameter(table, row)) {
        (LinkSource::State { variable, .. }, _) => InputProvenance::Weight(get_name(variable)),
        (LinkSource::Batch { variable }, _) => InputProvenance::Batch(get_name(variable)),
        (LinkSource::Constant, _) => InputProvenance::Constant,
        (_, Some(parameter_row)) => describe_parameter(table, parameter_row),
        (LinkSource::Output(_) | LinkSource::Undumped { .. }, None) => InputProvenance::Unknown,
        (LinkSource::Unknown, None) => match find_updated_parameter(table, row) {
            Some(parameter_row) => describe_parameter(table, parameter_row),
            None => InputProvenance::Unknown,
        },
    }
}

fn iter_parameter_rows(table: &PairTable) -> impl Iterator<Item = usize> {
    table.get_rows().filter(|&row| table.get_call(row).kind() == CallKind::Parameter)
}

fn find_equal_parameter(table: &PairTable, row: usize) -> Option<usize> {
    let compute_fingerprint = |row: usize| table.get_pair(row).difference.compute_fingerprint();
    iter_parameter_rows(table).find(|&other| compute_fingerprint(other) == compute_fingerprint(row))
}

/// Returns the unequal parameter that is closest to the input in `row`, within one update.
fn find_updated_parameter(table: &PairTable, row: usize) -> Option<usize> {
    let input = &table.get_pair(row).difference;
    let candidates = iter_parameter_rows(table).filter_map(|parameter_row| {
        let parameter = &table.get_pair(parameter_row).difference;
        let distance = parameter.signatures.reference.compute_distance(input.signatures.reference);
        let is_candidate = parameter.shapes == input.shapes
            && parameter.is_unequal
            && distance < MAX_UPDATE_DISTANCE;
        if is_candidate { Some((distance, parameter_row)) } else { None }
    });
    candidates.min_by(|(left, _), (right, _)| left.total_cmp(right)).map(|(_, row)| row)
}

fn describe_parameter(table: &PairTable, row: usize) -> InputProvenance {
    let call = table.get_call(row);
    match classify_parameter(call) {
        Some(VariableKind::Batch) => InputProvenance::Batch(call.op_name().to_owned()),
        _ => InputProvenance::Weight(call.op_name().to_owned()),
    }
}
