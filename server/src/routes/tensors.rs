//! One tensor and its values.

use crate::http::download::start_download;
use crate::http::error::{ApiError, JsonResult};
use crate::http::extractors::{Path, Query, TensorPath};
use crate::http::state::AppState;
use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use dump_api::{
    Distribution, DistributionSample, MAX_VALUES, SliceQuery, SliceValues, TensorDetail, TileQuery,
};
use dump_engine::SliceRequest;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

/// The memory of one element of a slice: a float64, its JSON value, and up to 25 bytes of text.
const BYTES_PER_VALUE: u64 = (size_of::<f64>() + size_of::<serde_json::Value>() + 25) as u64;

pub fn build_router() -> OpenApiRouter<AppState> {
    OpenApiRouter::new()
        .routes(routes!(get_tensor))
        .routes(routes!(get_distribution))
        .routes(routes!(get_distribution_sample))
        .routes(routes!(get_tile))
        .routes(routes!(get_values))
        .routes(routes!(download_npy))
}

/// A tensor's row. It reads no values.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/tensors/{tensor}",
    operation_id = "get_tensor",
    tag = "tensors",
    params(TensorPath),
    responses((status = OK, body = TensorDetail))
)]
async fn get_tensor(
    State(state): State<AppState>,
    Path(path): Path<TensorPath>,
) -> JsonResult<TensorDetail> {
    state
        .run_blocking(move |catalog, task| Ok(path.open_tensor(catalog, task)?.get_detail()))
        .await
        .map(Json)
}

/// Histograms, and the index of the first NaN, infinity, minimum and maximum.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/tensors/{tensor}/distribution",
    operation_id = "distribution",
    tag = "tensors",
    params(TensorPath),
    responses((status = OK, body = Distribution))
)]
async fn get_distribution(
    State(state): State<AppState>,
    Path(path): Path<TensorPath>,
) -> JsonResult<Distribution> {
    state
        .run_blocking_limited(move |catalog, task| {
            path.open_tensor(catalog, task)?.open_values()?.compute_distribution(task)
        })
        .await
        .map(Json)
}

/// Histograms of up to 4,194,304 values, for use while those of a large tensor are computed.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/tensors/{tensor}/distribution-sample",
    operation_id = "distribution_sample",
    tag = "tensors",
    params(TensorPath),
    responses((status = OK, body = DistributionSample))
)]
async fn get_distribution_sample(
    State(state): State<AppState>,
    Path(path): Path<TensorPath>,
) -> JsonResult<DistributionSample> {
    state
        .run_blocking_limited(move |catalog, task| {
            path.open_tensor(catalog, task)?.open_values()?.sample_distribution(task)
        })
        .await
        .map(Json)
}

/// A 2-D slice, downsampled so that no NaN or Inf is lost.
///
/// The response is little-endian: the slice's rows and columns and the rows and columns in each
/// cell, as four u64; an f64 for each cell, its finite value of largest magnitude; then a byte
/// for each cell, with 1 for NaN, 2 for +Inf and 4 for -Inf.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/tensors/{tensor}/tile",
    operation_id = "tile",
    tag = "tensors",
    params(TensorPath, TileQuery),
    responses((status = OK, content_type = "application/octet-stream"))
)]
async fn get_tile(
    State(state): State<AppState>,
    Path(path): Path<TensorPath>,
    Query(query): Query<TileQuery>,
) -> Result<Vec<u8>, ApiError> {
    state
        .run_blocking_limited(move |catalog, task| {
            let tile = path.open_tensor(catalog, task)?.open_values()?.read_tile(&query, task)?;
            Ok(tile.to_bytes())
        })
        .await
}

/// The exact values of a slice, or of the tensor's first corner.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/tensors/{tensor}/values",
    operation_id = "values",
    tag = "tensors",
    params(TensorPath, SliceQuery),
    responses((status = OK, body = SliceValues))
)]
async fn get_values(
    State(state): State<AppState>,
    Path(path): Path<TensorPath>,
    Query(query): Query<SliceQuery>,
) -> Result<Response, ApiError> {
    let (values, selection) = state
        .run_blocking_limited(move |catalog, task| {
            let values = path.open_tensor(catalog, task)?.open_values()?;
            let request = query.slice.as_deref().map(SliceRequest::Expression).unwrap_or_default();
            let selection = values.select_elements(request)?;
            Ok((values, selection))
        })
        .await?;
    // A larger selection is rejected before it is read.
    let element_count = selection.element_count().min(MAX_VALUES);
    let permit = state.jobs.acquire(element_count * BYTES_PER_VALUE).await?;
    let encode =
        move |_: &_, _: &_| Ok(Json(values.read_selection(selection)?.contents).into_response());
    let response = state.run_with_permit(permit.clone(), encode).await?;
    Ok(permit.attach_to_body(response))
}

/// The tensor, or a slice of it, as a file that NumPy loads: in host layout, with bfloat16 and
/// float8 widened to float32.
#[utoipa::path(
    get,
    path = "/runs/{run}/steps/{step}/tensors/{tensor}/npy",
    operation_id = "download_npy",
    tag = "tensors",
    params(TensorPath, SliceQuery),
    responses((status = OK, content_type = "application/octet-stream"))
)]
async fn download_npy(
    State(state): State<AppState>,
    Path(path): Path<TensorPath>,
    Query(query): Query<SliceQuery>,
) -> Result<Response, ApiError> {
    let slice = query.slice.unwrap_or_default();
    start_download(&state, move |catalog, task| {
        path.open_tensor(catalog, task)?.export_values(&slice)
    })
    .await
}
