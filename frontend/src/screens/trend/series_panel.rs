//! The panel with one tensor's statistic over the iterations.

use super::context::TrendContext;
use super::histograms::render_histograms_panel;
use super::series_chart::{TrendChart, format_event_kind, select_trend_scale};
use super::weight_switch::render_weight_switch;
use crate::api_client::{ApiResource, endpoints, use_resource};
use crate::components::{
    Plot, PointId, Scale, Severity, render_badge, render_checkbox, render_muted_paragraph,
    render_segmented_control, render_tensor_label, render_with_load_state,
};
use crate::format::format_step;
use crate::i18n::{t, translate_message};
use crate::router::{QueryState, Route, Screen, navigate_to, use_query_state};
use dump_api::{SpanQuery, StepId, Trend, TrendEvent, TrendLine};
use itertools::Itertools;
use leptos::prelude::*;
use serde::{Deserialize, Serialize};

/// The zoom button divides the span of iterations by this factor.
const ZOOM_FACTOR: u32 = 8;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct SeriesParameters {
    /// `None` selects the scale from the data.
    #[serde(rename = "axis")]
    scale: Option<Scale>,
    #[serde(rename = "histograms")]
    shows_histograms: bool,
}

pub(super) fn render_series_panel(context: TrendContext) -> AnyView {
    let parameters = use_query_state::<SeriesParameters>();
    let TrendContext { span, stat, reference, .. } = context;
    let trend = use_resource(move || {
        Some(endpoints::get_trend(
            &context.series_path()?,
            span.get(),
            stat.get(),
            &reference.get(),
        ))
    });
    let scale = Memo::new(move |_| {
        parameters
            .get()
            .scale
            .or_else(|| Some(select_trend_scale(&*trend.get()?)))
            .unwrap_or_default()
    });
    let trend_chart = Memo::new(move |_| match (trend.get(), context.step.get()) {
        (Some(trend), Some(step)) => TrendChart::new(&trend, step, scale.get()),
        _ => TrendChart::default(),
    });
    let chart = Memo::new(move |_| trend_chart.read().chart.clone());
    let on_select = Callback::new(move |id: PointId| {
        let step = context.step.get().and_then(|step| trend_chart.read().find_point_step(id, step));
        if let Some(step) = step {
            navigate_to(&context.build_url(step, context.tensor.get()));
        }
    });
    let body = view! {
        <Plot label=t!("The statistic over iterations") chart height_px=230.0 on_select />
        {move || trend.get().map(|trend| render_notes(&trend, context))}
    };
    let title = move || match trend.get() {
        Some(trend) => render_tensor_label(&trend.tensor),
        None => t!("Tensor").into_any(),
    };
    let has_tensor = Memo::new(move |_| context.tensor.get().is_some());
    let shows_histograms = parameters.select(|parameters| parameters.shows_histograms);
    let histograms = move || {
        if has_tensor.get() && shows_histograms.get() {
            Some(untrack(|| render_histograms_panel(context)))
        } else {
            None
        }
    };
    view! {
        <p class="muted" hidden=move || has_tensor.get() || context.step.read().is_none()>
            {t!("Pick a tensor below to see it over iterations, with a line for each rank.")}
        </p>
        <section
            class="card series"
            aria-label=t!("One tensor over iterations")
            hidden=move || !has_tensor.get()
        >
            <div class="card-header">
                <h2>{title}</h2>
                {render_toolbar(context, trend, parameters, scale)}
            </div>
            <div class="card-body">{render_with_load_state(trend, body.into_any())}</div>
        </section>
        {histograms}
    }
    .into_any()
}

fn render_toolbar(
    context: TrendContext,
    trend: ApiResource<Trend>,
    parameters: QueryState<SeriesParameters>,
    scale: Memo<Scale>,
) -> AnyView {
    let histograms_checkbox = render_checkbox(
        t!("Histograms"),
        parameters.select(|parameters| parameters.shows_histograms),
        move |checked| parameters.push(|parameters| parameters.shows_histograms = checked),
    );
    let scale_control = render_segmented_control(
        t!("Axis"),
        vec![(Scale::Linear, t!("Linear")), (Scale::Log, t!("Log"))],
        scale.into(),
        move |scale| parameters.push(|parameters| parameters.scale = Some(scale)),
    );
    let get_zoomed_span =
        move || compute_zoomed_span(&*trend.get()?, context.step.get()?.iteration?);
    let on_zoom = move |_| {
        if let Some(zoomed_span) = get_zoomed_span() {
            context.span.push(|span| *span = zoomed_span);
        }
    };
    let tensor_url = move || {
        let route = Route::new(Screen::Tensor, &context.route.read().run_id);
        Route { step: context.step.get(), tensor: context.tensor.get(), ..route }.to_url()
    };
    view! {
        <div class="toolbar">
            {render_weight_switch(context, trend)}
            {histograms_checkbox}
            {scale_control}
            <button hidden=move || get_zoomed_span().is_none() on:click=on_zoom>
                {t!("Zoom in on this iteration")}
            </button>
            <a class="button" href=tensor_url>{t!("Open the tensor")}</a>
        </div>
    }
    .into_any()
}

/// Returns a narrower span around `center`, unless it would have three iterations or fewer.
fn compute_zoomed_span(trend: &Trend, center: u32) -> Option<SpanQuery> {
    let iterations =
        trend.lines.iter().flat_map(|line| &line.points).map(|&(iteration, _)| iteration);
    let (first, last) = iterations.minmax().into_option()?;
    let radius = (last - first) / ZOOM_FACTOR / 2;
    if radius <= 1 {
        return None;
    }
    Some(SpanQuery {
        from: Some(center.saturating_sub(radius)),
        to: Some(center.saturating_add(radius)),
    })
}

fn render_notes(trend: &Trend, context: TrendContext) -> AnyView {
    let render_event = |event: &TrendEvent| {
        let current_step = context.step.get().unwrap_or_default();
        let step = StepId { rank: event.rank, iteration: Some(event.iteration), ..current_step };
        view! {
            <p>
                {render_badge(Severity::Warning, format_event_kind(event.kind))}" "
                <a href=context.build_url(step, Some(trend.tensor.tensor_id))>
                    {format_step(step)}
                </a>
                " "
                {translate_message(&event.message)}
            </p>
        }
    };
    let events = trend.events.iter().map(render_event).collect_view();
    let has_reference = context.reference.get().reference.is_some();
    let notes =
        list_notes(trend, has_reference).into_iter().map(render_muted_paragraph).collect_view();
    view! { <div class="notes">{events}{notes}</div> }.into_any()
}

fn list_notes(trend: &Trend, has_reference: bool) -> Vec<String> {
    let is_partly_finite = |line: &TrendLine| {
        line.non_finite.iter().any(|&(iteration, _)| line.has_finite_value(iteration))
    };
    let mut notes = Vec::new();
    if trend.lines.iter().any(is_partly_finite) {
        notes.push(t!("Under a NaN or an Inf, the line counts only the finite values."));
    }
    if trend.lines.iter().all(|line| line.points.is_empty() && line.non_finite.is_empty()) {
        notes.push(t!("The dump does not have this statistic of the tensor in these iterations."));
    }
    if has_reference && trend.reference.is_none() {
        notes.push(t!("The reference run does not have this tensor."));
    }
    if trend.is_downsampled {
        notes.push(t!("Each stretch of iterations is drawn by its lowest and highest value, and any NaN or Inf."));
    }
    notes
}
