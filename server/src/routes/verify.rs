//! The verification of a run, and of one call.

use crate::http::error::JsonResult;
use crate::http::extractors::{Path, Query, RunPath, TensorPath};
use crate::http::state::AppState;
use axum::Json;
use axum::extract::State;
use dump_api::{CallVerification, CallVerifyQuery, Verification, VerifyQuery};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub fn build_router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new().routes(routes!(get_verification)).routes(routes!(get_call_verification))
}

/// Recomputes each call of the run from its inputs, and lists the wrong results.
#[utoipa::path(
    get,
    path = "/runs/{run}/verification",
    operation_id = "verification",
    tag = "verify",
    params(RunPath, VerifyQuery),
    responses((status = OK, body = Verification))
)]
async fn get_verification(
    State(state): State<AppState>,
    Path(path): Path<RunPath>,
    Query(query): Query<VerifyQuery>,
) -> JsonResult<Verification> {
    state
        .run_blocking_limited(move |catalog, task| {
            catalog.get_run(&path.run)?.get_verification(&query, task)
        })
        .await
        .map(Json)
}

/// Recomputes a tensor's call from its inputs, and gives the expected and dumped values of its wrong
/// elements.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/tensors/{tensor}/verification",
    operation_id = "call_verification",
    tag = "verify",
    params(TensorPath, CallVerifyQuery),
    responses((status = OK, body = CallVerification))
)]
async fn get_call_verification(
    State(state): State<AppState>,
    Path(path): Path<TensorPath>,
    Query(query): Query<CallVerifyQuery>,
) -> JsonResult<CallVerification> {
    state
        .run_blocking_limited(move |catalog, task| {
            path.open_tensor(catalog, task)?.verify_call(query.full, task)
        })
        .await
        .map(Json)
}
