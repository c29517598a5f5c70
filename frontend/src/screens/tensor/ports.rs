//! The inputs of a call with their producers, and its outputs with their consumers.

use crate::components::{
    Card, Severity, render_badge, render_call_name, render_muted, render_name, render_node_name,
    render_non_finite_badges, render_occurrence_badge, render_properties, render_source_line,
};
use crate::format::{format_count, format_list};
use crate::i18n::t;
use crate::router::build_tensor_url;
use dump_api::{
    CallDetail, CallInput, CallOutput, InputSource, LinkedTensor, OutputUse, TensorLocation,
    TensorRow,
};
use dump_core::NonFinite;
use dump_core::model::{CallKind, TensorKey};
use itertools::Itertools;
use leptos::prelude::*;

pub fn render_ports_panel(call: &CallDetail, current_tensor: TensorKey) -> AnyView {
    let inputs = call.inputs.iter().map(|input| render_input(input, current_tensor));
    let outputs = call.outputs.iter().map(|output| render_output(output, current_tensor));
    let items = inputs.chain(outputs).collect_view();
    view! {
        <Card title=t!("Inputs and outputs") class="no-padding">
            <ul class="ports">{items}</ul>
        </Card>
    }
    .into_any()
}

/// Renders a link to another call's tensor, with badges for its non-finite values.
pub(super) fn render_linked_tensor(tensor: &LinkedTensor) -> AnyView {
    let location = &tensor.location;
    let mut port = None;
    if location.slot > 0 {
        port = Some(view! { <span class="port">{location.format_port()}</span> });
    }
    view! {
        <span class="tensor-name">
            <a href=build_tensor_url(location)>{render_call_name(location)}</a>
            {port}
            {render_occurrence_badge(location)}
            <span class="badges">
                {render_non_finite_badges(tensor.non_finite)}{render_inferred_badge(tensor.is_exact)}
            </span>
        </span>
    }
    .into_any()
}

fn render_inferred_badge(is_exact: bool) -> Option<AnyView> {
    if is_exact { None } else { Some(render_badge(Severity::Warning, t!("Guess"))) }
}

fn render_linked_tensor_with_source(tensor: &LinkedTensor) -> AnyView {
    (render_linked_tensor(tensor), tensor.source.as_ref().map(render_source_line)).into_any()
}

fn render_port(header: AnyView, is_current: bool, properties: Vec<(String, AnyView)>) -> AnyView {
    let aria_current = if is_current { Some("true") } else { None };
    let properties = if properties.is_empty() { None } else { Some(render_properties(properties)) };
    view! { <li aria-current=aria_current><div class="header">{header}</div>{properties}</li> }
        .into_any()
}

fn render_port_header(row: &TensorRow, argument_name: Option<String>) -> AnyView {
    let type_parts =
        [row.dtype.map(|dtype| dtype.to_string()), row.shape.as_deref().map(format_list)];
    view! {
        <a href=build_tensor_url(&row.location)>{row.location.format_port()}</a>
        {argument_name.map(|name| view! { <span>{name}</span> })}
        {render_muted(type_parts.into_iter().flatten().join(" "))}
        <span class="badges">{render_non_finite_badges(row.non_finite)}</span>
    }
    .into_any()
}

fn render_input(input: &CallInput, current_tensor: TensorKey) -> AnyView {
    let header = match &input.row {
        Some(row) => render_port_header(row, input.name.clone()),
        None => {
            let port =
                format!("input.{} {}", input.slot, input.name.as_deref().unwrap_or_default());
            view! { <span>{port}</span>{render_muted(t!("Not dumped"))} }.into_any()
        }
    };
    let is_current = input.row.as_ref().is_some_and(|row| row.location.tensor_id == current_tensor);
    if let InputSource::Constant { value: Some(value) } = &input.source {
        let header = view! { {header}<code>"= "{value.clone()}</code> };
        return render_port(header.into_any(), is_current, Vec::new());
    }
    let mut properties = vec![render_input_source(input)];
    if !input.candidates.is_empty() {
        properties.push((t!("Or"), render_candidates(&input.candidates)));
    }
    if input.is_overwritten {
        properties.push((t!("Note"), render_muted(t!("Saved after the call wrote into it"))));
    }
    if input.differs_from_producer {
        properties.push((
            t!("Note"),
            render_badge(Severity::Warning, t!("Differs from what its producer wrote")),
        ));
    }
    render_port(header, is_current, properties)
}

/// Returns the label and value of the property that names the source of `input`.
fn render_input_source(input: &CallInput) -> (String, AnyView) {
    match &input.source {
        InputSource::Constant { .. } => (t!("From"), t!("A constant").into_any()),
        InputSource::Output { producer } => {
            let mut producer = LinkedTensor::clone(producer);
            // The input's own badges make identical ones redundant.
            if input.row.as_ref().is_some_and(|row| row.non_finite == producer.non_finite) {
                producer.non_finite = NonFinite::default();
            }
            (t!("From"), render_linked_tensor_with_source(&producer))
        }
        InputSource::State { name, saved } => {
            (t!("State"), render_variable(name, saved.as_ref(), input.is_exact))
        }
        InputSource::Batch { name, saved } => {
            (t!("Batch"), render_variable(name, saved.as_ref(), input.is_exact))
        }
        InputSource::Undumped { full_name, source } => {
            let badge = render_badge(Severity::Neutral, t!("Not dumped"));
            let name =
                view! { <span class="tensor-name">{render_node_name(full_name)}{badge}</span> };
            (t!("From"), (name, source.as_ref().map(render_source_line)).into_any())
        }
        InputSource::Unknown => (t!("From"), render_muted(t!("No dumped call of this iteration"))),
    }
}

fn render_variable(name: &str, saved_location: Option<&TensorLocation>, is_exact: bool) -> AnyView {
    let mut label = render_name(name);
    if let Some(location) = saved_location {
        label = view! { <a href=build_tensor_url(location)>{label}</a> }.into_any();
    }
    view! { <span class="tensor-name">{label}{render_inferred_badge(is_exact)}</span> }.into_any()
}

/// Renders the other tensors that may have produced an input.
fn render_candidates(candidates: &[LinkedTensor]) -> AnyView {
    let summary = t!("Others that look the same: %{count}", count = candidates.len());
    // Every candidate is inferred, so none has the badge.
    let links = candidates
        .iter()
        .map(|tensor| render_linked_tensor(&LinkedTensor { is_exact: true, ..tensor.clone() }));
    view! { <details><summary>{summary}</summary>{links.collect_view()}</details> }.into_any()
}

fn render_output(output: &CallOutput, current_tensor: TensorKey) -> AnyView {
    let mut consumers = output.consumers.iter().map(render_linked_tensor_with_source).collect_vec();
    consumers.extend(format_consumer_note(output).map(render_muted));
    let mut properties = Vec::new();
    if !consumers.is_empty() {
        properties.push((t!("To"), consumers.into_any()));
    }
    let is_current = output.row.location.tensor_id == current_tensor;
    render_port(render_port_header(&output.row, None), is_current, properties)
}

/// Explains an incomplete or empty list of consumers.
fn format_consumer_note(output: &CallOutput) -> Option<String> {
    let omitted_count = output.consumer_count - output.consumers.len() as u64;
    if omitted_count > 0 {
        return Some(t!("Other consumers: %{count}", count = format_count(omitted_count)));
    }
    if !output.consumers.is_empty() {
        return None;
    }
    let is_computation = matches!(output.row.call_kind, CallKind::Operator | CallKind::Module);
    if !is_computation && output.usage != OutputUse::Result {
        return None;
    }
    Some(match output.usage {
        OutputUse::Result => t!("No later call: it is a result"),
        OutputUse::Read => t!("Perhaps a later call: other tensors look the same"),
        OutputUse::ReadUndumped => t!("Operators that were not dumped"),
        OutputUse::Unknown => t!("Unknown: the dump has no inputs and no graph"),
        OutputUse::Unused => t!("Nothing uses it"),
    })
}
