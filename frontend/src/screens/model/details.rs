//! The selected node: a call with its tensors, or a scope with its worst call.

use super::context::ModelContext;
use super::marks::{describe_state, format_mark};
use super::nodes::format_title;
use crate::api_client::{endpoints, use_resource};
use crate::components::{
    format_readable_name, render_muted_paragraph, render_resource, render_slider,
    render_source_details, render_source_link,
};
use crate::format::{format_count, format_step};
use crate::i18n::t;
use crate::screens::tensor::render_ports_panel;
use dump_api::{ModelMark, ModelNode, ModelNodeKind, ModelState};
use leptos::prelude::*;

pub(super) fn render_details(context: ModelContext) -> AnyView {
    let tensor = Memo::new(move |_| context.find_tensor(context.selected.read().as_ref()?));
    let call = use_resource(move || {
        Some(endpoints::get_call(&context.step_path.get()?.with_tensor(tensor.get()?)))
    });
    let summary = move || match &*context.selected.read() {
        Some(node) => Some(render_node_summary(node, context)),
        None => render_step_summary(context),
    };
    let source = move || {
        let call = call.get()?;
        let lines = render_source_details(call.source.as_ref()?);
        let inputs = call.inputs.iter().filter_map(|input| input.row.as_ref());
        let row = call.outputs.iter().map(|output| &output.row).chain(inputs).next();
        let link = row.and_then(|row| render_source_link(call.source.as_ref(), &row.location));
        Some(view! { <div class="source">{lines}</div><div>{link}</div> })
    };
    let ports = render_resource(call, move |call| {
        tensor.get().map(|tensor| render_ports_panel(call, tensor)).into_any()
    });
    view! {
        <section class="card model-selection" aria-label=t!("Selection") hidden=move || context.diagram.get().is_none()>
            {summary}
            {source}
            {render_member_slider(context)}
        </section>
        {ports}
    }
    .into_any()
}

fn render_step_summary(context: ModelContext) -> Option<AnyView> {
    let (diagram, step) = (context.diagram.get()?, context.step_path.get()?.step);
    let phases = diagram.nodes.iter().filter(|node| node.depth == 0 && node.phase.is_some());
    let summary = view! {
        <h2>{format_step(step)}</h2>
        {render_state(diagram.mark, Some(phases.map(|node| node.call_count).sum()))}
        {render_worst_link(diagram.mark, context)}
        {render_muted_paragraph(t!(
            "Click a scope to open it, and a call to see its tensors. Drag or scroll to move, and hold Ctrl to zoom."
        ))}
    };
    Some(summary.into_any())
}

fn render_node_summary(node: &ModelNode, context: ModelContext) -> AnyView {
    let title = match node.kind {
        ModelNodeKind::Module | ModelNodeKind::Call => format_readable_name(&node.name),
        _ => format_title(node),
    };
    let Some(tensor) = context.find_tensor(node) else {
        let (state, link) =
            (render_state(node.mark, Some(node.call_count)), render_worst_link(node.mark, context));
        return view! { <h2>{title}</h2>{state}{link} }.into_any();
    };
    let is_focus = context.route.read().tensor == Some(tensor);
    view! {
        <h2>{title}</h2>
        {render_state(node.mark, None)}
        <div class="toolbar">
            <a class="button" href=context.build_tensor_url(tensor)>{t!("Open the tensor")}</a>
            <a class="button" hidden=is_focus href=move || context.build_focus_url(tensor)>
                {t!("Show its path")}
            </a>
        </div>
    }
    .into_any()
}

fn render_state(mark: ModelMark, call_count: Option<u64>) -> AnyView {
    let class = format!("swatch {}", describe_state(mark.state).0);
    let count = call_count.map(|count| t!("Calls: %{count}", count = format_count(count)));
    view! {
        <p class="state">
            <span hidden=mark.state == ModelState::None><i class=class></i>{format_mark(mark)}</span>
            <span class="muted">{count}</span>
        </p>
    }
    .into_any()
}

/// Renders nothing if no call is worse than another.
fn render_worst_link(mark: ModelMark, context: ModelContext) -> Option<AnyView> {
    let tensor = mark.tensor?;
    if mark.state < ModelState::Rounding
        && (mark.state != ModelState::Finite || mark.value.is_none())
    {
        return None;
    }
    let url = move || context.build_focus_url(tensor);
    Some(
        view! { <div><a class="button" href=url>{t!("Go to the worst call")}</a></div> }.into_any(),
    )
}

/// Reaches every member of a repeat whose cells each stand for several.
fn render_member_slider(context: ModelContext) -> AnyView {
    let repeat = Memo::new(move |_| {
        let node = context.selected.get()?;
        let members = node.members?;
        if members.cells.len() < members.count as usize {
            Some((node.id, members.count))
        } else {
            None
        }
    });
    let shown_index = Signal::derive(move || {
        context
            .selected
            .get()
            .and_then(|node| node.members)
            .map_or(0, |members| u64::from(members.shown_index))
    });
    let slider = move || {
        let (id, count) = repeat.get()?;
        let on_change = Callback::new(move |index: u64| context.show_member(&id, index as u32));
        Some(render_slider(t!("Index"), count.into(), shown_index, on_change))
    };
    slider.into_any()
}
