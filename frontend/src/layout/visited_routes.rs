//! The last route of each screen of each run, from which tabs and pickers restore a view.

use crate::router::{Route, Screen};
use std::cell::RefCell;

thread_local! {
    /// The most recent route is last.
    static VISITED_ROUTES: RefCell<Vec<Route>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn record_visit(route: &Route) {
    VISITED_ROUTES.with_borrow_mut(|routes| {
        routes.retain(|other| other.run_id != route.run_id || other.screen != route.screen);
        routes.push(route.clone());
    });
}

/// Returns the most recent route of the run `run_id` that satisfies `predicate`.
pub(super) fn find_visited_route(
    run_id: &str,
    predicate: impl Fn(&Route) -> bool,
) -> Option<Route> {
    VISITED_ROUTES.with_borrow(|routes| {
        routes.iter().rfind(|route| route.run_id == run_id && predicate(route)).cloned()
    })
}

/// Gives `target` the query that its screen had last.
pub(super) fn restore_query(target: Route) -> Route {
    // A slice, and a view of the model, apply to one tensor only.
    let is_same_view = |route: &Route| {
        route.screen == target.screen
            && (!matches!(target.screen, Screen::Tensor | Screen::Model)
                || route.tensor == target.tensor)
    };
    match find_visited_route(&target.run_id, is_same_view) {
        Some(visited) => Route { query: visited.query, ..target },
        None => target,
    }
}
