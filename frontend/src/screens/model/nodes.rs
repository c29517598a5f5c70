//! The nodes of the diagram, as the items of a tree view. `canvas` handles their events.

use super::context::ModelContext;
use super::marks::{compute_level, describe_state, format_mark, format_tag};
use crate::browser::to_css_pixels;
use crate::components::format_readable_name;
use crate::format::{format_count, format_phase};
use crate::i18n::t;
use dump_api::{ModelBounds, ModelDiagram, ModelMembers, ModelNode, ModelNodeKind};
use itertools::Itertools;
use leptos::attr::custom::custom_attribute;
use leptos::prelude::*;

pub(super) fn render_nodes(context: ModelContext) -> AnyView {
    let selected_id = Memo::new(move |_| Some(context.selected.read().as_ref()?.id.clone()));
    let nodes = move || {
        let diagram = context.diagram.get()?;
        let nodes = diagram.nodes.iter().enumerate();
        Some(
            nodes
                .map(|(index, node)| render_node(index, node, &diagram, selected_id))
                .collect_view(),
        )
    };
    nodes.into_any()
}

pub(super) fn format_element_id(node: &ModelNode) -> String {
    format!("node-{}", node.id)
}

pub(super) fn format_title(node: &ModelNode) -> String {
    match node.kind {
        ModelNodeKind::Phase => node.phase.map_or_else(|| t!("Saved values"), format_phase),
        ModelNodeKind::MicroStep => format!("{} {}", t!("Micro-step"), node.label),
        ModelNodeKind::Loop if node.label.is_empty() => t!("Loop"),
        ModelNodeKind::Repeat if node.label.is_empty() => t!("Repeated"),
        _ => node.label.clone(),
    }
}

fn get_kind_class(kind: ModelNodeKind) -> &'static str {
    match kind {
        ModelNodeKind::Phase => "group phase",
        ModelNodeKind::Repeat | ModelNodeKind::Loop => "group repeat",
        ModelNodeKind::Range => "group range",
        ModelNodeKind::MicroStep | ModelNodeKind::Module | ModelNodeKind::Trip => "group",
        ModelNodeKind::Call => "operator",
        ModelNodeKind::Input => "input",
    }
}

fn render_node(
    index: usize,
    node: &ModelNode,
    diagram: &ModelDiagram,
    selected_id: Memo<Option<String>>,
) -> impl IntoView + use<> {
    let ModelBounds { x, y, width, height } = node.bounds;
    let class = [
        "node",
        get_kind_class(node.kind),
        describe_state(node.mark.state).0,
        if node.is_on_path { "on-path" } else { "" },
    ];
    let count =
        node.members.as_ref().map(|members| format!("× {}", format_count(members.count.into())));
    let details = [node.class.clone(), node.shape.clone(), count.unwrap_or_default()];
    let details = details.iter().filter(|text| !text.is_empty()).join(" ");
    let join_texts = |texts: [&str; 3]| texts.iter().filter(|text| !text.is_empty()).join(", ");
    let (title, mark) = (format_title(node), format_mark(node.mark));
    let name = join_texts([&title, &details, &mark]);
    let tooltip = join_texts([&format_readable_name(&node.name), &node.shape, &mark]);
    let (id, is_input) = (node.id.clone(), node.kind == ModelNodeKind::Input);
    let is_selected = move || (selected_id.read().as_ref() == Some(&id)).to_string();
    let tag = if node.is_open { None } else { format_tag(node.mark) };
    view! {
        <div
            id=format_element_id(node)
            class=class.join(" ")
            role="treeitem"
            {..custom_attribute("aria-level", node.depth + 1)}
            aria-label=name
            aria-expanded=if node.kind.has_children() { Some(node.is_open.to_string()) } else { None }
            aria-selected=is_selected
            aria-hidden=if is_input { Some("true") } else { None }
            style:left=to_css_pixels(x)
            style:top=to_css_pixels(y)
            style:width=to_css_pixels(width)
            style:height=to_css_pixels(height)
            style=("--level", compute_level(node.mark, diagram.value_range).to_string())
        >
            <div class="title" title=tooltip data-node=if is_input { None } else { Some(index) }>
                <b>{title}</b>
                {if details.is_empty() { None } else { Some(view! { <span>{details}</span> }) }}
            </div>
            {node.members.as_ref().map(|members| render_members(index, node.is_open, members, diagram))}
            {tag.map(|text| view! { <span class="tag" data-label=text></span> })}
        </div>
    }
}

/// Renders the row of a repeat, in which each cell has the colour of one member.
fn render_members(
    node_index: usize,
    is_open: bool,
    members: &ModelMembers,
    diagram: &ModelDiagram,
) -> AnyView {
    let cells = (0..).zip(&members.cells).map(|(cell_index, cell)| {
        let is_shown = is_open && cell_index == members.shown_cell;
        let label = if cell.label.len() <= 2 { Some(cell.label.clone()) } else { None };
        view! {
            <span
                class=describe_state(cell.mark.state).0
                aria-current=if is_shown { Some("true") } else { None }
                title=format!("#{} {}", cell.label, format_mark(cell.mark))
                data-member=cell.index
                data-label=label
                style=("--level", compute_level(cell.mark, diagram.value_range).to_string())
            ></span>
        }
    });
    view! {
        <div class="members" data-node=node_index style=("--columns", members.column_count.to_string())>
            {cells.collect_view()}
        </div>
    }
    .into_any()
}
