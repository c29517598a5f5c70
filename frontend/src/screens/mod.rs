//! One module for each variant of [`Screen`].

mod compare;
mod config;
mod diagnosis;
mod iteration;
mod model;
mod run;
mod runs;
mod source;
mod tensor;
mod titles;
mod trend;
mod verify;

pub use titles::format_screen_title;

use crate::i18n::t;
use crate::router::Screen;
use leptos::prelude::*;

pub fn render_screen(screen: Screen) -> AnyView {
    match screen {
        Screen::Runs => runs::render_runs_screen(),
        Screen::Run => run::render_run_screen(),
        Screen::Iteration => iteration::render_iteration_screen(),
        Screen::Tensor => tensor::render_tensor_screen(),
        Screen::Model => model::render_model_screen(),
        Screen::Source => source::render_source_screen(),
        Screen::Diagnosis => diagnosis::render_diagnosis_screen(),
        Screen::Compare => compare::render_compare_screen(),
        Screen::Verify => verify::render_verify_screen(),
        Screen::Trend => trend::render_trend_screen(),
        Screen::Config => config::render_config_screen(),
        Screen::NotFound => render_not_found_screen(),
    }
}

fn render_not_found_screen() -> AnyView {
    view! {
        <div class="panel-state">
            <h1>{format_screen_title(Screen::NotFound)}</h1>
            <a href="./">{t!("All runs")}</a>
        </div>
    }
    .into_any()
}
