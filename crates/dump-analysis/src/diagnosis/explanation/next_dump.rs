//! Decides what to dump so that a diagnosis gets further.

use super::dump_config::{DumpRequest, format_mindspore_config, format_msprobe_config};
use super::origin_site::OriginSite;
use crate::diagnosis::findings::DumpAdvice;
use crate::diagnosis::messages::render_advice;
use crate::diagnosis::steps::graph_queries::{is_hooked, iter_calls};
use crate::diagnosis::steps::{ExecutionCache, TraceLocation};
use crate::diagnosis::tracing::OriginKind;
use dump_api::NextDump;
use dump_core::graph::NodeInput;
use dump_core::graph::scope::split_operator_number;
use dump_core::model::{CallId, CallKind, CaptureLevel};
use dump_graph::{InputLink, StepGraph, may_be_dumped};
use dump_ops::Function;
use dump_store::get_capture_info;
use itertools::Itertools;

/// The number of earlier iterations to request. It bounds the size of the next dump.
const MAX_EARLIER_ITERATIONS: u32 = 20;
/// With more undumped ancestors than this, a list is too long to review, so all are requested.
const MAX_REQUESTED_OPERATORS: usize = 64;

/// Returns `None` if another dump would show no more of the origin.
pub fn suggest_next_dump(
    execution: &ExecutionCache<'_>,
    site: &OriginSite<'_>,
) -> Option<NextDump> {
    let (graph, call) = (site.graph, site.location.call);
    // No config describes the code that saved a loose tensor.
    if graph.get_call(call).kind() == CallKind::Standalone {
        return None;
    }
    let is_from_msprobe = get_capture_info(graph.get_call(call)).level != CaptureLevel::Kernel;
    let (mut advice, mut request) = plan_dump(execution, site)?;
    if is_from_msprobe {
        advice = adapt_to_msprobe(site, advice, &mut request);
    }
    ::tracing::debug!(criterion = ?advice, "suggested another dump");
    let (tool, config) = if is_from_msprobe {
        let has_modules = graph.step().table.calls().any(|call| call.kind() != CallKind::Operator);
        ("msprobe", format_msprobe_config(&request, has_modules))
    } else {
        let net_name = graph.step().get_directory(graph.get_call(call)).coordinates.net.clone();
        ("MindSpore", format_mindspore_config(request, net_name))
    };
    Some(NextDump { advice: render_advice(advice).into(), tool: tool.into(), config })
}

/// Replaces `advice` that would only repeat what msprobe has recorded, or that it cannot follow.
fn adapt_to_msprobe(
    site: &OriginSite<'_>,
    advice: DumpAdvice,
    request: &mut DumpRequest,
) -> DumpAdvice {
    let (graph, iteration) = (site.graph, site.location.step.iteration);
    let mut apis = iter_calls(graph)
        .filter(|&call| graph.get_call(call).kind() == CallKind::Operator)
        .peekable();
    if apis.peek().is_none()
        && matches!(advice, DumpAdvice::OriginTensors | DumpAdvice::AllOperators)
    {
        request.operators.clear();
        return DumpAdvice::InnerCalls;
    }
    match &site.candidate.kind {
        // Only the highest risk level records casts.
        OriginKind::UnknownProducer
            if apis.any(|call| graph.get_operator(call).function() == Function::Cast) =>
        {
            DumpAdvice::UnhookedOperator
        }
        OriginKind::UndumpedUpdate { since, .. }
            if since.iteration.map(|previous| previous + 1) >= iteration =>
        {
            DumpAdvice::UnhookedUpdate
        }
        _ => advice,
    }
}

fn plan_dump(
    execution: &ExecutionCache<'_>,
    site: &OriginSite<'_>,
) -> Option<(DumpAdvice, DumpRequest)> {
    let (graph, TraceLocation { step, call, tensor }) = (site.graph, site.location);
    let iteration = step.iteration?;
    let has_values = graph.get_tensor(tensor).has_values();
    let list_iterations_since = |first: u32| {
        (first.max(iteration.saturating_sub(MAX_EARLIER_ITERATIONS))..=iteration).collect_vec()
    };
    let mut request = DumpRequest {
        iterations: vec![iteration],
        ranks: Vec::new(),
        operators: Vec::new(),
        saves_values: has_values,
    };
    let advice = match &site.candidate.kind {
        OriginKind::Batch | OriginKind::Constant | OriginKind::Corruption { .. } => return None,
        OriginKind::EarlierIteration { .. } if iteration == 0 => return None,
        OriginKind::EarlierIteration { .. } => {
            request.iterations = list_iterations_since(0);
            DumpAdvice::EarlierIterations
        }
        OriginKind::UndumpedUpdate { since, .. } => {
            request.iterations = list_iterations_since(since.iteration?);
            DumpAdvice::WeightUpdates
        }
        OriginKind::OtherRank { missing_ranks } => {
            request.ranks = missing_ranks.clone();
            DumpAdvice::SenderRanks
        }
        OriginKind::UndumpedNode { node_index } => {
            request.ranks = vec![step.rank];
            request.operators = select_undumped_ancestors(graph, call, *node_index)?;
            DumpAdvice::Producers
        }
        OriginKind::Computed if !site.candidate.confidence.is_guessed() => {
            let record = graph.get_call(call);
            if has_values && record.inputs().next().is_some() && record.kind() != CallKind::Module {
                return None;
            }
            request.ranks = vec![step.rank];
            // The call that made the value is inside the module, and was not recorded.
            if record.kind() == CallKind::Module {
                return Some((DumpAdvice::InnerCalls, request));
            }
            request.operators = select_call_and_producers(graph, call);
            request.saves_values = true;
            DumpAdvice::OriginTensors
        }
        OriginKind::Computed | OriginKind::UnknownProducer | OriginKind::UndumpedCast { .. } => {
            // If only one rank was dumped, the value may have come from any other.
            if execution.get_iteration_steps(step).len() > 1 {
                request.ranks = vec![step.rank];
            }
            DumpAdvice::AllOperators
        }
    };
    Some((advice, request))
}

fn select_call_and_producers(graph: &StepGraph<'_>, call: CallId) -> Vec<String> {
    let outputs = graph.dataflow().iter_read_inputs(call).filter_map(InputLink::get_producer);
    let calls = outputs.map(|output| graph.get_owner(output)).chain([call]);
    calls.map(|call| format_selector(graph, call)).unique().collect()
}

/// Returns selectors for `reader`, the node at `node_index` and that node's undumped ancestors.
/// The list is empty, which selects all operators, if there are too many.
fn select_undumped_ancestors(
    graph: &StepGraph<'_>,
    reader: CallId,
    node_index: u32,
) -> Option<Vec<String>> {
    let (structure, call) = (graph.structure(), graph.get_call(reader));
    let nodes = &structure.get_node(call)?.graph.nodes;
    let (mut ancestors, mut visited_count) = (vec![node_index], 0);
    while let Some(&ancestor) = ancestors.get(visited_count) {
        if ancestors.len() > MAX_REQUESTED_OPERATORS {
            return Some(Vec::new());
        }
        for input in &nodes[ancestor as usize].inputs {
            if let NodeInput::Output { node, .. } = *input
                && structure.find_call_of_node(call, node).is_none()
                && !ancestors.contains(&node)
            {
                ancestors.push(node);
            }
        }
        visited_count += 1;
    }
    // The MindSpore releases that name files without the scope do not support `name-regex`.
    let supports_regex = structure.get_full_name(call).rsplit('/').next() != Some(call.op_name());
    let selectors = ancestors
        .iter()
        .rev()
        .map(|&index| &nodes[index as usize])
        .filter(|node| may_be_dumped(node))
        .map(|node| {
            if supports_regex { format_regex(&node.full_name) } else { node.full_name.to_string() }
        });
    Some(selectors.chain([format_selector(graph, reader)]).unique().collect())
}

/// Returns the entry of a config that selects `call`.
fn format_selector(graph: &StepGraph<'_>, call: CallId) -> String {
    let record = graph.get_call(call);
    let full_name = graph.structure().get_full_name(record);
    // A file name has no scope separators, so without a graph only the type can select a kernel.
    if !is_hooked(graph, call) && !full_name.contains('/') {
        record.op_type().to_owned()
    } else if split_operator_number(full_name).1 == split_operator_number(record.op_name()).1 {
        full_name.to_owned()
    } else {
        format_regex(full_name)
    }
}

/// Selects `full_name` with any `-opN`, which can differ between the graph files and run time.
fn format_regex(full_name: &str) -> String {
    let (stem, Some(_)) = split_operator_number(full_name) else { return full_name.to_owned() };
    let may_be_metacharacter =
        |character: char| !character.is_alphanumeric() && !matches!(character, '/' | '_' | '-');
    format!("name-regex({}-op[0-9_]+)", stem.replace(may_be_metacharacter, "."))
}
