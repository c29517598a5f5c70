//! Tensors and weights over iterations, and rule violations.

use crate::http::error::{ApiError, JsonResult};
use crate::http::extractors::{Path, Query, RunPath, StepPath, TensorPath};
use crate::http::state::AppState;
use axum::Json;
use axum::extract::State;
use dump_api::{
    CheckReport, HistogramStack, Page, PageQuery, ParameterRow, ParametersQuery, ReferenceQuery,
    SpanQuery, StatQuery, TensorChange, TrainingCurves, Trend, TrendAxes, TrendMapQuery,
};
use dump_engine::{RunCatalog, RunTrends};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub fn build_router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(routes!(check_rules))
        .routes(routes!(find_change_points))
        .routes(routes!(get_training_curves))
        .routes(routes!(get_map_tile))
        .routes(routes!(get_map_axes))
        .routes(routes!(list_parameters))
        .routes(routes!(get_series))
        .routes(routes!(get_histograms))
        .routes(routes!(get_change))
}

/// The server's rules, checked on what is indexed so far. Files that could not be indexed are
/// listed under the run's `problems`, and not here.
#[utoipa::path(
    get,
    path = "/runs/{run}/check",
    operation_id = "check",
    tag = "trends",
    params(RunPath, ReferenceQuery),
    responses((status = OK, body = CheckReport))
)]
async fn check_rules(
    State(state): State<AppState>,
    Path(path): Path<RunPath>,
    Query(ReferenceQuery { reference }): Query<ReferenceQuery>,
) -> JsonResult<CheckReport> {
    let rules = state.rules.clone();
    state
        .run_blocking_limited(move |catalog, task| {
            let trends = open_trends(catalog, &path.run, reference.as_deref())?;
            trends.check_rules(&rules, task)
        })
        .await
        .map(Json)
}

/// Where overflows, spikes and drifts begin, and which ranks are outliers.
#[utoipa::path(
    get,
    path = "/runs/{run}/onsets",
    operation_id = "onsets",
    tag = "trends",
    params(RunPath, ReferenceQuery),
    responses((status = OK, body = CheckReport))
)]
async fn find_change_points(
    State(state): State<AppState>,
    Path(path): Path<RunPath>,
    Query(ReferenceQuery { reference }): Query<ReferenceQuery>,
) -> JsonResult<CheckReport> {
    let rules = state.rules.clone();
    state
        .run_blocking_limited(move |catalog, task| {
            let trends = open_trends(catalog, &path.run, reference.as_deref())?;
            trends.find_change_points(&rules, task)
        })
        .await
        .map(Json)
}

/// The loss and the global gradient norm over the iterations that are indexed so far.
#[utoipa::path(
    get,
    path = "/runs/{run}/training",
    operation_id = "training",
    tag = "trends",
    params(RunPath),
    responses((status = OK, body = TrainingCurves))
)]
async fn get_training_curves(
    State(state): State<AppState>,
    Path(path): Path<RunPath>,
) -> JsonResult<TrainingCurves> {
    state
        .run_blocking_limited(move |catalog, task| {
            open_trends(catalog, &path.run, None)?.get_training_curves(task)
        })
        .await
        .map(Json)
}

/// A statistic of the tensors of the step's rank, by iterations, as a binary tile.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/trend-map",
    operation_id = "map",
    tag = "trends",
    params(StepPath, TrendMapQuery, SpanQuery, StatQuery),
    responses((status = OK, content_type = "application/octet-stream"))
)]
async fn get_map_tile(
    State(state): State<AppState>,
    Path(path): Path<StepPath>,
    Query(query): Query<TrendMapQuery>,
    Query(span): Query<SpanQuery>,
    Query(statistic): Query<StatQuery>,
) -> Result<Vec<u8>, ApiError> {
    state
        .run_blocking_limited(move |catalog, task| {
            let trends = open_trends(catalog, &path.run, None)?;
            let tile = trends.get_map_tile(path.step, &query, span, statistic, task)?;
            Ok(tile.to_bytes())
        })
        .await
}

/// The labels of the rows and columns of the tile for the same query.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/trend-map/axes",
    operation_id = "map_axes",
    tag = "trends",
    params(StepPath, TrendMapQuery, SpanQuery, StatQuery),
    responses((status = OK, body = TrendAxes))
)]
async fn get_map_axes(
    State(state): State<AppState>,
    Path(path): Path<StepPath>,
    Query(query): Query<TrendMapQuery>,
    Query(span): Query<SpanQuery>,
    Query(statistic): Query<StatQuery>,
) -> JsonResult<TrendAxes> {
    state
        .run_blocking_limited(move |catalog, task| {
            let trends = open_trends(catalog, &path.run, None)?;
            trends.get_map_axes(path.step, &query, span, statistic, task)
        })
        .await
        .map(Json)
}

/// Each weight's norm, gradient norm and update ratio.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/parameters",
    operation_id = "parameters",
    tag = "trends",
    params(StepPath, ReferenceQuery, ParametersQuery, PageQuery),
    responses((status = OK, body = Page<ParameterRow>))
)]
async fn list_parameters(
    State(state): State<AppState>,
    Path(path): Path<StepPath>,
    Query(ReferenceQuery { reference }): Query<ReferenceQuery>,
    Query(query): Query<ParametersQuery>,
    Query(page): Query<PageQuery>,
) -> JsonResult<Page<ParameterRow>> {
    state
        .run_blocking_limited(move |catalog, task| {
            let trends = open_trends(catalog, &path.run, reference.as_deref())?;
            trends.query_parameters(path.step, &query, page, task)
        })
        .await
        .map(Json)
}

/// A statistic of one tensor over the iterations of the step's execution, on every rank.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/tensors/{tensor}/trend",
    operation_id = "series",
    tag = "trends",
    params(TensorPath, SpanQuery, StatQuery, ReferenceQuery),
    responses((status = OK, body = Trend))
)]
async fn get_series(
    State(state): State<AppState>,
    Path(path): Path<TensorPath>,
    Query(span): Query<SpanQuery>,
    Query(statistic): Query<StatQuery>,
    Query(ReferenceQuery { reference }): Query<ReferenceQuery>,
) -> JsonResult<Trend> {
    state
        .run_blocking_limited(move |catalog, task| {
            let trends = open_trends(catalog, &path.run, reference.as_deref())?;
            trends.get_series(path.step, path.tensor, span, statistic, task)
        })
        .await
        .map(Json)
}

/// One tensor's histograms in up to 64 iterations of the step's rank.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/tensors/{tensor}/histograms",
    operation_id = "histograms",
    tag = "trends",
    params(TensorPath, SpanQuery),
    responses((status = OK, body = HistogramStack))
)]
async fn get_histograms(
    State(state): State<AppState>,
    Path(path): Path<TensorPath>,
    Query(span): Query<SpanQuery>,
) -> JsonResult<HistogramStack> {
    state
        .run_blocking_limited(move |catalog, task| {
            let trends = open_trends(catalog, &path.run, None)?;
            trends.compute_histograms(path.step, path.tensor, span, task)
        })
        .await
        .map(Json)
}

/// How a tensor differs from the previous dumped iteration; `null` if that does not have it.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/tensors/{tensor}/change",
    operation_id = "change",
    tag = "trends",
    params(TensorPath),
    responses((status = OK, body = Option<TensorChange>))
)]
async fn get_change(
    State(state): State<AppState>,
    Path(path): Path<TensorPath>,
) -> JsonResult<Option<TensorChange>> {
    state
        .run_blocking_limited(move |catalog, task| {
            path.open_tensor(catalog, task)?.compute_change(task)
        })
        .await
        .map(Json)
}

fn open_trends(
    catalog: &RunCatalog,
    run_id: &str,
    reference_id: Option<&str>,
) -> dump_engine::Result<RunTrends> {
    let run = catalog.get_run(run_id)?;
    let reference = reference_id.map(|id| catalog.get_run(id)).transpose()?;
    Ok(run.open_trends(reference))
}
