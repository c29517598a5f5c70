//! The page on which a browser exchanges the token for a cookie. It needs no JavaScript.

use super::client::Client;
use super::policy::AccessPolicy;
use super::rate_limit::AuthOutcome;
use super::token::format_logout_cookie;
use crate::http::headers::get_header_text;
use axum::extract::{Extension, Query, State};
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use itertools::Itertools;
use serde::Deserialize;
use std::sync::Arc;

const STYLESHEET: &str = concat!(
    include_str!("../../../frontend/style/00-theme.css"),
    include_str!("../../../frontend/style/01-controls.css"),
    include_str!("login.css"),
);

/// nginx answers 502 if a response's headers exceed 4 KiB. This leaves half for the other headers.
const MAX_LOCATION_BYTES: usize = 2048;

/// The language tag prefixes, in the order of the translations in [`PLACEHOLDERS`].
const LANGUAGES: [&str; 2] = ["en", "zh"];

/// The placeholders of `login.html`, each with its translations.
const PLACEHOLDERS: [(&str, [&str; 2]); 5] = [
    ("{lang}", ["en", "zh-CN"]),
    ("{token}", ["Token", "令牌"]),
    ("{log in}", ["Log in", "登录"]),
    ("{error}", ["That is not this server’s token.", "这不是此服务器的令牌。"]),
    (
        "{hint}",
        [
            "The server printed its token when it started, unless it was given one in \
             <code>DUMPSCOPE_TOKEN</code>. Ask whoever runs it.",
            "服务器启动时会打印令牌，也可由 <code>DUMPSCOPE_TOKEN</code> 指定。请向管理员索取。",
        ],
    ),
];

#[derive(Deserialize)]
struct Credentials {
    token: String,
}

pub fn build_login_router(policy: Arc<AccessPolicy>) -> Router {
    let get_stylesheet = || async { ([(header::CONTENT_TYPE, "text/css")], STYLESHEET) };
    Router::new()
        .route("/login", get(show_form).post(submit_form))
        .route("/logout", post(log_out))
        .route("/login.css", get(get_stylesheet))
        .with_state(policy)
}

/// Redirects to `login?next=PATH&QUERY`, which redirects back to `requested`. Encoding the query a
/// second time could take a link over a proxy's limit on URLs.
pub fn redirect_to_login(policy: &AccessPolicy, requested: &Uri) -> Response {
    let path: String = form_urlencoded::byte_serialize(requested.path().as_bytes()).collect();
    let query = requested.query().map(|query| format!("&{query}")).unwrap_or_default();
    redirect_within_site(policy, &format!("login?next={path}{query}"))
}

/// Returns the page that was requested, relative to the base path, from the login page's `uri`.
fn parse_requested_page(uri: &Uri) -> String {
    let query = uri.query().unwrap_or_default();
    let path = match form_urlencoded::parse(query.as_bytes()).next() {
        Some((key, path)) if key == "next" => path,
        _ => return String::new(),
    };
    match query.split_once('&') {
        Some((_, page_query)) => format!("{path}?{page_query}"),
        None => path.into_owned(),
    }
}

/// Handles a URL with `?token=` by a redirect, which removes the token from the address bar.
/// Returns `None` for any other URL.
pub async fn log_in_from_query(
    policy: &AccessPolicy,
    client: Client,
    uri: &Uri,
    headers: &HeaderMap,
) -> Option<Response> {
    let Query(credentials) = Query::<Credentials>::try_from_uri(uri).ok()?;
    let query = uri.query()?.split('&').filter(|pair| !pair.starts_with("token=")).join("&");
    let next = format!("{}?{query}", uri.path());
    let next = next.trim_end_matches('?');
    match log_in(policy, client, &credentials, next, headers).await {
        Ok(response) => Some(response),
        Err(_) => Some(redirect_to_login(policy, &next.parse().unwrap_or_default())),
    }
}

async fn show_form(
    State(policy): State<Arc<AccessPolicy>>,
    Extension(client): Extension<Client>,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    if policy.is_trusted(client, &headers) {
        return redirect_within_site(&policy, &parse_requested_page(&uri));
    }
    render_form(&headers, StatusCode::OK)
}

async fn log_out(State(policy): State<Arc<AccessPolicy>>, headers: HeaderMap) -> Response {
    let cookie = [(header::SET_COOKIE, format_logout_cookie(&policy.base_path, &headers))];
    (cookie, redirect_within_site(&policy, "login")).into_response()
}

async fn submit_form(
    State(policy): State<Arc<AccessPolicy>>,
    Extension(client): Extension<Client>,
    uri: Uri,
    headers: HeaderMap,
    Form(credentials): Form<Credentials>,
) -> Response {
    match log_in(&policy, client, &credentials, &parse_requested_page(&uri), &headers).await {
        Ok(response) => response,
        Err(status) => render_form(&headers, status),
    }
}

/// Returns the redirect that sets the cookie, or the status of the rejection.
async fn log_in(
    policy: &AccessPolicy,
    client: Client,
    credentials: &Credentials,
    next: &str,
    headers: &HeaderMap,
) -> Result<Response, StatusCode> {
    let token = &policy.token;
    match token.verify_secret(client, &credentials.token).await {
        AuthOutcome::Accepted => {
            let cookie =
                [(header::SET_COOKIE, token.format_login_cookie(&policy.base_path, headers))];
            Ok((cookie, redirect_within_site(policy, next)).into_response())
        }
        AuthOutcome::Rejected => Err(StatusCode::UNAUTHORIZED),
        AuthOutcome::RateLimited => Err(StatusCode::TOO_MANY_REQUESTS),
    }
}

/// Prevents an open redirect: browsers parse `//x`, `/\x` and `/<tab>/x` as the host `x`.
fn redirect_within_site(policy: &AccessPolicy, next: &str) -> Response {
    let is_printable = next.bytes().all(|byte| byte.is_ascii_graphic());
    let next = if is_printable { next.trim_start_matches(['/', '\\']) } else { "" };
    let location = format!("{}/{next}", policy.base_path);
    if location.len() <= MAX_LOCATION_BYTES {
        return Redirect::to(&location).into_response();
    }
    // In a quoted attribute, only these two characters are special.
    let location = location.replace('&', "&amp;").replace('"', "&quot;");
    // Without an icon, the browser requests `/favicon.ico`, which is outside `base_path`.
    let head = r#"<!doctype html><link rel="icon" href="data:,">"#;
    Html(format!(r#"{head}<meta http-equiv="refresh" content="0;url={location}">"#)).into_response()
}

fn render_form(headers: &HeaderMap, status: StatusCode) -> Response {
    let mut html =
        include_str!("login.html").replace("{is invalid}", &status.is_client_error().to_string());
    let language_index = select_language(headers);
    for (placeholder, translations) in PLACEHOLDERS {
        html = html.replace(placeholder, translations[language_index]);
    }
    (status, Html(html)).into_response()
}

/// Returns the index in [`LANGUAGES`] of the first accepted language, or that of English.
fn select_language(headers: &HeaderMap) -> usize {
    let mut tags = get_header_text(headers, header::ACCEPT_LANGUAGE).split(',').map(str::trim);
    tags.find_map(|tag| LANGUAGES.iter().position(|prefix| tag.starts_with(prefix))).unwrap_or(0)
}
