//! Selects the most specific cause of a divergence.

use super::cause::DivergenceCause;
use super::input_cause::{explain_input, explain_shape_mismatch};
use super::operator_cause::{explain_criterion, explain_missing_gradient, explain_operator};
use super::region_cause::explain_region;
use super::relation::find_factor;
use super::text::{render_cause, render_factor};
use super::update_cause::explain_update;
use crate::compare::arguments::{ValueChange, find_changed_argument};
use crate::compare::calls::GraphPair;
use crate::compare::finding::Finding;
use crate::compare::inspection::read_row_with_worst_elements;
use crate::compare::pair_table::PairTable;
use crate::compare::sides::Side;
use crate::compare::tracing::{find_differing_input, find_extra_operand, find_nearby_source};
use crate::tensor_rows::find_source_line;
use crate::verify::find_argument_name;
use dump_api::{ComparisonSide, Divergence, PairVerdict, SourceLine};
use dump_core::model::CallId;
use dump_graph::StepGraph;
use dump_store::TaskContext;

/// Describes the divergence in `row`: a result of the step's finding, or a received difference.
pub fn explain_divergence(
    table: &PairTable,
    graphs: GraphPair<'_>,
    row: usize,
    task: &TaskContext,
) -> Divergence {
    let call = table.get_call(row).id();
    let finding = table.result.trace.finding.as_ref();
    let finding = finding.filter(|finding| graphs.target.get_owner(finding.tensor) == call);
    let region = finding.and_then(|finding| finding.region.as_ref());
    let measured_row =
        region.and_then(|region| table.find_row(Side::Target, region.result)).unwrap_or(row);
    let mut source = find_source(graphs, Side::Target, call);
    let mut input_row = None;
    let cause = match (finding, region) {
        (None, _) => explain_receipt(table, row),
        (_, Some(region)) => explain_region(table, graphs, region, measured_row),
        (Some(finding), None) => {
            input_row = find_differing_input(table, graphs.target, row);
            match explain_update(table, graphs, row, task) {
                Some(update) => {
                    source = find_source(graphs, update.side, update.writer);
                    update.cause
                }
                None => explain_call(table, graphs, finding, row, input_row, task),
            }
        }
    };
    tracing::debug!(?cause, call = table.get_call(row).op_name(), "explained a divergence");
    let (category, mut message) = (cause.get_category(), render_cause(&cause));
    if cause.quotes_error()
        && let Some(factor) = find_factor(&table.get_pair(measured_row).difference)
    {
        message = render_factor(message, factor);
    }
    let build_other_row =
        |other: usize| if other == row { None } else { Some(table.build_row(other)) };
    Divergence {
        pair: read_row_with_worst_elements(table, row, graphs.target.store(), task),
        nearby_source: if source.is_none() {
            find_nearby_source(graphs.target, call)
        } else {
            None
        },
        source,
        category,
        cause: message.to_string(),
        cause_message: message,
        input: input_row.and_then(build_other_row),
        effect: build_other_row(measured_row),
        wrong_side: match cause {
            DivergenceCause::WrongKernel { side: Side::Target, .. } => Some(ComparisonSide::Run),
            DivergenceCause::WrongKernel { .. } => Some(ComparisonSide::Reference),
            _ => None,
        },
        parallel_fault: None,
        shards: Vec::new(),
    }
}

/// In a fused collective, an error that no rank sent is attributed to the computation.
fn explain_receipt(table: &PairTable, row: usize) -> DivergenceCause {
    if table.find_communication_call(row).is_some_and(|call| call.is_fused) {
        explain_operator(table, row)
    } else {
        DivergenceCause::Transfer
    }
}

/// Explains the result in `row`, whose call has a counterpart of the same operator.
fn explain_call(
    table: &PairTable,
    graphs: GraphPair<'_>,
    finding: &Finding,
    row: usize,
    input_row: Option<usize>,
    task: &TaskContext,
) -> DivergenceCause {
    let tensors = table.find_both_tensors(row).expect("a finding without a region is matched");
    let calls = tensors.map(|tensor| tensor.call().id());
    let links = finding.links.as_ref().map(|links| &**links);
    if let Some(cause) = explain_criterion(table, row, finding.criterion) {
        cause
    } else if let Some((side, producer)) = find_extra_operand(table, graphs, links, calls) {
        DivergenceCause::ExtraOperand {
            side,
            producer: graphs[side].get_call(producer).op_name().to_owned(),
            source: find_source(graphs, side, producer),
        }
    } else if let Some(cause) = explain_missing_gradient(table, row) {
        cause
    } else if table.get_pair(row).get_verdict() == PairVerdict::ShapeMismatch {
        explain_shape_mismatch(table, row)
    } else if let Some(change) = find_changed_argument(graphs, calls) {
        DivergenceCause::Argument(name_argument(graphs.target, calls.target, change, task))
    } else if let Some(input_row) = input_row {
        explain_input(table, graphs, links, input_row, task)
    } else {
        explain_operator(table, row)
    }
}

/// Replaces a name such as `input.4`, which a hook records for a positional argument, with `eps`.
fn name_argument(
    graph: &StepGraph<'_>,
    call: CallId,
    change: ValueChange,
    task: &TaskContext,
) -> ValueChange {
    let slot = change.name.strip_prefix("input.").and_then(|slot| slot.parse().ok());
    match slot.and_then(|slot| find_argument_name(graph, call, slot, task)) {
        Some(name) => ValueChange { name: name.to_owned(), ..change },
        None => change,
    }
}

fn find_source(graphs: GraphPair<'_>, side: Side, call: CallId) -> Option<SourceLine> {
    find_source_line(graphs[side].structure(), graphs[side].get_call(call))
}
