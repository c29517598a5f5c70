//! A run against a reference. Every route takes the same [`CompareQuery`].

use crate::http::download::start_download;
use crate::http::error::{ApiError, JsonResult};
use crate::http::extractors::{Path, Query, RunPath, StepPath, TensorPath};
use crate::http::state::AppState;
use axum::Json;
use axum::extract::State;
use axum::response::Response;
use dump_api::{
    CompareQuery, Comparison, ComparisonProgress, ErrorPoint, Page, PageQuery, PairDetail,
    PairQuery, PairRow, TileQuery,
};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub fn build_router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(routes!(get_comparison))
        .routes(routes!(get_comparison_progress))
        .routes(routes!(list_pairs))
        .routes(routes!(download_pairs))
        .routes(routes!(get_error_profile))
        .routes(routes!(get_pair))
        .routes(routes!(get_difference_tile))
}

/// Where the run first diverges from the reference.
///
/// The response is sent when every step is compared. If the client disconnects, the comparison is
/// cancelled; its finished steps stay cached, so a repeated request resumes it.
#[utoipa::path(
    get,
    path = "/runs/{run}/comparison",
    operation_id = "comparison",
    tag = "comparison",
    params(RunPath, CompareQuery),
    responses((status = OK, body = Comparison))
)]
async fn get_comparison(
    State(state): State<AppState>,
    Path(path): Path<RunPath>,
    Query(query): Query<CompareQuery>,
) -> JsonResult<Comparison> {
    state
        .run_blocking_limited(move |catalog, task| {
            catalog.open_comparison(&path.run, &query)?.compare_all_steps(task)
        })
        .await
        .map(Json)
}

/// The progress of the comparison with the same query, or `null` if none is running.
#[utoipa::path(
    get,
    path = "/runs/{run}/comparison/progress",
    operation_id = "comparison_progress",
    tag = "comparison",
    params(RunPath, CompareQuery),
    responses((status = OK, body = Option<ComparisonProgress>))
)]
async fn get_comparison_progress(
    State(state): State<AppState>,
    Path(path): Path<RunPath>,
    Query(query): Query<CompareQuery>,
) -> JsonResult<Option<ComparisonProgress>> {
    state
        .run_blocking(move |catalog, _| Ok(catalog.get_comparison_progress(&path.run, &query)))
        .await
        .map(Json)
}

/// A page of a step's pairs, filtered and sorted, with the tensors that have no counterpart.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/pairs",
    operation_id = "pairs",
    tag = "comparison",
    params(StepPath, CompareQuery, PairQuery, PageQuery),
    responses((status = OK, body = Page<PairRow>))
)]
async fn list_pairs(
    State(state): State<AppState>,
    Path(path): Path<StepPath>,
    Query(query): Query<CompareQuery>,
    Query(filter): Query<PairQuery>,
    Query(page): Query<PageQuery>,
) -> JsonResult<Page<PairRow>> {
    state
        .run_blocking_limited(move |catalog, task| {
            let step = catalog.open_comparison(&path.run, &query)?.compare_step(path.step, task)?;
            step.query_pairs(&filter, page)
        })
        .await
        .map(Json)
}

/// Every pair of a step that matches the filter, as CSV.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/pairs.csv",
    operation_id = "pairs_csv",
    tag = "comparison",
    params(StepPath, CompareQuery, PairQuery),
    responses((status = OK, body = String, content_type = "text/csv"))
)]
async fn download_pairs(
    State(state): State<AppState>,
    Path(path): Path<StepPath>,
    Query(query): Query<CompareQuery>,
    Query(filter): Query<PairQuery>,
) -> Result<Response, ApiError> {
    start_download(&state, move |catalog, task| {
        let step = catalog.open_comparison(&path.run, &query)?.compare_step(path.step, task)?;
        step.export_pairs(&filter)
    })
    .await
}

/// The error of a step's outputs along execution order. Equal outputs are omitted.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/errors",
    operation_id = "errors",
    tag = "comparison",
    params(StepPath, CompareQuery),
    responses((status = OK, body = Vec<ErrorPoint>))
)]
async fn get_error_profile(
    State(state): State<AppState>,
    Path(path): Path<StepPath>,
    Query(query): Query<CompareQuery>,
) -> JsonResult<Vec<ErrorPoint>> {
    state
        .run_blocking_limited(move |catalog, task| {
            let step = catalog.open_comparison(&path.run, &query)?.compare_step(path.step, task)?;
            Ok(step.get_error_profile())
        })
        .await
        .map(Json)
}

/// One tensor and its counterpart: both histograms and the worst elements.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/pairs/{tensor}",
    operation_id = "pair",
    tag = "comparison",
    params(TensorPath, CompareQuery),
    responses((status = OK, body = PairDetail))
)]
async fn get_pair(
    State(state): State<AppState>,
    Path(path): Path<TensorPath>,
    Query(query): Query<CompareQuery>,
) -> JsonResult<PairDetail> {
    state
        .run_blocking_limited(move |catalog, task| {
            let step = catalog.open_comparison(&path.run, &query)?.compare_step(path.step, task)?;
            step.get_pair_detail(path.tensor, task)
        })
        .await
        .map(Json)
}

/// A 2-D slice of the tensor minus its counterpart, in the form of a tensor's own tile.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/pairs/{tensor}/tile",
    operation_id = "difference_tile",
    tag = "comparison",
    params(TensorPath, CompareQuery, TileQuery),
    responses((status = OK, content_type = "application/octet-stream"))
)]
async fn get_difference_tile(
    State(state): State<AppState>,
    Path(path): Path<TensorPath>,
    Query(query): Query<CompareQuery>,
    Query(tile_query): Query<TileQuery>,
) -> Result<Vec<u8>, ApiError> {
    state
        .run_blocking_limited(move |catalog, task| {
            let step = catalog.open_comparison(&path.run, &query)?.compare_step(path.step, task)?;
            let tile = step.read_difference_tile(path.tensor, &tile_query, task)?;
            Ok(tile.to_bytes())
        })
        .await
}
