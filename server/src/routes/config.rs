//! Dump configs: the one that a run was dumped with, and what another selects in it.

use crate::http::error::JsonResult;
use crate::http::extractors::{Path, RunPath};
use crate::http::state::AppState;
use axum::Json;
use axum::extract::State;
use axum::extract::rejection::JsonRejection;
use dump_api::{ConfigSelection, ConfigTrial, StoredConfig};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub fn build_router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new().routes(routes!(get_stored_config)).routes(routes!(count_selection))
}

/// The config, MindSpore version and device that the run recorded.
#[utoipa::path(
    get,
    path = "/runs/{run}/config",
    operation_id = "stored_config",
    tag = "config",
    params(RunPath),
    responses((status = OK, body = StoredConfig))
)]
async fn get_stored_config(
    State(state): State<AppState>,
    Path(path): Path<RunPath>,
) -> JsonResult<StoredConfig> {
    state
        .run_blocking(move |catalog, _| Ok(catalog.get_run(&path.run)?.get_stored_config()))
        .await
        .map(Json)
}

/// What a valid config selects in the run. Nothing is written.
#[utoipa::path(
    post,
    path = "/runs/{run}/config/selection",
    operation_id = "config_selection",
    tag = "config",
    params(RunPath),
    request_body = ConfigTrial,
    responses((status = OK, body = ConfigSelection))
)]
async fn count_selection(
    State(state): State<AppState>,
    Path(path): Path<RunPath>,
    body: Result<Json<ConfigTrial>, JsonRejection>,
) -> JsonResult<ConfigSelection> {
    let Json(ConfigTrial { text, device }) = body?;
    state
        .run_blocking_limited(move |catalog, task| {
            catalog.get_run(&path.run)?.count_selection(&text, device, task)
        })
        .await
        .map(Json)
}
