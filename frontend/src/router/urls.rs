//! URLs of screens, for `<a href>` and for `navigate_to`.

use super::route::Route;
use super::screen::Screen;
use crate::query_string::{encode_non_default_query, join_path_and_query};
use dump_api::{CompareQuery, ModelColoring, ModelQuery, StepId, TensorLocation};
use dump_core::model::StackFrame;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// The selection of the Source screen.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SourceQuery {
    /// The path of a file, or its last components.
    pub file: String,
    pub line: Option<u32>,
}

impl SourceQuery {
    pub fn from_frame(frame: &StackFrame) -> Self {
        Self { file: frame.file.clone(), line: Some(frame.line) }
    }
}

/// Returns the URL of a run's `screen`, with no step or tensor selected.
pub fn build_screen_url(screen: Screen, run_id: &str) -> String {
    Route::new(screen, run_id).to_url()
}

pub fn build_run_url(run_id: &str) -> String {
    build_screen_url(Screen::Run, run_id)
}

pub fn build_iteration_url(run_id: &str, step: StepId) -> String {
    Route { step: Some(step), ..Route::new(Screen::Iteration, run_id) }.to_url()
}

pub fn build_tensor_url(location: &TensorLocation) -> String {
    build_location_url(Screen::Tensor, location)
}

/// Returns the URL of the Tensor screen, with the element at `index` selected.
pub fn build_element_url(location: &TensorLocation, index: &[u64]) -> String {
    format!("{}?at={}", build_tensor_url(location), index.iter().join(","))
}

pub fn build_trend_url(location: &TensorLocation) -> String {
    build_location_url(Screen::Trend, location)
}

/// Returns the URL of the Model screen, opened at the call of `location`.
pub fn build_model_url(location: &TensorLocation, color: ModelColoring) -> String {
    let query = ModelQuery { color, ..ModelQuery::default() };
    append_query_state(&build_location_url(Screen::Model, location), &query)
}

/// Like [`build_model_url`], coloured by the errors of `comparison`.
pub fn build_model_error_url(location: &TensorLocation, comparison: &CompareQuery) -> String {
    let url = build_model_url(location, ModelColoring::Error);
    format!("{url}&{}", encode_non_default_query(comparison))
}

/// Returns the URL of the Source screen at `frame`, in the step of `location`.
pub fn build_source_url(location: &TensorLocation, frame: &StackFrame) -> String {
    let route =
        Route { step: Some(location.step_id), ..Route::new(Screen::Source, &location.run_id) };
    append_query_state(&route.to_url(), &SourceQuery::from_frame(frame))
}

/// Appends the non-default fields of `state` to `url`, which must have no query string.
pub fn append_query_state<Q: Serialize + Default>(url: &str, state: &Q) -> String {
    join_path_and_query(url, &encode_non_default_query(state))
}

fn build_location_url(screen: Screen, location: &TensorLocation) -> String {
    let (step, tensor) = (Some(location.step_id), Some(location.tensor_id));
    Route { step, tensor, ..Route::new(screen, &location.run_id) }.to_url()
}
