//! Applies the [`AccessPolicy`] to requests.

use super::client::Client;
use super::login::{log_in_from_query, redirect_to_login};
use super::policy::AccessPolicy;
use super::rate_limit::AuthOutcome;
use crate::http::error::ApiError;
use axum::extract::{Extension, Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use dump_api::{ErrorCode, Session, message};
use std::sync::Arc;

pub async fn require_same_site(
    State(policy): State<Arc<AccessPolicy>>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    policy.check_host_and_origin(request.headers())?;
    Ok(next.run(request).await)
}

/// Adds the [`Session`] to an accepted request. Otherwise a request for a page is redirected to the
/// login, and any other fails.
pub async fn require_token(
    State(policy): State<Arc<AccessPolicy>>,
    Extension(client): Extension<Client>,
    mut request: Request,
    next: Next,
) -> Response {
    let is_page = is_page_request(&request);
    if is_page
        && let Some(response) =
            log_in_from_query(&policy, client, request.uri(), request.headers()).await
    {
        return response;
    }
    let is_trusted = policy.is_trusted(client, request.headers());
    let outcome = if is_trusted {
        AuthOutcome::Accepted
    } else {
        policy.token.verify_headers(client, request.headers()).await
    };
    match outcome {
        AuthOutcome::Accepted => {
            request.extensions_mut().insert(Session { can_log_out: !is_trusted });
            next.run(request).await
        }
        _ if is_page => redirect_to_login(&policy, request.uri()),
        AuthOutcome::Rejected => {
            let message = message!(
                "server.token_required",
                "the token is missing or invalid; send `Authorization: Bearer TOKEN`"
            );
            ApiError::new(ErrorCode::Unauthorized, message).into_response()
        }
        AuthOutcome::RateLimited => {
            let message = message!(
                "server.login_rate_limited",
                "the token is invalid, and too many invalid tokens came from this address"
            );
            ApiError::new(ErrorCode::Busy, message).into_response()
        }
    }
}

fn is_page_request(request: &Request) -> bool {
    let first_segment = request.uri().path().split('/').nth(1).unwrap_or_default();
    request.method().is_safe() && !["api", "assets", "metrics"].contains(&first_segment)
}
