//! Decides which differences of one step matter.

use super::faded_errors::{find_max_rounding, mark_faded_errors};
use super::origin::{Consequence, Origin, OriginTracer};
use super::regions::RegionFinder;
use super::sinks::{Sink, classify_sinks};
use crate::compare::classification::{
    ClassifiedStep, DifferingTensor, MatchedStep, PairClassification,
};
use crate::compare::finding::{Finding, StepTrace};
use crate::compare::sides::Sides;
use dump_api::PairVerdict;
use dump_core::model::TensorId;

/// Traces the differences in `classified`, and updates its verdicts and its accumulated error.
/// The restructured regions are the same in every iteration, so `lists_regions` is optional.
pub fn trace_step(
    step: MatchedStep<'_>,
    classified: &mut ClassifiedStep,
    has_tolerance: bool,
    lists_regions: bool,
) -> StepTrace {
    let mut agreements: Vec<bool> = (classified.classifications.iter())
        .map(|each| {
            matches!(
                each.verdict,
                PairVerdict::Identical | PairVerdict::Rounding | PairVerdict::Propagated
            )
        })
        .collect();
    for node in &classified.differing {
        agreements[node.tensor.index()] = false;
    }
    let agrees = |tensor: TensorId| agreements[tensor.index()];
    let mut sinks = classify_sinks(step, agrees);
    for &(tensor, kind) in step.declared_sinks {
        sinks[tensor.index()].get_or_insert(Sink::Known(kind));
    }
    for (classification, sink) in classified.classifications.iter_mut().zip(&sinks) {
        if let Some(Sink::Known(kind)) = sink {
            classification.sink = Some(*kind);
        }
    }
    let nodes = std::mem::take(&mut classified.differing);
    let tracer = OriginTracer::new(step, &nodes, &sinks, has_tolerance);
    let origin = tracer.find_origin();
    apply_consequences(step, classified, &nodes, &tracer.consequences);
    let divergence = origin.filter(|origin| origin.is_decided);
    if let Some(origin) = divergence
        && !classified.accumulated.has_diverged()
    {
        if !has_tolerance {
            mark_faded_errors(step, classified, nodes[origin.node].tensor);
        }
        classified.accumulated.record_divergence(find_max_rounding(step, classified, |_| true));
    }
    if divergence.is_some() || tracer.consequences.contains(&Consequence::Tie) {
        record_differences(step, classified);
    }

    let mut trace = StepTrace { tie: classified.tie, ..StepTrace::default() };
    let needs_regions = lists_regions && !(step.is_same_graph && nodes.is_empty());
    if origin.is_none() && !needs_regions {
        return trace;
    }
    let regions = RegionFinder::new(step, agrees);
    trace.finding = origin.map(|origin| describe_origin(step, &nodes, origin, &regions));
    if needs_regions {
        let graph = step.matching.graphs.target;
        let end = trace.finding.as_ref().map(|finding| graph.get_owner(finding.tensor));
        trace.restructured = regions.list_converging_regions(end);
    }
    trace
}

fn apply_consequences(
    step: MatchedStep<'_>,
    classified: &mut ClassifiedStep,
    nodes: &[DifferingTensor],
    consequences: &[Consequence],
) {
    for (node, consequence) in nodes.iter().zip(consequences) {
        tracing::trace!(
            tensor = node.tensor.index(),
            call = step.matching.graphs.target.get_tensor(node.tensor).call().op_name(),
            criterion = ?node.criterion,
            error = node.error,
            sources = ?node.sources.iter().map(|&source| nodes[source].tensor.index()).collect::<Vec<_>>(),
            sink = ?classified.classifications[node.tensor.index()].sink,
            ?consequence,
            "a tensor does not agree"
        );
        let verdict = &mut classified.classifications[node.tensor.index()].verdict;
        match consequence {
            Consequence::Rounding => *verdict = PairVerdict::Rounding,
            Consequence::Restructured => *verdict = PairVerdict::Restructured,
            Consequence::Tie => *verdict = PairVerdict::Propagated,
            Consequence::Divergence => {}
        }
    }
}

/// The next step starts from weights that have these errors.
fn record_differences(step: MatchedStep<'_>, classified: &mut ClassifiedStep) {
    for pair in step.pairs.iter().flat_map(|pair| &pair.tensors) {
        let PairClassification { verdict, is_result, .. } =
            classified.classifications[pair.ids.target.index()];
        if verdict.is_finding_or_propagated() {
            classified.accumulated.record_pair(&pair.difference, is_result, true);
        }
    }
}

fn describe_origin(
    step: MatchedStep<'_>,
    nodes: &[DifferingTensor],
    origin: Origin,
    regions: &RegionFinder<'_>,
) -> Finding {
    let graph = step.matching.graphs.target;
    let (node, evidence) = (&nodes[origin.node], nodes[origin.evidence].tensor);
    let has_same_operator = node.error.is_some()
        && step
            .find_pair(graph.get_owner(node.tensor))
            .is_some_and(|pair| pair.has_same_operator());
    let region = match step.find_pair(graph.get_owner(evidence)) {
        Some(pair) if !has_same_operator => Some(regions.collect_region(pair, evidence)),
        _ => None,
    };
    tracing::debug!(
        criterion = ?node.criterion,
        call = graph.get_tensor(node.tensor).call().op_name(),
        evidence = graph.get_tensor(evidence).call().op_name(),
        is_proven = node.is_proven,
        is_decided = origin.is_decided,
        "traced the first divergence"
    );
    Finding {
        tensor: node.tensor,
        criterion: node.criterion,
        is_decided: origin.is_decided,
        region,
        links: Sides::from_fn(|side| step.matching.get_links(side).clone()),
    }
}
