//! The call that a tensor belongs to, and the structure of a step.

use crate::http::download::start_download;
use crate::http::error::{ApiError, JsonResult};
use crate::http::extractors::{Path, Query, StepPath, TensorPath};
use crate::http::state::AppState;
use axum::Json;
use axum::extract::State;
use axum::response::Response;
use dump_api::{CallDetail, ScopeQuery, Structure};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub fn build_router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(routes!(get_call))
        .routes(routes!(download_call))
        .routes(routes!(get_structure))
}

/// A tensor's call: its attributes, its Python stack, its producers and its consumers.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/tensors/{tensor}/call",
    operation_id = "call",
    tag = "tensors",
    params(TensorPath),
    responses((status = OK, body = CallDetail))
)]
async fn get_call(
    State(state): State<AppState>,
    Path(path): Path<TensorPath>,
) -> JsonResult<CallDetail> {
    state
        .run_blocking_limited(move |catalog, task| {
            path.open_tensor(catalog, task)?.get_call_detail(task)
        })
        .await
        .map(Json)
}

/// All the tensors of a tensor's call, and a `call.json` with its other arguments, as one file
/// that `numpy.load` opens.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/tensors/{tensor}/call.npz",
    operation_id = "call_npz",
    tag = "tensors",
    params(TensorPath),
    responses((status = OK, content_type = "application/octet-stream"))
)]
async fn download_call(
    State(state): State<AppState>,
    Path(path): Path<TensorPath>,
) -> Result<Response, ApiError> {
    start_download(&state, move |catalog, task| path.open_tensor(catalog, task)?.export_call())
        .await
}

/// A step's scope tree, and the phases, micro-steps and layers that it has.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/structure",
    operation_id = "structure",
    tag = "steps",
    params(StepPath, ScopeQuery),
    responses((status = OK, body = Structure))
)]
async fn get_structure(
    State(state): State<AppState>,
    Path(path): Path<StepPath>,
    Query(query): Query<ScopeQuery>,
) -> JsonResult<Structure> {
    state
        .run_blocking(move |catalog, task| {
            Ok(path.open_step(catalog, task)?.get_structure(&query.scope))
        })
        .await
        .map(Json)
}
