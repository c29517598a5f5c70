//! The request log and the Prometheus metrics.

use crate::http::error::ApiError;
use crate::http::state::AppState;
use axum::extract::{MatchedPath, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use dump_api::{ErrorCode, Message, RunSummary};
use dump_engine::RunHandle;
use prometheus::{Gauge, HistogramVec, IntCounterVec, Registry, TEXT_FORMAT, TextEncoder};
use prometheus::{histogram_opts, opts};
use std::sync::LazyLock;
use std::time::Instant;

const DURATION_BUCKETS_S: [f64; 9] = [0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 60.0];

static REQUEST_COUNTS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let options = opts!("dumpscope_http_requests_total", "Requests completed.");
    IntCounterVec::new(options, &["route", "status"]).expect("the names are valid")
});

static REQUEST_DURATIONS: LazyLock<HistogramVec> = LazyLock::new(|| {
    let name = "dumpscope_http_request_duration_seconds";
    let help = "Time until the response headers.";
    let options = histogram_opts!(name, help, DURATION_BUCKETS_S.to_vec());
    HistogramVec::new(options, &["route"]).expect("the names are valid")
});

/// Logs and counts a request. The query string is omitted, since it may contain the token.
pub async fn record_request(request: Request, next: Next) -> Response {
    let start = Instant::now();
    let method = request.method().clone();
    let uri = request.uri().clone();
    // The label is the route's pattern and not its path, which bounds the number of series.
    let route = request.extensions().get::<MatchedPath>().cloned();
    let route = route.as_ref().map_or("other", MatchedPath::as_str);
    let response = next.run(request).await;
    let status = response.status();
    let seconds = start.elapsed().as_secs_f64();
    REQUEST_COUNTS.with_label_values(&[route, status.as_str()]).inc();
    REQUEST_DURATIONS.with_label_values(&[route]).observe(seconds);
    let (method, path) = (method.as_str(), uri.path());
    if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS {
        tracing::warn!(method, path, status = status.as_u16(), seconds, "request failed");
    } else {
        tracing::debug!(method, path, status = status.as_u16(), seconds, "request");
    }
    response
}

/// Returns the metrics in Prometheus's text format.
pub async fn get_metrics(State(state): State<AppState>) -> Result<impl IntoResponse, ApiError> {
    let runs: Vec<RunSummary> = state
        .run_blocking(|catalog, _| {
            Ok(catalog.list_runs().iter().map(RunHandle::get_summary).collect())
        })
        .await?;
    let text = encode_metrics(&state, &runs)
        .map_err(|error| ApiError::new(ErrorCode::Internal, Message::verbatim(error)))?;
    Ok(([(header::CONTENT_TYPE, TEXT_FORMAT)], text))
}

fn encode_metrics(state: &AppState, runs: &[RunSummary]) -> prometheus::Result<String> {
    let sum_over_runs = |get_value: fn(&RunSummary) -> u64| runs.iter().map(get_value).sum::<u64>();
    let error_count =
        sum_over_runs(|run| run.error_count) + state.catalog.list_errors().len() as u64;
    let indexed_directory_count = sum_over_runs(|run| run.indexed_directory_count.into());
    let is_index_failing = state.engine.get_index_error().is_some();
    let heavy_request_count = state.jobs.get_active_count();
    let gauges: [(&str, &str, u64); _] = [
        ("runs", "Runs found.", runs.len() as u64),
        ("folders", "Tensor directories found.", sum_over_runs(|run| run.directory_count.into())),
        ("indexed_folders", "Tensor directories with statistics.", indexed_directory_count),
        ("dump_bytes", "Size of the indexed files.", sum_over_runs(|run| run.disk_bytes)),
        ("problems", "Files and directories that could not be read.", error_count),
        ("index_failing", "1 once a write to the index has failed.", is_index_failing.into()),
        ("cache_bytes", "Memory held by the caches.", state.engine.get_cached_bytes()),
        ("heavy_jobs", "Heavy requests in progress.", heavy_request_count as u64),
        ("event_streams", "Open event streams.", state.change_events.receiver_count() as u64),
    ];
    let registry = Registry::new();
    registry.register(Box::new(REQUEST_COUNTS.clone()))?;
    registry.register(Box::new(REQUEST_DURATIONS.clone()))?;
    for (name, help, value) in gauges {
        let gauge = Gauge::new(format!("dumpscope_{name}"), help)?;
        gauge.set(value as f64);
        registry.register(Box::new(gauge))?;
    }
    TextEncoder::new().encode_to_string(&registry.gather())
}
