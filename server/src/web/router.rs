//! Combines all routes with their middleware.

use super::api::build_api_router;
use super::metrics::{get_metrics, record_request};
use crate::auth::login::build_login_router;
use crate::auth::middleware::{require_same_site, require_token};
use crate::auth::policy::AccessPolicy;
use crate::http::error::ApiError;
use crate::http::headers::get_header_text;
use crate::http::state::AppState;
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::{Extensions, HeaderMap, HeaderValue, StatusCode, Version, header};
use axum::middleware::{from_fn, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use std::sync::Arc;
use tower_http::CompressionLevel;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::compression::predicate::SizeAbove;
use tower_http::compression::{CompressionLayer, Predicate};

/// Enough for the largest dump config, escaped as a JSON string.
const MAX_BODY_BYTES: usize = 8 << 20;

/// The headers of every response whose route does not set them.
const DEFAULT_HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; \
         img-src 'self' data: blob:; connect-src 'self'; base-uri 'self'; form-action 'self'; \
         frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    // With `no-referrer`, the login form would be sent with the origin `null`.
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub fn build_router(state: AppState, policy: AccessPolicy) -> Router {
    let policy = Arc::new(policy);
    let protected = build_api_router(&policy).route("/metrics", get(get_metrics));
    #[cfg(feature = "dashboard")]
    let protected = protected.merge(super::assets::build_asset_router(&policy.base_path));
    let protected = protected.layer(from_fn_with_state(policy.clone(), require_token));
    let compression = CompressionLayer::new()
        .quality(CompressionLevel::Fastest)
        .compress_when(SizeAbove::new(2048).and(is_compressible));
    let router = build_login_router(policy.clone())
        .route("/healthz", get(|| async { "ok\n" }))
        .merge(protected.with_state(state))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(CatchPanicLayer::custom(|_| ApiError::from_panic().into_response()))
        .layer(from_fn_with_state(policy.clone(), require_same_site))
        .layer(compression)
        .layer(map_response(add_default_headers))
        .layer(from_fn(record_request));
    if policy.base_path.is_empty() {
        return router;
    }
    // Some proxies strip the base path and some do not.
    Router::new().nest_service(&policy.base_path, router.clone()).fallback_service(router)
}

/// Tensors compress poorly, assets are precompressed, and events must not be buffered.
fn is_compressible(_: StatusCode, _: Version, headers: &HeaderMap, _: &Extensions) -> bool {
    let content_type = get_header_text(headers, header::CONTENT_TYPE);
    content_type.starts_with("application/json") || content_type.starts_with("text/csv")
}

async fn add_default_headers(mut response: Response) -> Response {
    for (name, value) in DEFAULT_HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
