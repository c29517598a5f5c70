//! The Diagnosis screen: the origin of a run's NaN or Inf, and the evidence for it.

mod propagation_path;
mod tables;
pub(super) mod verdict;

use crate::api_client::{endpoints, use_resource};
use crate::components::{
    Card, Severity, render_copy_button, render_export_link, render_file_errors, render_notice,
    render_resource,
};
use crate::i18n::{t, translate_message};
use crate::router::use_route;
use dump_api::{Diagnosis, NextDump, Outcome};
use leptos::prelude::*;
use propagation_path::render_propagation_path;
use tables::{render_benign_table, render_other_origin_table, render_rank_table};
use verdict::render_verdict_banner;

pub(super) fn render_diagnosis_screen() -> AnyView {
    let route = use_route();
    let diagnosis = use_resource(move || Some(endpoints::get_diagnosis(&route.read().run_id)));
    let export_link = render_export_link(move || {
        Some(endpoints::build_diagnosis_report_url(&route.read().run_id))
    });
    view! {
        <div class="heading"><h1>{t!("Diagnosis")}</h1><div class="toolbar">{export_link}</div></div>
        {render_resource(diagnosis, render_diagnosis)}
    }
    .into_any()
}

fn render_diagnosis(diagnosis: &Diagnosis) -> AnyView {
    // The banner of an incomplete verdict already shows the first gap.
    let shown_count = usize::from(diagnosis.verdict.outcome == Outcome::Incomplete);
    let coverage_warnings = diagnosis
        .missing_data
        .iter()
        .skip(shown_count)
        .map(|gap| render_notice(Severity::Warning, translate_message(&gap.message)));
    view! {
        <div class="stack">
            {render_verdict_banner(&diagnosis.verdict, Vec::new())}
            {coverage_warnings.collect_view()}
            {render_propagation_path(diagnosis)}
            {render_rank_table(&diagnosis.ranks)}
            {render_other_origin_table(&diagnosis.other_origins)}
            {diagnosis.next_dump.as_ref().map(render_next_dump)}
            {render_benign_table(&diagnosis.benign_values, diagnosis.verdict.benign_count)}
            {render_file_errors(&diagnosis.file_errors, usize::MAX)}
        </div>
    }
    .into_any()
}

fn render_next_dump(next_dump: &NextDump) -> AnyView {
    let copy_label = t!("Copy the config for %{tool}", tool = next_dump.tool);
    let toolbar = render_copy_button(copy_label, next_dump.config.clone());
    let (advice, config) = (translate_message(&next_dump.advice.message), next_dump.config.clone());
    view! {
        <Card title=t!("What to dump next") toolbar>
            <p>{advice}</p>
            <pre class="next-config" tabindex="0">{config}</pre>
        </Card>
    }
    .into_any()
}
