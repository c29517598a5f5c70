//! The list of runs, and the summaries of each.

use crate::http::error::JsonResult;
use crate::http::extractors::{Path, Query, RunPath};
use crate::http::state::AppState;
use axum::Json;
use axum::extract::State;
use dump_api::{
    Page, PageQuery, RunDetail, RunList, RunsQuery, SearchHit, SearchQuery, StepSummary, StepsQuery,
};
use dump_core::FileError;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub fn build_router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(routes!(list_runs))
        .routes(routes!(get_run))
        .routes(routes!(list_steps))
        .routes(routes!(list_errors))
        .routes(routes!(search_operators))
}

/// The runs, sorted by name unless `newest_first` is set.
#[utoipa::path(
    get,
    path = "/runs",
    operation_id = "list_runs",
    tag = "runs",
    params(RunsQuery, PageQuery),
    responses((status = OK, body = RunList))
)]
async fn list_runs(
    State(state): State<AppState>,
    Query(query): Query<RunsQuery>,
    Query(page): Query<PageQuery>,
) -> JsonResult<RunList> {
    let roots = state.roots.to_vec();
    state
        .run_blocking(move |catalog, _| {
            let Page { total, items } = catalog.query_runs(&query, page)?;
            Ok(RunList { runs: items, total, file_errors: catalog.list_errors(), roots })
        })
        .await
        .map(Json)
}

/// One run, with its ranks and iterations.
#[utoipa::path(
    get,
    path = "/runs/{run}",
    operation_id = "get_run",
    tag = "runs",
    params(RunPath),
    responses((status = OK, body = RunDetail))
)]
async fn get_run(
    State(state): State<AppState>,
    Path(path): Path<RunPath>,
) -> JsonResult<RunDetail> {
    state
        .run_blocking(move |catalog, _| Ok(catalog.get_run(&path.run)?.get_detail()))
        .await
        .map(Json)
}

/// The steps of a run: one for each rank, execution and iteration.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps",
    operation_id = "list_steps",
    tag = "runs",
    params(RunPath, StepsQuery, PageQuery),
    responses((status = OK, body = Page<StepSummary>))
)]
async fn list_steps(
    State(state): State<AppState>,
    Path(path): Path<RunPath>,
    Query(query): Query<StepsQuery>,
    Query(page): Query<PageQuery>,
) -> JsonResult<Page<StepSummary>> {
    state
        .run_blocking(move |catalog, _| Ok(catalog.get_run(&path.run)?.query_steps(&query, page)))
        .await
        .map(Json)
}

/// The files of a run that could not be read, each with the cause.
#[utoipa::path(
    get,
    path = "/runs/{run}/problems",
    operation_id = "list_problems",
    tag = "runs",
    params(RunPath, PageQuery),
    responses((status = OK, body = Page<FileError>))
)]
async fn list_errors(
    State(state): State<AppState>,
    Path(path): Path<RunPath>,
    Query(page): Query<PageQuery>,
) -> JsonResult<Page<FileError>> {
    state
        .run_blocking(move |catalog, _| {
            let errors = catalog.get_run(&path.run)?.list_errors();
            Ok(page.paginate(errors.into_iter(), |error| error))
        })
        .await
        .map(Json)
}

/// The operators of one step whose name or type matches, with exact matches of the type first.
#[utoipa::path(
    get,
    path = "/runs/{run}/search",
    operation_id = "search",
    tag = "runs",
    params(RunPath, SearchQuery, PageQuery),
    responses((status = OK, body = Page<SearchHit>))
)]
async fn search_operators(
    State(state): State<AppState>,
    Path(path): Path<RunPath>,
    Query(query): Query<SearchQuery>,
    Query(page): Query<PageQuery>,
) -> JsonResult<Page<SearchHit>> {
    state
        .run_blocking(move |catalog, task| {
            catalog.get_run(&path.run)?.search_operators(&query, page, task)
        })
        .await
        .map(Json)
}
