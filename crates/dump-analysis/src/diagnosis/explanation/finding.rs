//! Assembles the report on an origin.

use super::amplifier::{MagnitudeGrowth, find_altered_input, trace_magnitude_growth};
use super::elements::find_non_finite_elements;
use super::evidence::Evidence;
use super::external_source::identify_external_source;
use super::fused_origin::{InnerOrigin, find_inner_origin};
use super::kernel_fault::find_kernel_fault;
use super::next_dump::suggest_next_dump;
use super::operator_causes::classify_cause;
use super::origin_site::OriginSite;
use super::path::{build_path, find_first_nan, list_producers};
use super::ranks::list_first_non_finite_calls;
use crate::diagnosis::findings::{Gap, NonFiniteCause, Overflow};
use crate::diagnosis::messages::{render_cause, render_gap, render_inner_cause};
use crate::diagnosis::sinks::Sink;
use crate::diagnosis::steps::graph_queries::{get_full_name, get_source, is_in_optimizer};
use crate::diagnosis::steps::{ExecutionCache, TraceLocation};
use crate::diagnosis::tracing::{OriginKind, PropagationGraph};
use crate::element_ranges::ElementRangeSet;
use crate::tensor_rows::{build_source_line, locate_tensor};
use dump_api::{Diagnosis, NonFiniteKind, Origin, OriginCategory, SourceLine, Verdict};
use dump_core::model::CallId;
use dump_graph::{InputLink, StepGraph};
use dump_ops::Function;
use dump_store::Result;
use itertools::Itertools;

/// The output of the stage.
pub struct Finding {
    /// Has an origin. The fields that describe the whole run are not yet set.
    pub diagnosis: Diagnosis,
    pub location: TraceLocation,
    pub cause: NonFiniteCause,
}

/// Returns `None` if `propagation` has no origin, so that every sink comes from a mask.
pub fn explain_origin(
    execution: &ExecutionCache<'_>,
    sinks: &[Sink],
    propagation: &PropagationGraph,
) -> Result<Option<Finding>> {
    let Some((node, candidate)) = propagation.select_origin() else { return Ok(None) };
    let location = propagation.get_node(node).location;
    let graph = execution.load_graph(location.step)?;
    let mut site = OriginSite::new(&graph, node, location, candidate);
    let path = propagation.list_path(node);
    // The result of an update that returns nothing shows only at its reader.
    if !site.non_finite.has_any()
        && let Some(&(reader, _)) = path.get(1)
    {
        let reader = propagation.get_node(reader).location;
        site.non_finite = execution.load_graph(reader.step)?.get_non_finite(reader.tensor);
    }

    let elements = find_non_finite_elements(execution, &graph, site.value_tensor)?;
    let elements = elements.as_deref();
    let mut inner_origin = None;
    let cause = match identify_external_source(&site) {
        Some(source) => NonFiniteCause::External(source),
        None if let Some(overflow) = describe_undumped_cast(&site) => {
            NonFiniteCause::Overflow(overflow)
        }
        None if let Some(fault) = find_kernel_fault(execution, &site)? => fault,
        None => {
            let evidence = Evidence::collect(execution, propagation, &site, elements)?;
            inner_origin = find_inner_origin(execution, &site)?;
            classify_cause(&match &inner_origin {
                Some(origin) => evidence.narrow_to_inner(origin),
                None => evidence,
            })
        }
    };
    ::tracing::debug!(criterion = ?cause, ?location, "explained the origin");

    let mut growth = match cause {
        NonFiniteCause::Overflow(_) => trace_magnitude_growth(&graph, location.call),
        _ => MagnitudeGrowth::default(),
    };
    if candidate.kind == OriginKind::Computed {
        growth.amplifier = find_altered_input(&graph, location.call).or(growth.amplifier);
    }
    let sink = propagation.get_node(path.last().map_or(node, |&(last_node, _)| last_node));
    let origin = build_origin(&site, &cause, inner_origin.as_ref(), elements);
    let diagnosis = Diagnosis {
        verdict: Verdict { origin: Some(origin), ..Verdict::default() },
        first_nan: find_first_nan(execution, propagation, &site)?,
        path: build_path(execution, propagation, &site, &path)?,
        impact: sink.impact,
        producers: list_producers(&graph, location.call),
        growth_path: growth.path,
        amplifier: growth.amplifier,
        ranks: list_first_non_finite_calls(
            execution,
            propagation,
            location.step.rank,
            sink.location.step,
        )?,
        next_dump: suggest_next_dump(execution, &site),
        missing_data: list_gaps(&candidate.kind, sinks)
            .iter()
            .map(|gap| render_gap(gap).into())
            .collect(),
        ..Diagnosis::default()
    };
    Ok(Some(Finding { diagnosis, location, cause }))
}

fn describe_undumped_cast(site: &OriginSite<'_>) -> Option<Overflow> {
    let OriginKind::UndumpedCast { output } = site.candidate.kind else { return None };
    let graph = site.graph;
    let result = graph.get_tensor(site.candidate.input.unwrap_or(site.value_tensor));
    Some(Overflow::UndumpedCast {
        dtype: result.dtype?,
        value: graph.get_tensor(output).stats.get_max_magnitude()?,
        producer: get_full_name(graph, graph.get_owner(output)),
    })
}

fn build_origin(
    site: &OriginSite<'_>,
    cause: &NonFiniteCause,
    inner_origin: Option<&InnerOrigin<'_>>,
    elements: Option<&ElementRangeSet>,
) -> Origin {
    let (graph, call) = (site.graph, site.location.call);
    let kind = match cause {
        NonFiniteCause::InvalidProbability { .. } => NonFiniteKind::Invalid,
        _ => NonFiniteKind::from_non_finite(site.non_finite),
    };
    let op_type = graph.get_call(call).op_type();
    let (message, source) = match inner_origin {
        Some(origin) => {
            let message = render_cause(cause, &origin.inner.node.op_type, kind);
            let message = render_inner_cause(message, op_type, origin.is_confirmed);
            (message, origin.source.map(build_source_line).or_else(|| find_source(graph, call)))
        }
        None => (render_cause(cause, op_type, kind), find_source(graph, call)),
    };
    let category = match site.candidate.kind {
        OriginKind::Computed if is_in_optimizer(graph, call) => OriginCategory::Optimizer,
        OriginKind::Computed => OriginCategory::Operator,
        OriginKind::Batch => OriginCategory::Batch,
        OriginKind::EarlierIteration { .. } => OriginCategory::Earlier,
        _ => OriginCategory::Undumped,
    };
    let forward_call = graph.structure().get_forward_call(call);
    // A NaN in a padded device layout may be in the padding.
    let may_be_padding = graph.get_tensor(site.value_tensor).is_padded;
    let own_elements = if site.value_tensor == site.reported_tensor { elements } else { None };
    Origin {
        location: locate_tensor(graph, graph.get_tensor(site.reported_tensor)),
        kind,
        category,
        cause: message.to_string(),
        cause_message: message,
        source: if category == OriginCategory::Earlier { None } else { source },
        gradient_of: forward_call.map(|call| graph.get_call(call).op_type().to_owned()),
        is_uncertain: site.candidate.confidence.is_guessed() || may_be_padding,
        elements: own_elements.map(ElementRangeSet::to_element_ranges),
    }
}

/// A cast that the compiler inserted has no source line, so it takes that of its producer.
fn find_source(graph: &StepGraph<'_>, call: CallId) -> Option<SourceLine> {
    let source = get_source(graph, call);
    // A fused kernel has the line of only one of its operators.
    if graph.get_fused_call(call).is_some() {
        return source.map(|source| SourceLine { is_reliable: false, ..source });
    }
    if source.is_some() || graph.get_operator(call).function() != Function::Cast {
        return source;
    }
    let output = graph.dataflow().iter_read_inputs(call).find_map(InputLink::get_producer)?;
    get_source(graph, graph.get_owner(output))
}

fn list_gaps(origin_kind: &OriginKind, sinks: &[Sink]) -> Vec<Gap> {
    let mut gaps = Vec::new();
    if let OriginKind::OtherRank { missing_ranks } = origin_kind
        && !missing_ranks.is_empty()
    {
        gaps.push(Gap::MissingSenders { ranks: missing_ranks.clone() });
    }
    let sends =
        sinks.iter().filter_map(|sink| Some((sink.location.step.rank, sink.unreached_peer?)));
    gaps.extend(sends.dedup().map(|(rank, peer)| Gap::UnmatchedSend { rank, peer }));
    gaps
}
