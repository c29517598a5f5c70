//! Finds the call that made the input of an overflow so large.

use super::path::build_path_node;
use crate::diagnosis::findings::{AmplificationCause, Confidence};
use crate::diagnosis::messages::render_amplification;
use crate::diagnosis::steps::graph_queries::{get_full_name, get_source, is_scalar};
use crate::tensor_rows::locate_tensor;
use dump_api::{Amplifier, PathNode};
use dump_core::model::{CallId, TensorId};
use dump_graph::{InputLink, LinkSource, StepGraph};

/// The magnitude below which healthy activations and weights stay. Normalized values are of order
/// 1, and logits reach a few tens.
const MAX_TYPICAL_MAGNITUDE: f64 = 32.0;
/// The least gain of an amplifier. A sum or a product of typical values has a gain of 2 or 3.
const MIN_GAIN: f64 = 4.0;
/// The floor on an input's magnitude in a gain, so that an input of zeros gives a finite gain.
const MIN_INPUT_MAGNITUDE: f64 = 1e-3;
/// The number of calls that are followed back, which is about what fits on one screen.
const MAX_CHAIN_LENGTH: usize = 24;

#[derive(Default)]
pub struct MagnitudeGrowth {
    /// The tensors that lead to the input of the overflow, in execution order.
    pub path: Vec<PathNode>,
    pub amplifier: Option<Amplifier>,
}

/// The largest input of one call.
struct ChainLink<'a> {
    input: &'a InputLink,
    /// The producer's output if there is one, and else the input's value.
    tensor: TensorId,
    magnitude: f64,
}

/// Follows the largest input of each call back from `call`, until the magnitude is typical.
pub fn trace_magnitude_growth(graph: &StepGraph<'_>, call: CallId) -> MagnitudeGrowth {
    let find_previous_link = |link: &ChainLink<'_>| {
        if link.magnitude <= MAX_TYPICAL_MAGNITUDE {
            return None;
        }
        find_largest_input(graph, graph.get_owner(link.input.get_producer()?))
    };
    let links = std::iter::successors(find_largest_input(graph, call), find_previous_link);
    let mut chain: Vec<_> = links.take(MAX_CHAIN_LENGTH).collect();
    chain.reverse();
    if chain.last().is_none_or(|last| last.magnitude <= MAX_TYPICAL_MAGNITUDE) {
        return MagnitudeGrowth::default();
    }
    let mut path = Vec::new();
    let mut confidence = Confidence::Certain;
    for link in &chain {
        path.push(build_path_node(graph, link.tensor, confidence));
        confidence = Confidence::from_link(link.input);
    }
    let amplifier = select_amplifier(graph, &chain).map(|(tensor, cause)| Amplifier {
        source: get_source(graph, graph.get_owner(tensor)),
        ..build_amplifier(graph, tensor, &cause)
    });
    MagnitudeGrowth { path, amplifier }
}

/// Finds an input of `call` that differs from its producer's output. A flipped bit can result in
/// any magnitude.
pub fn find_altered_input(graph: &StepGraph<'_>, call: CallId) -> Option<Amplifier> {
    let input = graph.dataflow().iter_read_inputs(call).find(|input| input.is_altered)?;
    let producer = get_full_name(graph, graph.get_owner(input.get_producer()?));
    Some(build_amplifier(graph, input.tensor?, &AmplificationCause::AlteredInput { producer }))
}

fn build_amplifier(
    graph: &StepGraph<'_>,
    tensor: TensorId,
    cause: &AmplificationCause,
) -> Amplifier {
    ::tracing::debug!(criterion = ?cause, ?tensor, "found the amplifier");
    Amplifier {
        location: locate_tensor(graph, graph.get_tensor(tensor)),
        source: None,
        reason: render_amplification(cause).into(),
    }
}

/// Returns the largest float input of `call`. A scalar is a factor, so any other input takes
/// precedence over it.
fn find_largest_input<'a>(graph: &'a StepGraph<'_>, call: CallId) -> Option<ChainLink<'a>> {
    let dataflow = graph.dataflow();
    let links = dataflow.iter_read_inputs(call).filter_map(|input| {
        let value = graph.get_tensor(dataflow.find_input_value(input)?);
        if value.dtype.is_some_and(|dtype| !dtype.is_float()) {
            return None;
        }
        let tensor = input.get_producer().unwrap_or(value.id());
        Some(ChainLink { input, tensor, magnitude: value.stats.get_max_magnitude()? })
    });
    let is_array = |link: &ChainLink<'_>| !is_scalar(graph, link.tensor);
    links.max_by(|left, right| {
        is_array(left).cmp(&is_array(right)).then(left.magnitude.total_cmp(&right.magnitude))
    })
}

/// Selects the earliest link whose gain is at least the square root of the greatest gain.
///
/// The greatest gain itself is often that of a product of two tensors that were already large.
fn select_amplifier(
    graph: &StepGraph<'_>,
    chain: &[ChainLink<'_>],
) -> Option<(TensorId, AmplificationCause)> {
    let compute_gain = |[input, output]: &[ChainLink<'_>; 2]| {
        output.magnitude / input.magnitude.max(MIN_INPUT_MAGNITUDE)
    };
    let max_gain = chain.array_windows().map(compute_gain).fold(1.0, f64::max);
    let min_gain = max_gain.sqrt().max(MIN_GAIN);
    let first = chain.first()?;
    if first.magnitude / MAX_TYPICAL_MAGNITUDE >= min_gain
        && let Some(cause) = classify_large_input(graph, first)
    {
        return Some((first.tensor, cause));
    }
    let [input, output] = chain.array_windows().find(|pair| compute_gain(pair) >= min_gain)?;
    let cause = AmplificationCause::Gain {
        op_type: graph.get_tensor(output.tensor).call().op_type().to_owned(),
        input_magnitude: input.magnitude,
        output_magnitude: output.magnitude,
    };
    Some((output.tensor, cause))
}

/// Returns the cause if `link` entered the step with its large magnitude.
fn classify_large_input(graph: &StepGraph<'_>, link: &ChainLink<'_>) -> Option<AmplificationCause> {
    let get_name = |variable| graph.dataflow().get_variable(variable).name.clone();
    let magnitude = link.magnitude;
    match link.input.source {
        LinkSource::State { variable, .. } => {
            Some(AmplificationCause::LargeState { name: get_name(variable), magnitude })
        }
        LinkSource::Batch { variable } => {
            Some(AmplificationCause::LargeBatch { name: get_name(variable), magnitude })
        }
        LinkSource::Unknown | LinkSource::Undumped { .. } => {
            Some(AmplificationCause::LargeUnlinkedInput { magnitude })
        }
        LinkSource::Constant | LinkSource::Output(_) => None,
    }
}
