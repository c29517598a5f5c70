//! The Compare screen: where a run first diverges from a reference, and the evidence for it.

mod consequence;
mod context;
mod error_plots;
mod options;
mod pair_metrics;
mod pair_panel;
mod pair_table;
mod pair_verdict;
mod parallel_layout;
mod results;
mod summary;

use crate::api_client::endpoints;
use crate::components::{render_empty_card, render_export_link};
use crate::i18n::t;
use crate::router::{use_query_state, use_route};
use dump_api::CompareQuery;
use leptos::prelude::*;
use options::render_compare_options;
use results::render_comparison_results;

pub(super) fn render_compare_screen() -> AnyView {
    let route = use_route();
    let query = use_query_state::<CompareQuery>();
    let run_id = Memo::new(move |_| route.read().run_id.clone());
    // Rebuilding the results aborts the previous request, which cancels its work on the server.
    let results = move || {
        let (run_id, query) = (run_id.get(), query.get());
        if query.reference.is_empty() {
            return render_empty_card(
                t!("Choose a reference"),
                t!(
                    "That is the run that this one should be like. To compare two ranks or two iterations, choose this run itself."
                ),
            );
        }
        if query.reference == run_id && !has_different_steps(&query) {
            return render_empty_card(
                t!("Choose two ranks or two iterations"),
                t!("As a whole, a run is equal to itself."),
            );
        }
        untrack(|| render_comparison_results(run_id, query))
    };
    let export_link = render_export_link(move || {
        let (run_id, query) = (run_id.get(), query.get());
        if query.reference.is_empty() || query.reference == run_id && !has_different_steps(&query) {
            return None;
        }
        Some(endpoints::build_comparison_report_url(&run_id, &query))
    });
    view! {
        <div class="heading"><h1>{t!("Compare")}</h1><div class="toolbar">{export_link}</div></div>
        {render_compare_options(query)}
        {results}
    }
    .into_any()
}

/// Whether the reference's rank or iteration differs from the target's.
fn has_different_steps(query: &CompareQuery) -> bool {
    let differs =
        |target: Option<u32>, reference: Option<u32>| reference.is_some() && target != reference;
    differs(query.rank, query.reference_rank) || differs(query.iteration, query.reference_iteration)
}
