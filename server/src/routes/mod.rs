//! The routes under `/api/v1`. They take ids, never paths.
//!
//! The doc comment of a handler is its summary in the OpenAPI document. Its `operation_id` is part
//! of the released contract.

mod calls;
mod compare;
mod config;
mod diagnosis;
mod events;
mod model;
mod reports;
mod runs;
mod session;
mod steps;
mod tensors;
mod trends;
mod verify;

use crate::http::state::AppState;
use utoipa_axum::router::OpenApiRouter;

pub fn build_router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .merge(calls::build_router())
        .merge(compare::build_router())
        .merge(config::build_router())
        .merge(diagnosis::build_router())
        .merge(events::build_router())
        .merge(model::build_router())
        .merge(reports::build_router())
        .merge(runs::build_router())
        .merge(session::build_router())
        .merge(steps::build_router())
        .merge(tensors::build_router())
        .merge(trends::build_router())
        .merge(verify::build_router())
}
