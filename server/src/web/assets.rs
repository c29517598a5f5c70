//! Serves the dashboard's files, which the build script generates and the binary embeds.

use super::preload::preload_page;
use crate::http::headers::get_header_text;
use crate::http::state::AppState;
use axum::Router;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use dump_engine::compute_stable_hash;

#[derive(rust_embed::Embed)]
#[folder = "$OUT_DIR/assets"]
struct Assets;

/// Every path that is not an asset serves `index.html`, and the dashboard routes it.
pub fn build_asset_router(base_path: &str) -> Router<AppState> {
    let template = Assets::get("index.html").expect("the build script copies index.html");
    let base = format!(r#"<base href="{base_path}/">"#);
    let page = Html(String::from_utf8_lossy(&template.data).replace(r#"<base href="/">"#, &base));
    let get_page = move |State(state): State<AppState>, uri: Uri| async move {
        tokio::spawn(preload_page(state, uri.path().to_owned()));
        page
    };
    Router::new().route("/assets/{name}", get(get_asset)).fallback(get(get_page))
}

async fn get_asset(Path(name): Path<String>, request_headers: HeaderMap) -> Response {
    let Some(asset) = Assets::get(&name) else { return StatusCode::NOT_FOUND.into_response() };
    let etag = format!("W/\"{:x}\"", compute_stable_hash(asset.metadata.sha256_hash().as_slice()));
    // Chromium would revalidate the icon on every change of the URL.
    let cache_control = if name == "icon.svg" { "max-age=86400" } else { "no-cache" };
    let headers = [
        (header::CONTENT_TYPE, asset.metadata.mimetype().to_owned()),
        (header::CACHE_CONTROL, cache_control.to_owned()),
        (header::VARY, header::ACCEPT_ENCODING.to_string()),
        (header::ETAG, etag.clone()),
    ];
    if get_header_text(&request_headers, header::IF_NONE_MATCH) == etag {
        return (StatusCode::NOT_MODIFIED, headers).into_response();
    }
    let accepted_encodings = get_header_text(&request_headers, header::ACCEPT_ENCODING);
    for (encoding, extension) in [("br", "br"), ("gzip", "gz")] {
        if accepted_encodings.contains(encoding)
            && let Some(compressed) = Assets::get(&format!("{name}.{extension}"))
        {
            let content_encoding = [(header::CONTENT_ENCODING, encoding)];
            return (headers, content_encoding, compressed.data).into_response();
        }
    }
    (headers, asset.data).into_response()
}
