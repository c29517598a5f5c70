//! An untyped HTTP request to the API.

use crate::browser::reload_page;
use crate::i18n::{t, translate_message};
use crate::query_string::{decode_query, encode_query, join_path_and_query};
use dump_api::{ErrorBody, ErrorCode};
use gloo_net::http::{Method, RequestBuilder};
use serde::Serialize;
use std::ops::RangeInclusive;
use web_sys::AbortSignal;

const STATUS_UNAUTHORIZED: u16 = 401;
const STATUS_TOO_MANY_REQUESTS: u16 = 429;
/// The statuses with which a proxy reports that it cannot reach the server.
const GATEWAY_STATUSES: RangeInclusive<u16> = 502..=504;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorKind {
    /// The server is at its concurrency limit, and the request should be retried.
    ServerBusy,
    Unreachable,
    NotFound,
    /// Not found, although the same request succeeded earlier.
    Removed,
    Other,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RequestError {
    pub kind: ErrorKind,
    /// In the current locale.
    pub message: String,
}

impl RequestError {
    fn new_unreachable() -> Self {
        let message = t!("The server did not answer. Check that dumpscope is running.");
        Self { kind: ErrorKind::Unreachable, message }
    }

    fn from_response(status: u16, body: &[u8]) -> Self {
        if GATEWAY_STATUSES.contains(&status) {
            return Self::new_unreachable();
        }
        let (code, message) = match serde_json::from_slice::<ErrorBody>(body) {
            Ok(error) => (Some(error.code), translate_message(&error.translatable_message)),
            Err(_) => (None, t!("The server answered with status %{status}.", status)),
        };
        let kind = match (status, code) {
            (STATUS_TOO_MANY_REQUESTS, _) => ErrorKind::ServerBusy,
            (_, Some(ErrorCode::NotFound)) => ErrorKind::NotFound,
            _ => ErrorKind::Other,
        };
        Self { kind, message }
    }
}

/// Only `endpoints` constructs requests. Other modules can compare them.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// Relative to `api/v1/`.
    path: String,
    query: String,
    /// The method is POST if there is a body, and GET otherwise.
    json_body: Option<String>,
}

impl Request {
    pub(super) fn new(path: String) -> Self {
        Self { path, query: String::new(), json_body: None }
    }

    /// Appends the fields of a flat struct to the query string.
    pub(super) fn with_query(self, fields: &impl Serialize) -> Self {
        let query = format!("{}&{}", self.query, encode_query(fields));
        Self { query: query.trim_matches('&').to_owned(), ..self }
    }

    pub(super) fn with_json_body(self, body: &impl Serialize) -> Self {
        Self { json_body: serde_json::to_string(body).ok(), ..self }
    }

    pub fn query(&self) -> &str {
        &self.query
    }

    pub fn to_url(&self) -> String {
        join_path_and_query(&format!("api/v1/{}", self.path), &self.query)
    }

    /// A response depends on the run in the path and on any run in the query, such as a reference.
    /// Without a run in the path, it depends on all runs. An empty `changed_run_ids` means that any
    /// run may have changed.
    pub(super) fn is_invalidated_by(&self, changed_run_ids: &[String]) -> bool {
        let Some(path_run_id) = self.path.split('/').nth(1) else { return true };
        let parameters: Vec<(String, String)> = decode_query(&self.query);
        let is_named =
            |id: &String| id == path_run_id || parameters.iter().any(|(_, value)| value == id);
        changed_run_ids.is_empty() || changed_run_ids.iter().any(is_named)
    }

    /// Returns the response body. Status 401 also reloads the page, for which the server shows the
    /// login form and then returns to the same URL.
    pub(super) async fn send(&self, abort_signal: &AbortSignal) -> Result<Vec<u8>, RequestError> {
        let builder = RequestBuilder::new(&self.to_url()).abort_signal(Some(abort_signal));
        let request = match &self.json_body {
            Some(json) => {
                builder.method(Method::POST).header("content-type", "application/json").body(json)
            }
            None => builder.build(),
        };
        let response = request?.send().await?;
        let body = response.binary().await?;
        if response.ok() {
            return Ok(body);
        }
        if response.status() == STATUS_UNAUTHORIZED {
            reload_page();
        }
        Err(RequestError::from_response(response.status(), &body))
    }
}

impl From<gloo_net::Error> for RequestError {
    fn from(_: gloo_net::Error) -> Self {
        Self::new_unreachable()
    }
}
