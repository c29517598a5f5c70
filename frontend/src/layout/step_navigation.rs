//! Navigation between runs, and between the steps of the current run.

use super::visited_routes::restore_query;
use crate::api_client::ApiResource;
use crate::browser::offset_index;
use crate::query_string::{decode_query, encode_query, replace_query_pairs};
use crate::router::{Route, Screen, get_current_route, navigate_to};
use dump_api::{ReferenceQuery, RunDetail, StepId};
use leptos::prelude::*;

/// Shows the current view for the run `run_id`, or the list of runs if it is empty.
pub(super) fn open_run(run_id: String) {
    let route = untrack(get_current_route);
    if run_id.is_empty() || !route.has_run() || route.screen == Screen::NotFound {
        return navigate_to(&Route::new(Screen::Run, &run_id).to_url());
    }
    let mut query = route.query.clone();
    // Choosing the reference exchanges the two runs.
    if decode_query::<ReferenceQuery>(&query).reference.as_ref() == Some(&run_id) {
        let reference = encode_query(&ReferenceQuery { reference: Some(route.run_id.clone()) });
        query = replace_query_pairs(&query, &reference, &reference);
    }
    navigate_to(&Route { run_id, query, ..route }.to_url());
}

/// Selects `step`. A screen with a step parameter keeps its tensor and query, and any other is
/// replaced by the Iteration screen.
pub(super) fn open_step(step: StepId) {
    let route = untrack(get_current_route);
    if route.screen.has_step_parameter() {
        navigate_to(&Route { step: Some(step), ..route }.to_url());
    } else {
        let target = Route { step: Some(step), ..Route::new(Screen::Iteration, &route.run_id) };
        navigate_to(&restore_query(target).to_url());
    }
}

/// Deselects the step. A screen that requires one is replaced by the Run screen.
pub(super) fn clear_step() {
    let route = untrack(get_current_route);
    let screen = if Screen::ANALYSES.contains(&route.screen) { route.screen } else { Screen::Run };
    navigate_to(&restore_query(Route::new(screen, &route.run_id)).to_url());
}

/// Opens the iteration that is `delta` entries from the current one in the run's list.
pub(super) fn open_adjacent_iteration(run: ApiResource<RunDetail>, delta: i64) {
    if let Some(step) =
        untrack(|| find_adjacent_step(&*run.get()?, get_current_route().step, delta))
    {
        open_step(step);
    }
}

fn find_adjacent_step(run: &RunDetail, current: Option<StepId>, delta: i64) -> Option<StepId> {
    let Some(current) = current else { return run.first_step };
    let iterations = &run.iterations;
    let index = match iterations.iter().position(|&iteration| Some(iteration) == current.iteration)
    {
        Some(index) => offset_index(index as u64, delta, iterations.len() as u64) as usize,
        None => 0,
    };
    Some(StepId { iteration: Some(*iterations.get(index)?), ..current })
}
