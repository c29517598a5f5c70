//! The response to every failed request.

use axum::Json;
use axum::extract::rejection::{JsonRejection, PathRejection, QueryRejection};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use dump_api::{ErrorBody, ErrorCode, Message, message};
use dump_engine::Error;

#[derive(Debug)]
pub struct ApiError(ErrorBody);

pub type JsonResult<T> = Result<Json<T>, ApiError>;

impl ApiError {
    pub fn new(code: ErrorCode, message: Message) -> Self {
        Self(ErrorBody { code, message: message.to_string(), translatable_message: message })
    }

    /// The response to a panic, whose details go only to the log.
    pub fn from_panic() -> Self {
        let message = message!(
            "server.internal_error",
            "internal error; please report it as a bug, with the server's log"
        );
        Self::new(ErrorCode::Internal, message)
    }

    fn from_rejection(status: StatusCode, text: String) -> Self {
        let code = match status {
            StatusCode::PAYLOAD_TOO_LARGE => ErrorCode::TooLarge,
            _ => ErrorCode::BadRequest,
        };
        Self::new(code, Message::verbatim(text))
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = match self.0.code {
            ErrorCode::BadRequest => StatusCode::BAD_REQUEST,
            ErrorCode::Unauthorized => StatusCode::UNAUTHORIZED,
            ErrorCode::Forbidden => StatusCode::FORBIDDEN,
            ErrorCode::NotFound => StatusCode::NOT_FOUND,
            ErrorCode::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ErrorCode::Unreadable => StatusCode::UNPROCESSABLE_ENTITY,
            ErrorCode::Busy => StatusCode::TOO_MANY_REQUESTS,
            ErrorCode::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let headers = match self.0.code {
            ErrorCode::Unauthorized => Some([(header::WWW_AUTHENTICATE, "Bearer")]),
            ErrorCode::Busy => Some([(header::RETRY_AFTER, "1")]),
            _ => None,
        };
        (status, headers, Json(self.0)).into_response()
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::DumpNotFound(_) | Error::NotFound(_) => ErrorCode::NotFound,
            Error::Unreadable(_) => ErrorCode::Unreadable,
            Error::InvalidRequest(_) => ErrorCode::BadRequest,
            Error::TooLarge(_) => ErrorCode::TooLarge,
            Error::Cancelled => ErrorCode::Busy,
            Error::ThreadPool(_) | Error::Unwritable { .. } => ErrorCode::Internal,
        };
        Self::new(code, error.to_message())
    }
}

impl From<PathRejection> for ApiError {
    fn from(rejection: PathRejection) -> Self {
        Self::from_rejection(rejection.status(), rejection.body_text())
    }
}

impl From<QueryRejection> for ApiError {
    fn from(rejection: QueryRejection) -> Self {
        Self::from_rejection(rejection.status(), rejection.body_text())
    }
}

impl From<JsonRejection> for ApiError {
    fn from(rejection: JsonRejection) -> Self {
        Self::from_rejection(rejection.status(), rejection.body_text())
    }
}
