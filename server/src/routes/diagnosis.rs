//! The origin of a run's NaN or Inf.

use crate::http::error::JsonResult;
use crate::http::extractors::{Path, Query, RunPath};
use crate::http::state::AppState;
use axum::Json;
use axum::extract::State;
use dump_api::{Diagnosis, HealthMap, MapQuery, Verdict};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub fn build_router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(routes!(get_verdict))
        .routes(routes!(get_diagnosis))
        .routes(routes!(get_health_map))
}

/// The origin, if there is one, and how much of the run that answer covers.
#[utoipa::path(
    get,
    path = "/runs/{run}/verdict",
    operation_id = "verdict",
    tag = "diagnosis",
    params(RunPath),
    responses((status = OK, body = Verdict))
)]
async fn get_verdict(
    State(state): State<AppState>,
    Path(path): Path<RunPath>,
) -> JsonResult<Verdict> {
    state
        .run_blocking_limited(move |catalog, task| catalog.get_run(&path.run)?.get_verdict(task))
        .await
        .map(Json)
}

/// The verdict with its evidence, from the steps that are indexed so far.
#[utoipa::path(
    get,
    path = "/runs/{run}/diagnosis",
    operation_id = "diagnosis",
    tag = "diagnosis",
    params(RunPath),
    responses((status = OK, body = Diagnosis))
)]
async fn get_diagnosis(
    State(state): State<AppState>,
    Path(path): Path<RunPath>,
) -> JsonResult<Diagnosis> {
    state
        .run_blocking_limited(move |catalog, task| catalog.get_run(&path.run)?.get_diagnosis(task))
        .await
        .map(Json)
}

/// The state of each rank and iteration, according to the diagnosis.
#[utoipa::path(
    get,
    path = "/runs/{run}/map",
    operation_id = "health_map",
    tag = "diagnosis",
    params(RunPath, MapQuery),
    responses((status = OK, body = HealthMap))
)]
async fn get_health_map(
    State(state): State<AppState>,
    Path(path): Path<RunPath>,
    Query(query): Query<MapQuery>,
) -> JsonResult<HealthMap> {
    state
        .run_blocking_limited(move |catalog, task| {
            catalog.get_run(&path.run)?.get_health_map(&query, task)
        })
        .await
        .map(Json)
}
