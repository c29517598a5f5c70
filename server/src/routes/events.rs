//! Notifies clients of changes to the runs.

use crate::http::extractors::Query;
use crate::http::state::AppState;
use axum::extract::State;
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Sse};
use dump_api::RunChangeEvent;
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use std::time::Duration;
use tokio_stream::wrappers::BroadcastStream;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

/// An empty list of runs means that any run may have changed.
const ANY_RUN_CHANGED: RunChangeEvent = RunChangeEvent { runs: Vec::new() };
/// The dashboard reports a lost connection after four of these intervals without an event.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct EventsQuery {
    /// Send an event named `heartbeat` after every 2 seconds without a change.
    #[serde(default)]
    heartbeat: bool,
}

pub fn build_router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new().routes(routes!(stream_events))
}

/// A server-sent event for each change to the runs.
#[utoipa::path(
    get,
    path = "/events",
    operation_id = "events",
    tag = "runs",
    params(EventsQuery),
    responses((status = OK, body = RunChangeEvent, content_type = "text/event-stream"))
)]
async fn stream_events(
    State(state): State<AppState>,
    Query(query): Query<EventsQuery>,
) -> impl IntoResponse {
    // The only error is that the subscriber lagged and lost events.
    let changes = BroadcastStream::new(state.change_events.subscribe())
        .map(|change| change.unwrap_or(ANY_RUN_CHANGED));
    // The first event covers the changes between the client's earlier requests and this one.
    let events = stream::iter([ANY_RUN_CHANGED])
        .chain(changes)
        .take_until(state.wait_for_shutdown())
        .map(|change| Event::default().json_data(change));
    // The default keep-alive is a comment, which a browser does not pass to the page.
    let mut keep_alive = KeepAlive::default();
    if query.heartbeat {
        let heartbeat = Event::default().event("heartbeat").data("{}");
        keep_alive = keep_alive.interval(HEARTBEAT_INTERVAL).event(heartbeat);
    }
    // Without this header, nginx delays events until its buffer is full.
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(keep_alive))
}
