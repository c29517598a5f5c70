//! The call that a tensor belongs to: its scope, source line and arguments.

use super::ports::{render_linked_tensor, render_ports_panel};
use crate::api_client::{TensorPath, endpoints, use_resource};
use crate::components::{
    Card, collect_text_properties, render_download_link, render_file_error_list, render_muted,
    render_properties, render_resource, render_source_details, render_source_link,
    render_stack_frame,
};
use crate::format::format_phase;
use crate::i18n::t;
use crate::router::{append_query_state, build_iteration_url};
use dump_api::{CallDetail, Float, TableQuery, TensorRow};
use leptos::prelude::*;

pub(super) fn render_call_panels(
    path: Memo<Option<TensorPath>>,
    row: Memo<Option<TensorRow>>,
) -> AnyView {
    let call = use_resource(move || Some(endpoints::get_call(&path.get()?)));
    let download_link = move || {
        let row = row.get()?;
        if !row.has_values {
            return None;
        }
        let url = endpoints::build_call_npz_url(&TensorPath::from(&row.location));
        Some(render_download_link(t!("Download .npz"), Signal::stored(Some(url))))
    };
    let source_link = move || render_source_link(call.get()?.source.as_ref(), &row.get()?.location);
    let toolbar = (source_link, download_link).into_any();
    let body =
        render_resource(call, move |call| row.get().map(|row| render_call(call, &row)).into_any());
    let ports = move || Some(render_ports_panel(&*call.get()?, row.get()?.location.tensor_id));
    view! {
        <Card title=t!("Call") class="call details" toolbar>{body}</Card>
        {ports}
    }
    .into_any()
}

fn render_call(call: &CallDetail, row: &TensorRow) -> AnyView {
    view! {
        <div class="stack">
            {render_file_error_list(&call.file_errors)}
            {render_source(call)}
            {render_properties(list_call_properties(call, row))}
            {render_other_arguments(call)}
        </div>
    }
    .into_any()
}

fn list_call_properties(call: &CallDetail, row: &TensorRow) -> Vec<(String, AnyView)> {
    let location = &row.location;
    let mut properties = vec![(t!("Type"), location.op_type.clone().into_any())];
    if !call.scope.is_empty() {
        let query = TableQuery { scope: call.scope.clone(), ..TableQuery::default() };
        let url =
            append_query_state(&build_iteration_url(&location.run_id, location.step_id), &query);
        properties.push((t!("Scope"), view! { <a href=url>{call.scope.clone()}</a> }.into_any()));
    }
    if call.full_name != location.readable_name.as_str() {
        properties.push((t!("Full name"), call.full_name.clone().into_any()));
    }
    let gain = call.outputs.iter().find_map(|output| output.row.gain);
    properties.extend(collect_text_properties(vec![
        (t!("Phase"), row.phase.map(format_phase)),
        (t!("Micro-step"), row.micro_step.map(|micro_step| micro_step.to_string())),
        (t!("Layer"), row.layer.map(|layer| layer.to_string())),
        (t!("Gain"), gain.map(Float::format_brief)),
    ]));
    if let Some(forward_call) = &call.forward {
        properties.push((t!("Forward call"), render_linked_tensor(forward_call)));
    }
    if !call.backward.is_empty() {
        let links = call.backward.iter().map(render_linked_tensor).collect_view();
        properties.push((t!("Backward calls"), links.into_any()));
    }
    properties
}

fn render_source(call: &CallDetail) -> AnyView {
    let lines = match (&call.source, call.stack.first()) {
        (Some(source), _) => render_source_details(source),
        (None, Some(frame)) => render_stack_frame(frame),
        (None, None) => return render_muted(t!("The dump has no source line for this call.")),
    };
    let mut stack = None;
    if call.stack.len() > 1 {
        let items = call.stack.iter().map(|frame| view! { <li>{render_stack_frame(frame)}</li> });
        stack = Some(view! {
            <details>
                <summary>{t!("Python stack, innermost first")}</summary>
                <ol class="stack-frames">{items.collect_view()}</ol>
            </details>
        });
    }
    view! { <div>{lines}{stack}</div> }.into_any()
}

/// Renders the arguments that are not in the list of inputs.
fn render_other_arguments(call: &CallDetail) -> Option<AnyView> {
    let mut properties = Vec::new();
    for attribute in &call.attributes {
        if call.inputs.iter().all(|input| Some(input.slot) != attribute.slot) {
            let value = view! { <code>{attribute.value.clone()}</code> };
            properties.push((attribute.name.clone(), value.into_any()));
        }
    }
    if properties.is_empty() {
        return None;
    }
    Some(
        view! { <div><h3>{t!("Other arguments")}</h3>{render_properties(properties)}</div> }
            .into_any(),
    )
}
