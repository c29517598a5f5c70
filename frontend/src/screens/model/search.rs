//! Finds calls, and moves the focus to one of them.

use super::context::ModelContext;
use crate::api_client::{endpoints, select_first_rows, use_resource};
use crate::components::{
    format_readable_name, render_muted_paragraph, render_name, render_resource,
    render_source_location, render_text_field,
};
use crate::format::format_count;
use crate::i18n::t;
use dump_api::{ModelSearchHit, ModelSearchQuery, Page};
use leptos::prelude::*;

const MAX_LISTED_HITS: u32 = 50;

pub(super) fn render_search(context: ModelContext) -> AnyView {
    let text = context.view.select(|view| view.q);
    let hits = use_resource(move || {
        if text.read().trim().is_empty() {
            return None;
        }
        let endpoint =
            endpoints::search_model(&context.step_path.get()?, &ModelSearchQuery { q: text.get() });
        Some(endpoint.with_page(select_first_rows(MAX_LISTED_HITS)))
    });
    let on_change = Callback::new(move |q| context.view.replace(|view| view.q = q));
    view! {
        <search class="model-search">
            {render_text_field(t!("Find a module, an operator or a line"), text, on_change)}
            {render_resource(hits, move |page| render_hits(page, context))}
        </search>
    }
    .into_any()
}

fn render_hits(page: &Page<ModelSearchHit>, context: ModelContext) -> AnyView {
    let items = page.items.iter().map(|hit| {
        let tensor = hit.tensor;
        let is_current = move || (context.route.read().tensor == Some(tensor)).to_string();
        view! {
            <li>
                <a href=move || context.build_focus_url(tensor) aria-current=is_current>
                    {render_name(&format_readable_name(&hit.name))}
                    {hit.source.as_ref().filter(|source| source.is_reliable).map(render_source_location)}
                </a>
            </li>
        }
    });
    view! {
        <ul aria-label=t!("Matching calls") hidden=page.items.is_empty()>{items.collect_view()}</ul>
        {render_muted_paragraph(t!("Matching calls: %{count}", count = format_count(page.total)))}
    }
    .into_any()
}
