//! Runs one comparison, and displays its progress and its results.

use super::context::CompareContext;
use super::error_plots::render_error_plots;
use super::pair_panel::render_pair_panel;
use super::pair_table::render_pair_table;
use super::parallel_layout::render_layout_card;
use super::summary::render_comparison_summary;
use crate::api_client::{ApiResource, endpoints, use_resource};
use crate::browser::use_delayed_flag;
use crate::components::{render_file_errors, render_outdated_badge, render_with_load_state};
use crate::format::format_bytes;
use crate::i18n::t;
use dump_api::{CompareQuery, Comparison, ComparisonProgress};
use leptos::prelude::*;
use std::time::Duration;

const PROGRESS_POLL_INTERVAL: Duration = Duration::from_millis(300);
const MAX_FILE_ERRORS: usize = 100;

type ProgressResource = ApiResource<Option<ComparisonProgress>>;

pub(super) fn render_comparison_results(run_id: String, query: CompareQuery) -> AnyView {
    let (run_id, query) = (StoredValue::new(run_id), StoredValue::new(query));
    let is_cancelled = RwSignal::new(false);
    let final_result = use_resource(move || {
        if is_cancelled.get() {
            return None;
        }
        Some(endpoints::get_comparison(&run_id.read_value(), &query.read_value()))
    });
    let loader = final_result.loader();
    let is_unfinished = Memo::new(move |_| !loader.has_response() && loader.error().is_none());
    let progress = use_resource(move || {
        if is_cancelled.get() || !is_unfinished.get() {
            return None;
        }
        Some(endpoints::get_comparison_progress(&run_id.read_value(), &query.read_value()))
    });
    poll_progress(progress, is_unfinished);
    // The last partial result remains after a cancellation, but not after an error.
    let comparison = Memo::new(move |previous: Option<&Option<Comparison>>| {
        if let Some(result) = final_result.get() {
            return Some(Comparison::clone(&result));
        }
        if loader.error().is_some() {
            return None;
        }
        let partial_result =
            progress.get().and_then(|progress| Option::as_ref(&progress)?.partial_result.clone());
        partial_result.or_else(|| previous?.clone())
    });
    let context = CompareContext::new(run_id, query, comparison);

    let progress_bar = move || {
        if is_unfinished.get() {
            Some(untrack(|| render_progress(progress, is_cancelled)))
        } else {
            None
        }
    };
    let layout = Memo::new(move |_| comparison.read().as_ref()?.layout.clone());
    let has_steps = Memo::new(move |_| context.step.read().is_some());
    let details =
        move || if has_steps.get() { Some(untrack(|| render_details(context))) } else { None };
    view! {
        <div class="comparison stack">
            {render_outdated_badge(loader)}
            {progress_bar}
            {render_with_load_state(final_result, ().into_any())}
            {move || {
                comparison.read().as_ref().map(|comparison| render_comparison_summary(comparison, context))
            }}
            {move || Some(render_layout_card(layout.read().as_ref()?))}
            {details}
            {move || render_file_errors(&comparison.read().as_ref()?.file_errors, MAX_FILE_ERRORS)}
        </div>
    }
    .into_any()
}

fn poll_progress(progress: ProgressResource, is_unfinished: Memo<bool>) {
    let poll = move || {
        if is_unfinished.get_untracked() {
            progress.loader().refresh();
        }
    };
    if let Ok(timer) = set_interval_with_handle(poll, PROGRESS_POLL_INTERVAL) {
        on_cleanup(move || timer.clear());
    }
}

fn render_details(context: CompareContext) -> AnyView {
    view! {
        <div class="comparison-details">
            <div class="stack">{render_error_plots(context)}{render_pair_table(context)}</div>
            {render_pair_panel(context)}
        </div>
    }
    .into_any()
}

#[derive(Clone, Copy, Default, PartialEq)]
struct CompletedWork {
    fraction: f64,
    byte_count: u64,
}

fn render_progress(progress: ProgressResource, is_cancelled: RwSignal<bool>) -> AnyView {
    let completed =
        Memo::new(move |previous: Option<&CompletedWork>| match progress.get().as_deref() {
            Some(Some(progress)) => {
                CompletedWork { fraction: progress.completed_fraction, byte_count: progress.bytes }
            }
            _ => previous.copied().unwrap_or_default(),
        });
    let status = move || {
        if is_cancelled.get() {
            return t!("Cancelled. What is shown covers the finished iterations only.");
        }
        t!("Comparing: %{bytes} read", bytes = format_bytes(completed.get().byte_count))
    };
    // A comparison that finishes before the first poll shows no progress bar.
    let is_visible = use_delayed_flag(Signal::stored(true), PROGRESS_POLL_INTERVAL);
    view! {
        <div class="card comparison-progress" hidden=move || !is_visible.get()>
            <span>{status}</span>
            <progress
                aria-label=t!("Progress of the comparison")
                max="1"
                value=move || completed.get().fraction
            />
            <button on:click=move |_| is_cancelled.set(!is_cancelled.get())>
                {move || if is_cancelled.get() { t!("Continue") } else { t!("Cancel") }}
            </button>
        </div>
    }
    .into_any()
}
