//! The links to a run's screens. Each restores the query that its screen had last.

use super::visited_routes::{find_visited_route, record_visit, restore_query};
use crate::api_client::use_current_run;
use crate::router::{Route, Screen};
use crate::screens::format_screen_title;
use dump_api::StepId;
use leptos::prelude::*;

pub(super) fn render_tabs(route: Memo<Route>) -> AnyView {
    let run = use_current_run();
    let tabs = move || {
        let current = route.get();
        record_visit(&current);
        let render_tab = |target: Route| {
            if target.screen == current.screen {
                return render_screen_link(&current, current.screen);
            }
            render_screen_link(&restore_query(target), current.screen)
        };
        let first_step = run.get().and_then(|run| run.first_step);
        list_tab_routes(&current, first_step).into_iter().map(render_tab).collect_view()
    };
    tabs.into_any()
}

pub(super) fn render_screen_link(target: &Route, current_screen: Screen) -> AnyView {
    let aria_current = if target.screen == current_screen { Some("page") } else { None };
    view! {
        <a href=target.to_url() aria-current=aria_current>{format_screen_title(target.screen)}</a>
    }
    .into_any()
}

/// On a screen without a step, the tabs lead back to the step and tensor that were selected last.
fn list_tab_routes(current: &Route, first_step: Option<StepId>) -> Vec<Route> {
    let create_route = |screen| Route::new(screen, &current.run_id);
    let selection = find_visited_route(&current.run_id, |route| route.step.is_some());
    let Route { step, tensor, .. } = selection.unwrap_or_default();
    let mut routes = vec![create_route(Screen::Run)];
    if let Some(step) = step.or(first_step) {
        routes.push(Route { step: Some(step), ..create_route(Screen::Iteration) });
    }
    if tensor.is_some() {
        routes.push(Route { step, tensor, ..create_route(Screen::Tensor) });
    }
    for screen in Screen::ANALYSES {
        routes.push(if screen.has_step_parameter() {
            let step = if screen == Screen::Model { step.or(first_step) } else { step };
            Route { step, tensor, ..create_route(screen) }
        } else {
            create_route(screen)
        });
    }
    routes
}
