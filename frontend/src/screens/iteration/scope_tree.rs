//! The tree of scopes, in which each link filters the table.

use crate::api_client::ApiResource;
use crate::components::{Severity, render_badge, render_muted, render_muted_paragraph};
use crate::format::format_count;
use crate::i18n::t;
use crate::router::QueryState;
use dump_api::{ScopeNode, Structure, TableQuery};
use leptos::prelude::*;

const INDENT_PX: usize = 10;

pub(super) fn render_scope_tree(
    query: QueryState<TableQuery>,
    structure: ApiResource<Structure>,
) -> AnyView {
    let nodes = Memo::new(move |_| {
        structure.get().map(|structure| structure.scopes.clone()).unwrap_or_default()
    });
    let list_paths = move || nodes.get().into_iter().map(|node| node.path);
    // A link is keyed by its path, so that it keeps the focus when a response changes its node.
    let render_link = move |path: String| {
        let node = {
            let path = path.clone();
            Memo::new(move |_| nodes.read().iter().find(|node| node.path == path).cloned())
        };
        let label = move || node.read().as_ref().map(render_node_label);
        render_scope_link(query, path, label.into_any())
    };
    let empty_note = move || {
        if !nodes.read().is_empty() {
            return None;
        }
        Some(render_muted_paragraph(t!("The names in this dump have no scopes.")))
    };
    view! {
        <nav aria-label=t!("Scopes")>
            {render_scope_link(query, String::new(), t!("All scopes").into_any())}
            <For each=list_paths key=String::clone children=render_link />
            {empty_note}
        </nav>
    }
    .into_any()
}

fn render_scope_link(query: QueryState<TableQuery>, path: String, label: AnyView) -> AnyView {
    let indent = format!("{}px", INDENT_PX * path.matches('/').count());
    let title = path.clone();
    let aria_current = {
        let path = path.clone();
        move || if query.get().scope == path { Some("true") } else { None }
    };
    let url = move || query.build_url(|query| query.scope.clone_from(&path));
    view! { <a href=url title=title aria-current=aria_current style:text-indent=indent>{label}</a> }
        .into_any()
}

fn render_node_label(node: &ScopeNode) -> AnyView {
    let class = if node.child_count == 0 {
        "scope"
    } else if node.listed_child_count == 0 {
        "scope collapsed"
    } else {
        "scope expanded"
    };
    let name = node.path.rsplit('/').next().unwrap_or_default().to_owned();
    let status = if node.non_finite.nan {
        render_badge(Severity::Nan, "NaN".to_owned())
    } else if node.non_finite.has_inf() {
        render_badge(Severity::Inf, "Inf".to_owned())
    } else {
        render_muted(format_count(node.tensor_count))
    };
    view! { <span class=class>{name}</span>{status} }.into_any()
}
