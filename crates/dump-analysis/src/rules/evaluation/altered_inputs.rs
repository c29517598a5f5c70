//! Reports the inputs that differ from the outputs that the graph links them to.

use super::context::CheckContext;
use crate::element_ranges::ElementRangeSet;
use crate::rules::findings::{Cause, CheckResults, SkipReason};
use crate::series::{RECORD_COST_BYTES, ReadBudget};
use dump_api::ElementRanges;
use dump_core::model::Tensor;
use dump_graph::{LinkBasis, StepGraph};
use dump_store::{Error, Result, TaskContext};
use foldhash::HashSet;
use itertools::Itertools;

/// Checks the earliest iterations first, until `budget` is spent.
pub fn check_altered_inputs(
    context: &CheckContext<'_>,
    rule: usize,
    budget: &mut ReadBudget,
    results: &mut CheckResults,
) -> Result<()> {
    let series = context.series;
    // Without graph files no link is exact, so no step has to be loaded.
    if !series.run.has_graph_files() {
        results.skip_rule(rule, SkipReason::MissingGraphLinks);
        return Ok(());
    }
    let mut reported_tensors = HashSet::default();
    for &step_id in series.statistics.steps.iter().sorted_by_key(|step_id| step_id.iteration) {
        let tensor_count = series.run.find_step_info(step_id)?.counts.tensors;
        if !budget.try_spend(RECORD_COST_BYTES * tensor_count) {
            results.skip_rule(rule, SkipReason::BudgetExceeded);
            return Ok(());
        }
        series.task.check_cancelled()?;
        let step = series.store.steps.load_step(series.run, step_id, series.task)?;
        let graph = StepGraph::new(series.store, step);
        let links = graph.step().table.calls().flat_map(|call| graph.dataflow().get_inputs(call));
        let links = links.filter(|link| link.basis == LinkBasis::Graph && link.tensor.is_some());
        if links.clone().next().is_some() {
            results.mark_checked(rule);
        }
        if !context.rules[rule].scope.covers_step(step_id) {
            continue;
        }
        for link in links.filter(|link| link.is_altered) {
            let Some((input, output)) = link.tensor.zip(link.get_producer()) else { continue };
            let (input, output) = (graph.get_tensor(input), graph.get_tensor(output));
            // Only a tensor's first violation is listed, so the values of later ones are not read.
            let is_first = reported_tensors.insert((step_id.execution, input.key()));
            let mut elements = None;
            if is_first && budget.try_spend(2 * input.byte_count) {
                elements = find_altered_elements(&graph, input, output, series.task)?;
            }
            let producer_name = output.call().op_name().to_owned();
            let cause = Cause::AlteredInput { producer_name, elements };
            if let Some(finding) = context.build_finding(rule, step_id, input.key(), cause) {
                results.add_finding(finding);
            }
        }
    }
    results.skip_rule_if_unchecked(rule, SkipReason::MissingGraphLinks);
    Ok(())
}

/// Returns the elements in which `input` differs from `output`, if both can be read.
fn find_altered_elements(
    graph: &StepGraph<'_>,
    input: Tensor<'_>,
    output: Tensor<'_>,
    task: &TaskContext,
) -> Result<Option<ElementRanges>> {
    let readers =
        [input, output].map(|tensor| graph.store().tensors.open_tensor(graph.step(), tensor));
    let [Ok(input_reader), Ok(output_reader)] = readers else { return Ok(None) };
    if input_reader.layout.element_count() != output_reader.layout.element_count() {
        return Ok(None);
    }
    let differs = |[a, b]: [f64; 2]| a != b && !(a.is_nan() && b.is_nan());
    match ElementRangeSet::find([&input_reader, &output_reader], differs, task) {
        Ok(ranges) if !ranges.is_empty() => Ok(Some(ranges.to_element_ranges())),
        Err(Error::Cancelled) => Err(Error::Cancelled),
        _ => Ok(None),
    }
}
