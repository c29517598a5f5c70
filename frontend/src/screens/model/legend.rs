//! The meaning of the colours and the line styles that the diagram has.

use super::context::ModelContext;
use super::edges::get_basis_class;
use super::marks::{describe_state, is_graded};
use crate::format::{format_count, format_number};
use crate::i18n::t;
use dump_api::{ModelDiagram, ModelEdgeBasis, ModelState};
use itertools::Itertools;
use leptos::prelude::*;

pub(super) fn render_legend(context: ModelContext) -> AnyView {
    let items = move || {
        let diagram = context.diagram.get()?;
        Some((render_states(&diagram), render_edge_styles(&diagram), render_notes(&diagram)))
    };
    view! { <ul class="model-legend" aria-label=t!("Legend")>{items}</ul> }.into_any()
}

fn render_states(diagram: &ModelDiagram) -> Vec<AnyView> {
    let closed_nodes = diagram.nodes.iter().filter(|node| !node.is_open);
    let members = diagram.nodes.iter().filter_map(|node| node.members.as_ref());
    let cell_marks = members.flat_map(|members| &members.cells).map(|cell| cell.mark);
    let states = closed_nodes.map(|node| node.mark).chain(cell_marks).map(|mark| mark.state);
    let render_state = |state| {
        let (class, name) = describe_state(state);
        let Some((min, max)) = diagram.value_range.filter(|_| is_graded(state)) else {
            return view! { <li><i class=format!("swatch {class}")></i>{name}</li> }.into_any();
        };
        let name = if state == ModelState::Finite {
            t!("Largest magnitude")
        } else {
            t!("Relative error")
        };
        view! { <li>{name}" "{format_number(min)}<i class="gradient"></i>{format_number(max)}</li> }
            .into_any()
    };
    states.filter(|&state| state != ModelState::None).sorted().dedup().map(render_state).collect()
}

fn render_edge_styles(diagram: &ModelDiagram) -> Vec<AnyView> {
    let bases = diagram.edges.iter().map(|edge| edge.basis).sorted().dedup().collect_vec();
    let styles = bases.into_iter().rev().map(|basis| {
        let name = match basis {
            ModelEdgeBasis::Graph => t!("From the graph"),
            ModelEdgeBasis::Fingerprint => t!("Inferred"),
            ModelEdgeBasis::Guess => t!("Guess"),
        };
        (get_basis_class(basis), name)
    });
    let mut styles = styles.collect_vec();
    if diagram.edges.iter().any(|edge| edge.is_on_path) {
        styles.push(("on-path", t!("Path")));
    }
    let render_style = |(class, name)| {
        let line = view! { <path class="line" d="M0 5h24"></path> };
        view! { <li><svg class=format!("edge {class}") aria-hidden="true">{line}</svg>{name}</li> }
            .into_any()
    };
    styles.into_iter().map(render_style).collect()
}

fn render_notes(diagram: &ModelDiagram) -> Option<AnyView> {
    if diagram.reference_only_calls == 0 {
        return None;
    }
    let count = format_count(diagram.reference_only_calls);
    Some(view! { <li>{t!("Calls that only the reference has: %{count}", count)}</li> }.into_any())
}
