//! The Trend screen: which tensors spike or drift over the iterations, and on which rank.

mod context;
mod histograms;
mod parameters;
mod series_chart;
mod series_panel;
mod tensor_map;
mod weight_switch;

use crate::api_client::use_run_options;
use crate::components::{
    Card, build_optional_options, render_pending_step_count, render_resource,
    render_segmented_control, render_select, render_violation_list,
};
use crate::format::format_stat_name;
use crate::i18n::t;
use crate::router::{QueryState, use_query_state};
use context::TrendContext;
use dump_api::{CheckReport, SpanQuery, StatQuery, TensorLocation};
use dump_core::Stat;
use leptos::prelude::*;
use parameters::render_parameters_panel;
use serde::{Deserialize, Serialize};
use series_panel::render_series_panel;
use tensor_map::render_tensor_map_panel;

const MAX_CHANGE_POINTS: usize = 8;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum OverviewKind {
    #[default]
    Map,
    Parameters,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct OverviewParameters {
    #[serde(rename = "show")]
    kind: OverviewKind,
}

pub(super) fn render_trend_screen() -> AnyView {
    let context = TrendContext::new();
    let parameters = use_query_state::<OverviewParameters>();
    let overview_kind = parameters.select(|parameters| parameters.kind);
    let overview_control = render_segmented_control(
        t!("Show"),
        vec![(OverviewKind::Map, t!("All tensors")), (OverviewKind::Parameters, t!("Parameters"))],
        overview_kind,
        move |kind| parameters.push(|parameters| parameters.kind = kind),
    );
    let overview = move || match overview_kind.get() {
        OverviewKind::Map => untrack(|| render_tensor_map_panel(context)),
        OverviewKind::Parameters => untrack(|| render_parameters_panel(context)),
    };
    let is_full_span = move || context.span.get() == SpanQuery::default();
    let on_reset_span = move |_| context.span.push(|span| *span = SpanQuery::default());
    view! {
        <div class="heading">
            <h1>{t!("Trend")}</h1>
            <div class="toolbar">
                <button hidden=is_full_span on:click=on_reset_span>{t!("All iterations")}</button>
                {render_stat_select(context.stat)}
                {render_reference_select(context)}
                {overview_control}
            </div>
        </div>
        {render_resource(context.change_points, move |report| render_change_points(report, context))}
        {render_series_panel(context)}
        {overview}
    }
    .into_any()
}

fn render_stat_select(query: QueryState<StatQuery>) -> AnyView {
    render_select(
        t!("Statistic"),
        || {
            build_optional_options(t!("Automatic"), Stat::ALL.into_iter().rev(), |&stat| {
                format_stat_name(stat)
            })
        },
        query.select(|query| query.stat),
        move |stat| query.push(|query| query.stat = stat),
    )
}

fn render_reference_select(TrendContext { route, reference, .. }: TrendContext) -> AnyView {
    let run_options = use_run_options();
    let get_options = move || {
        let mut options = vec![(None, t!("None"))];
        for (run_id, name) in run_options.get() {
            if run_id != route.read().run_id {
                options.push((Some(run_id), name));
            }
        }
        options
    };
    render_select(
        t!("Reference"),
        get_options,
        reference.select(|query| query.reference),
        move |run_id| {
            reference.push(|query| query.reference = run_id);
        },
    )
}

fn render_change_points(report: &CheckReport, context: TrendContext) -> AnyView {
    let pending_note = render_pending_step_count(report);
    if report.violations.is_empty() {
        let text = format_no_change_points(report);
        return view! { <div class="notice severity-neutral">{text}" "{pending_note}</div> }
            .into_any();
    }
    let build_url =
        |location: &TensorLocation| context.build_url(location.step_id, Some(location.tensor_id));
    let list = render_violation_list(report, MAX_CHANGE_POINTS, &build_url);
    view! {
        <Card title=t!("Where it begins") class="no-padding" toolbar=pending_note.into_any()>
            {list}
        </Card>
    }
    .into_any()
}

fn format_no_change_points(report: &CheckReport) -> String {
    let was_checked = |rule: &str| report.checked_rules.iter().any(|checked| checked == rule);
    if !was_checked("spike") {
        t!("There is too little data to look for a spike or a drift.")
    } else if was_checked("drift") {
        t!("No spike and no drift was found.")
    } else if was_checked("growth") {
        t!(
            "No spike and no tenfold growth was found. Choose a reference to look for a slower drift."
        )
    } else {
        t!("No spike was found. There is too little data to look for a drift.")
    }
}
