//! The statistic table of a step.

use crate::http::download::start_download;
use crate::http::error::{ApiError, JsonResult};
use crate::http::extractors::{Path, Query, StepPath};
use crate::http::state::AppState;
use axum::Json;
use axum::extract::State;
use axum::response::Response;
use dump_api::{PageQuery, Profile, SourceListing, TablePage, TableQuery};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub fn build_router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(routes!(list_tensors))
        .routes(routes!(download_tensors))
        .routes(routes!(get_profile))
        .routes(routes!(get_source_listing))
}

/// A page of a step's tensors, filtered and sorted.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/tensors",
    operation_id = "table",
    tag = "steps",
    params(StepPath, TableQuery, PageQuery),
    responses((status = OK, body = TablePage))
)]
async fn list_tensors(
    State(state): State<AppState>,
    Path(path): Path<StepPath>,
    Query(query): Query<TableQuery>,
    Query(page): Query<PageQuery>,
) -> JsonResult<TablePage> {
    state
        .run_blocking(move |catalog, task| {
            path.open_step(catalog, task)?.query_tensors(&query, page)
        })
        .await
        .map(Json)
}

/// Every tensor that matches the filter, as CSV. It waits for statistics that are still pending.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/tensors.csv",
    operation_id = "table_csv",
    tag = "steps",
    params(StepPath, TableQuery),
    responses((status = OK, body = String, content_type = "text/csv"))
)]
async fn download_tensors(
    State(state): State<AppState>,
    Path(path): Path<StepPath>,
    Query(query): Query<TableQuery>,
) -> Result<Response, ApiError> {
    start_download(&state, move |catalog, task| {
        catalog.get_run(&path.run)?.open_indexed_step(path.step, task)?.export_tensors(&query)
    })
    .await
}

/// Magnitude along execution order, for the tensors that match the filter.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/profile",
    operation_id = "profile",
    tag = "steps",
    params(StepPath, TableQuery),
    responses((status = OK, body = Profile))
)]
async fn get_profile(
    State(state): State<AppState>,
    Path(path): Path<StepPath>,
    Query(query): Query<TableQuery>,
) -> JsonResult<Profile> {
    state
        .run_blocking(move |catalog, task| path.open_step(catalog, task)?.get_profile(&query))
        .await
        .map(Json)
}

/// The lines of Python that made the step's calls, by file, with the worst state of each.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/source",
    operation_id = "source",
    tag = "steps",
    params(StepPath),
    responses((status = OK, body = SourceListing))
)]
async fn get_source_listing(
    State(state): State<AppState>,
    Path(path): Path<StepPath>,
) -> JsonResult<SourceListing> {
    state
        .run_blocking(move |catalog, task| Ok(path.open_step(catalog, task)?.get_source_listing()))
        .await
        .map(Json)
}
