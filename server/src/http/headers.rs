//! Reads header values as text.

use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName};

/// Returns an empty string if the header is absent or is not UTF-8.
pub fn get_header_text(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| str::from_utf8(value.as_bytes()).ok()).unwrap_or_default()
}

/// Parses `host[:port]`. User information, as in `localhost@example.com`, is rejected.
pub fn parse_authority(text: &str) -> Option<Authority> {
    if text.contains('@') {
        return None;
    }
    text.parse().ok()
}
