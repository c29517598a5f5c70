//! The cause of a divergence that is due to an input.

use super::cause::DivergenceCause;
use super::changes::find_uniform_change;
use super::relation::{is_transposed, read_integer_list};
use crate::compare::arguments::ValueChange;
use crate::compare::calls::{CallInfo, GraphPair, is_saved_after_update};
use crate::compare::links::StepLinks;
use crate::compare::measurement::get_reported_error;
use crate::compare::pair_table::PairTable;
use crate::compare::sides::Sides;
use crate::compare::tracing::{InputProvenance, trace_input};
use dump_graph::{VariableKind, classify_variable_name};
use dump_store::TaskContext;

/// Explains the difference of the input, or the saved value, in `row`.
pub fn explain_input(
    table: &PairTable,
    graphs: GraphPair<'_>,
    links: Sides<&StepLinks>,
    row: usize,
    task: &TaskContext,
) -> DivergenceCause {
    let (tensor, difference) = (table.get_tensor(row), &table.get_pair(row).difference);
    if let Some(change) = read_integer_list(table, graphs, row) {
        return DivergenceCause::Argument(change);
    }
    if difference.has_shape_mismatch() {
        return explain_shape_mismatch(table, row);
    }
    let values = match find_uniform_change(table, row) {
        Some(change) if CallInfo::new(tensor.call()).is_attribute(tensor) => {
            return DivergenceCause::Argument(change);
        }
        change => change.map(|change| change.values),
    };
    let (port, error) = (table.get_location(row).format_port(), get_reported_error(difference));
    let provenance = trace_input(table, graphs, links, row);
    if is_transposed(table, graphs, row, task) {
        return match provenance {
            InputProvenance::Weight(name) => {
                DivergenceCause::TransposedInput { name, is_weight: true }
            }
            _ => DivergenceCause::TransposedInput { name: port, is_weight: false },
        };
    }
    match (provenance, values) {
        (InputProvenance::Weight(name), Some(values)) => {
            DivergenceCause::UniformWeight(ValueChange { name, values })
        }
        (InputProvenance::Weight(name), None) => {
            if classify_variable_name(&name) == VariableKind::LearningRate {
                DivergenceCause::LearningRateSchedule { name }
            } else if is_saved_after_update(tensor.call()) {
                DivergenceCause::UpdatedWeight { name, error }
            } else {
                DivergenceCause::Weight { name, error }
            }
        }
        (InputProvenance::Batch(name), _) => DivergenceCause::Batch { name, error },
        (InputProvenance::Constant | InputProvenance::Unknown, Some(values)) => {
            let input_name = graphs.target.structure().get_input_name(tensor.call(), tensor.slot);
            DivergenceCause::UniformConstant {
                port,
                input_name: input_name.map(str::to_owned),
                values,
            }
        }
        (InputProvenance::Constant, None) => DivergenceCause::Constant { port, error },
        (InputProvenance::Unknown, None) => DivergenceCause::UntracedInput { port, error },
        (InputProvenance::UnmatchedProducer(producer), _) => {
            DivergenceCause::UnmatchedProducer { port, producer }
        }
        (InputProvenance::DifferentProducers { names, are_both_matched }, values) => {
            DivergenceCause::DifferentProducers { port, producers: names, are_both_matched, values }
        }
        (InputProvenance::OneSidedProducer { side, name }, _) => {
            DivergenceCause::OneSidedProducer { port, side, producer: name }
        }
        (InputProvenance::Overwritten, _) => DivergenceCause::OverwrittenInput { port },
    }
}

pub fn explain_shape_mismatch(table: &PairTable, row: usize) -> DivergenceCause {
    let difference = &table.get_pair(row).difference;
    DivergenceCause::Shape {
        port: table.get_location(row).format_port(),
        shapes: difference.shapes.clone(),
        element_counts: difference.get_element_counts(),
    }
}
