//! The current run and the list of runs, which are requested once for all screens.

use super::endpoints::{get_run, list_runs};
use super::paging::select_first_rows;
use super::resource::{ApiResource, use_resource};
use dump_api::{MAX_PAGE_SIZE, RunDetail, RunList, RunsQuery};
use leptos::prelude::*;

/// Provides the context for this module's `use_*` functions. `run_id` is empty outside a run.
pub fn provide_run_resources(run_id: Memo<String>) {
    provide_context(use_resource(move || {
        let run_id = run_id.get();
        if run_id.is_empty() { None } else { Some(get_run(&run_id)) }
    }));
    provide_context(use_resource(|| {
        Some(list_runs(&RunsQuery::default()).with_page(select_first_rows(MAX_PAGE_SIZE)))
    }));
}

pub fn use_current_run() -> ApiResource<RunDetail> {
    expect_context()
}

/// Returns the id and name of every run, as the options of a select control.
pub fn use_run_options() -> Signal<Vec<(String, String)>> {
    let run_list: ApiResource<RunList> = expect_context();
    Signal::derive(move || match run_list.get() {
        Some(list) => list.runs.iter().map(|run| (run.id.clone(), run.name.clone())).collect(),
        None => Vec::new(),
    })
}
