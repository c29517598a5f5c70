//! The loss and the global gradient norm over the iterations, with the findings marked on them.

use super::analyses::Analyses;
use crate::api_client::ApiResource;
use crate::api_client::{endpoints, use_resource};
use crate::components::{
    Card, Plot, PointId, render_linked_source_location, render_muted, render_run_select,
    render_tensor_link, render_with_load_state,
};
use crate::format::format_count;
use crate::i18n::{t, translate_message};
use crate::router::{build_iteration_url, navigate_to, use_query_state};
use dump_api::{ReferenceQuery, StepId, TrainingCurves, TrendLine};
use dump_chart::training_charts::build_curve_chart;
use itertools::Itertools;
use leptos::prelude::*;

const PLOT_HEIGHT_PX: f64 = 200.0;

#[derive(Clone, Copy)]
struct CurveSources {
    run_id: Memo<String>,
    curves: ApiResource<TrainingCurves>,
    reference: ApiResource<TrainingCurves>,
    analyses: Analyses,
}

pub(super) fn render_training_panel(run_id: Memo<String>, analyses: Analyses) -> AnyView {
    let query = use_query_state::<ReferenceQuery>();
    let curves = use_resource(move || {
        if analyses.is_indexed.get() {
            Some(endpoints::get_training_curves(&run_id.read()))
        } else {
            None
        }
    });
    let reference =
        use_resource(move || Some(endpoints::get_training_curves(&query.get().reference?)));
    let sources = CurveSources { run_id, curves, reference, analyses };
    let reference_select = render_run_select(
        t!("Reference"),
        t!("None"),
        query.select(|query| query.reference.unwrap_or_default()),
        move |id| query.push(|query| query.reference = if id.is_empty() { None } else { Some(id) }),
    );
    let note = move || {
        if !analyses.is_indexed.get() {
            return Some(render_muted(t!("The curves appear once the run is indexed.")));
        }
        Some(render_muted(format_coverage(&*curves.get()?, analyses.rank_count.get())))
    };
    let plots = [
        render_curve(t!("Loss"), sources, |curves| &curves.loss, render_loss_caption),
        render_curve(
            t!("Global gradient norm"),
            sources,
            |curves| &curves.gradient_norm,
            render_gradient_caption,
        ),
    ];
    let body = render_with_load_state(
        curves,
        view! { <div class="card-columns">{plots}</div> }.into_any(),
    );
    let reference_state = render_with_load_state(reference, ().into_any());
    let toolbar = (note, reference_select).into_any();
    view! { <Card title=t!("Training") class="training" toolbar>{body}{reference_state}</Card> }
        .into_any()
}

/// Says what the curves omit.
fn format_coverage(curves: &TrainingCurves, rank_count: u32) -> String {
    let mut notes = Vec::new();
    if !curves.ranks.is_empty() && curves.ranks.len() < rank_count as usize {
        let ranks = curves.ranks.iter().join(", ");
        notes.push(t!("Ranks %{ranks} of %{total}", ranks, total = rank_count));
    }
    if curves.pending_steps > 0 {
        notes.push(t!(
            "Steps not indexed yet: %{count}",
            count = format_count(curves.pending_steps)
        ));
    }
    notes.join(" · ")
}

/// `render_caption` says what the lines show, or why there are none.
fn render_curve(
    title: String,
    CurveSources { run_id, curves, reference, analyses }: CurveSources,
    get_lines: fn(&TrainingCurves) -> &Vec<TrendLine>,
    render_caption: fn(&TrainingCurves) -> AnyView,
) -> AnyView {
    let chart = Memo::new(move |_| {
        let (curves, reference) =
            (curves.get().unwrap_or_default(), reference.get().unwrap_or_default());
        let marks = analyses.build_finding_lines(curves.execution);
        build_curve_chart(get_lines(&curves), get_lines(&reference), marks, &translate_message)
    });
    let on_select = Callback::new(move |id: PointId| {
        let (chart, ranks) = chart.get();
        if let (Some(point), Some(rank), Some(curves)) =
            (chart.get_point(id), ranks[id.series_index], curves.get())
        {
            let step =
                StepId { rank, execution: curves.execution, iteration: Some(point.x as u32) };
            navigate_to(&build_iteration_url(&run_id.get(), step));
        }
    });
    let has_lines =
        Memo::new(move |_| curves.get().is_some_and(|curves| !get_lines(&curves).is_empty()));
    let label = title.clone();
    let plot = move || {
        if !has_lines.get() {
            return None;
        }
        let chart = Signal::derive(move || chart.read().0.clone());
        Some(view! { <Plot label=label.clone() chart height_px=PLOT_HEIGHT_PX on_select /> })
    };
    let reference_note = move || {
        if !has_lines.get() || !get_lines(&*reference.get()?).is_empty() {
            return None;
        }
        Some(render_muted(t!("The reference has no such curve.")))
    };
    view! {
        <div>
            <div class="heading">
                <h3>{title}</h3>
                {move || curves.get().map(|curves| render_caption(&curves))}
                {reference_note}
            </div>
            {plot}
        </div>
    }
    .into_any()
}

fn render_loss_caption(curves: &TrainingCurves) -> AnyView {
    let Some(loss) = &curves.loss_tensor else {
        return render_muted(t!(
            "No loss was found: the dump has no value of a scalar that ends the forward pass."
        ));
    };
    let source =
        loss.source.as_ref().map(|source| render_linked_source_location(source, &loss.location));
    (render_tensor_link(&loss.location), source).into_any()
}

fn render_gradient_caption(curves: &TrainingCurves) -> AnyView {
    render_muted(if curves.gradient_norm.is_empty() {
        t!(
            "The dump has no norms of weight gradients. Dump the optimizer's inputs, or msprobe's level L0 or mix."
        )
    } else {
        t!("Weight gradients on a rank: %{count}", count = format_count(curves.gradient_count))
    })
}
