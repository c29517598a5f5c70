//! How the caller is authenticated.

use crate::http::state::AppState;
use axum::{Extension, Json};
use dump_api::Session;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub fn build_router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new().routes(routes!(get_session))
}

/// Whether the caller logged in with the token.
#[utoipa::path(
    get,
    path = "/session",
    operation_id = "session",
    tag = "session",
    responses((status = OK, body = Session))
)]
async fn get_session(Extension(session): Extension<Session>) -> Json<Session> {
    Json(session)
}
