//! The relative error against execution order in one step, and against iteration on its rank.

use super::context::CompareContext;
use crate::api_client::{endpoints, use_resource};
use crate::components::{Card, Plot, PointId, render_select, render_with_load_state};
use crate::format::format_step;
use crate::i18n::{t, translate_message};
use crate::router::navigate_to;
use dump_api::{StepComparison, StepId};
use dump_chart::error_charts::{
    build_iteration_chart, build_order_chart, find_plotted_error, select_plotted_steps,
};
use leptos::prelude::*;

const PLOT_HEIGHT_PX: f64 = 190.0;

pub(super) fn render_error_plots(context: CompareContext) -> AnyView {
    let steps = Memo::new(move |_| {
        context
            .comparison
            .read()
            .as_ref()
            .map(|comparison| comparison.steps.clone())
            .unwrap_or_default()
    });
    let toolbar = render_step_select(context, steps);
    let plots = [render_order_plot(context), render_iteration_plot(context, steps)];
    view! { <Card title=t!("Relative error") toolbar><div class="error-plots">{plots}</div></Card> }
        .into_any()
}

fn render_step_select(context: CompareContext, steps: Memo<Vec<StepComparison>>) -> AnyView {
    let create_option = |entry: &StepComparison| {
        let step = format_step(entry.step);
        (Some(entry.step), if entry.diverges { t!("%{step} (diverges)", step) } else { step })
    };
    let get_options = move || steps.read().iter().map(create_option).collect();
    render_select(t!("Showing"), get_options, context.step.into(), move |step: Option<StepId>| {
        if let Some(step) = step {
            navigate_to(&context.build_url(step, None));
        }
    })
}

fn render_order_plot(context: CompareContext) -> AnyView {
    let errors = use_resource(move || {
        Some(endpoints::list_pair_errors(&context.step_path()?, &context.query.read_value()))
    });
    let chart = Memo::new(move |_| {
        let divergence_order = match &*context.first_divergence.read() {
            Some(row) if context.find_row_step(row) == context.step.get() => Some(row.order),
            _ => None,
        };
        build_order_chart(&errors.get().unwrap_or_default(), divergence_order, &translate_message)
    });
    let on_select = Callback::new(move |id: PointId| {
        let (Some(errors), Some(step)) = (errors.get(), context.step.get()) else { return };
        let pair = find_plotted_error(&errors, id);
        let step = pair.and_then(|pair| pair.step).unwrap_or(step);
        navigate_to(&context.build_url(step, pair.map(|pair| pair.tensor)));
    });
    let has_no_errors = move || errors.get().is_some_and(|errors| errors.is_empty());
    let content = view! {
        <div hidden=has_no_errors>
            <Plot
                label=t!("Error along execution order")
                chart
                height_px=PLOT_HEIGHT_PX
                on_select
            />
        </div>
        <p class="panel-state muted" hidden=move || !has_no_errors()>
            {t!("No output of this iteration differs from its counterpart.")}
        </p>
    };
    render_with_load_state(errors, content.into_any())
}

fn render_iteration_plot(context: CompareContext, steps: Memo<Vec<StepComparison>>) -> AnyView {
    let plotted_steps = Memo::new(move |_| {
        let Some(selected) = context.step.get() else { return Vec::new() };
        select_plotted_steps(&steps.read(), selected)
    });
    let chart =
        Memo::new(move |_| build_iteration_chart(&plotted_steps.read(), &translate_message));
    let on_select = Callback::new(move |id: PointId| {
        if let Some(entry) = plotted_steps.get().get(id.point_index) {
            navigate_to(&context.build_url(entry.step, None));
        }
    });
    view! {
        <div hidden=move || plotted_steps.read().len() < 2>
            <Plot label=t!("Error over the iterations") chart height_px=PLOT_HEIGHT_PX on_select />
        </div>
    }
    .into_any()
}
