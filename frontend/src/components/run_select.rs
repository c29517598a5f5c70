//! A select control for a run.

use super::controls::render_select;
use crate::api_client::use_run_options;
use leptos::prelude::*;
use std::iter::once;

/// Renders a drop-down list of all runs. The option `none_label` has the empty run id.
pub fn render_run_select(
    label: String,
    none_label: String,
    run_id: Signal<String>,
    on_change: impl Fn(String) + Send + Sync + 'static,
) -> AnyView {
    let run_options = use_run_options();
    let get_options =
        move || once((String::new(), none_label.clone())).chain(run_options.get()).collect();
    render_select(label, get_options, run_id, on_change)
}
