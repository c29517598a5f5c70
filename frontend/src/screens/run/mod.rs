//! The Run screen: the loss and the result of each analysis, followed by an overview of the run.

mod analyses;
mod health_map;
mod health_map_image;
mod health_map_ticks;
mod rules;
mod steps;
mod stored_config;
mod summary;
mod training;

use crate::api_client::{endpoints, select_first_rows, use_current_run, use_resource};
use crate::components::{
    render_button_link, render_count, render_file_error_page, render_index_progress,
    render_modification_time, render_properties, render_resource, render_run_badges,
};
use crate::format::format_bytes;
use crate::i18n::t;
use crate::router::{Screen, build_iteration_url, build_screen_url, use_route};
use crate::screens::diagnosis::verdict::render_verdict_banner;
use analyses::Analyses;
use dump_api::RunDetail;
use health_map::render_health_map_panel;
use leptos::prelude::*;
use rules::render_rules_panel;
use steps::render_steps_panel;
use stored_config::render_stored_config_panel;
use summary::render_summary_panel;
use training::render_training_panel;

const MAX_FILE_ERRORS: u32 = 200;

pub(super) fn render_run_screen() -> AnyView {
    let run = use_current_run();
    let is_loaded = Memo::new(move |_| run.get().is_some());
    let placeholder_title =
        move || if is_loaded.get() { None } else { Some(view! { <h1>{t!("Run")}</h1> }) };
    let panels = move || if is_loaded.get() { untrack(render_panels) } else { Vec::new() };
    (placeholder_title, render_resource(run, render_heading), panels).into_any()
}

fn render_panels() -> Vec<AnyView> {
    let route = use_route();
    let run_id = Memo::new(move |_| route.read().run_id.clone());
    let analyses = Analyses::new(run_id);
    vec![
        render_training_panel(run_id, analyses),
        render_summary_panel(run_id, analyses),
        render_verdict_panel(run_id, analyses),
        render_health_map_panel(run_id),
        render_rules_panel(run_id, analyses),
        render_steps_panel(run_id),
        render_stored_config_panel(run_id),
        render_file_errors_panel(run_id),
    ]
}

fn render_heading(RunDetail { summary, .. }: &RunDetail) -> AnyView {
    let mut properties = Vec::new();
    if summary.execution_count > 1 {
        properties.push((t!("Executions"), render_count(summary.execution_count.into())));
    }
    properties.extend([
        (t!("Ranks"), render_count(summary.rank_count.into())),
        (t!("Iterations"), render_count(summary.iteration_count.into())),
        (t!("Tensors"), render_count(summary.counts.tensors)),
        (t!("Size"), format_bytes(summary.disk_bytes).into_any()),
        (t!("Last write"), render_modification_time(summary)),
        (t!("Index"), render_index_progress(summary)),
    ]);
    view! {
        <div class="heading">
            <h1>{summary.name.clone()}</h1>
            {render_run_badges(summary)}
            <div class="toolbar">{render_properties(properties)}</div>
        </div>
    }
    .into_any()
}

fn render_verdict_panel(run_id: Memo<String>, analyses: Analyses) -> AnyView {
    render_resource(analyses.verdict, move |verdict| {
        let run_id = run_id.get();
        let next_link = match &verdict.origin {
            Some(origin) => render_button_link(
                t!("Open the iteration"),
                build_iteration_url(&run_id, origin.location.step_id),
            ),
            None => render_button_link(
                t!("Look for spikes and drift"),
                build_screen_url(Screen::Trend, &run_id),
            ),
        };
        let diagnosis_link = render_button_link(
            t!("See the evidence"),
            build_screen_url(Screen::Diagnosis, &run_id),
        );
        render_verdict_banner(verdict, vec![next_link, diagnosis_link])
    })
}

fn render_file_errors_panel(run_id: Memo<String>) -> AnyView {
    let errors = use_resource(move || {
        Some(
            endpoints::list_file_errors(&run_id.read())
                .with_page(select_first_rows(MAX_FILE_ERRORS)),
        )
    });
    let card = move || {
        let page = errors.get()?;
        render_file_error_page(&page.items, page.total)
    };
    card.into_any()
}
