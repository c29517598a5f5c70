//! The Model screen: one step as a diagram of nested scopes.
//!
//! The server lays out the open scopes, so this screen only draws and moves a finished diagram.

mod camera;
mod canvas;
mod context;
mod details;
mod edges;
mod keyboard;
mod legend;
mod marks;
mod minimap;
mod nodes;
mod search;
mod viewport;

use crate::api_client::use_current_run;
use crate::components::{
    render_empty_state, render_run_select, render_segmented_control, render_with_load_state,
};
use crate::i18n::t;
use context::ModelContext;
use dump_api::ModelColoring;
use leptos::prelude::*;

pub(super) fn render_model_screen() -> AnyView {
    let (context, run) = (ModelContext::new(), use_current_run());
    let empty_state = move || {
        if context.lacks_reference() {
            let hint = t!("Each call is then coloured by its error against that run.");
            return Some(render_empty_state(t!("Choose a reference"), hint));
        }
        let has_no_steps = run.get().is_some_and(|run| run.first_step.is_none());
        if has_no_steps || context.diagram.get().is_some_and(|diagram| diagram.nodes.is_empty()) {
            let hint = t!("The diagram appears when the dump has calls for this step.");
            return Some(render_empty_state(t!("No calls"), hint));
        }
        None
    };
    view! {
        <div class="heading">
            <h1>{t!("Model")}</h1>
            <div class="toolbar">{render_coloring_controls(context)}</div>
        </div>
        <div class="model">
            <section class="card grow no-padding" aria-label=t!("Diagram")>
                {empty_state}
                {render_with_load_state(context.diagram, canvas::render_canvas(context))}
            </section>
            <aside class="stack" aria-label=t!("Details")>
                {search::render_search(context)}
                {details::render_details(context)}
            </aside>
        </div>
    }
    .into_any()
}

fn render_coloring_controls(context: ModelContext) -> AnyView {
    let ModelContext { query, comparison, .. } = context;
    let coloring = query.select(|query| query.color);
    let options = vec![
        (ModelColoring::NonFinite, t!("NaN and Inf")),
        (ModelColoring::Magnitude, t!("Magnitude")),
        (ModelColoring::Error, t!("Error against a reference")),
        (ModelColoring::Verification, t!("Verification")),
    ];
    let reference_select = render_run_select(
        t!("Reference"),
        t!("None"),
        comparison.select(|comparison| comparison.reference),
        move |reference| comparison.push(|comparison| comparison.reference = reference),
    );
    view! {
        <div hidden=move || coloring.get() != ModelColoring::Error>{reference_select}</div>
        {render_segmented_control(t!("Colour by"), options, coloring, move |color| {
            query.push(|query| query.color = color);
        })}
    }
    .into_any()
}
