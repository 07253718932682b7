//! Turns errors into HTTP replies.

use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};

use crate::http::error_body;
use crate::ops::{Rejection, RejectionKind};
use crate::store::WriteError;

pub enum ApiError {
    /// Refused by the HTTP layer itself.
    Refused { status: StatusCode, code: &'static str, message: &'static str },
    /// A [`Rejection`], or else a failure of ours.
    Failed(anyhow::Error),
}

pub type ApiResult<T> = Result<T, ApiError>;

impl ApiError {
    pub fn new(status: StatusCode, code: &'static str, message: &'static str) -> Self {
        Self::Refused { status, code, message }
    }

    pub fn forbidden(message: &'static str) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", message)
    }

    pub fn stalled(message: &'static str) -> Self {
        Self::new(StatusCode::REQUEST_TIMEOUT, "stalled", message)
    }
}

impl<E: Into<anyhow::Error>> From<E> for ApiError {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// The HTTP status that the API answers this error with.
pub fn status_of(error: &anyhow::Error) -> StatusCode {
    match error.downcast_ref::<Rejection>().map(|rejection| rejection.kind) {
        Some(RejectionKind::Invalid) => StatusCode::BAD_REQUEST,
        Some(RejectionKind::NotFound) => StatusCode::NOT_FOUND,
        Some(RejectionKind::Conflict) => StatusCode::CONFLICT,
        Some(RejectionKind::Expired) => StatusCode::GONE,
        Some(RejectionKind::TooLarge) => StatusCode::PAYLOAD_TOO_LARGE,
        Some(RejectionKind::Unavailable) => StatusCode::SERVICE_UNAVAILABLE,
        None if is_storage_failure(error) => StatusCode::SERVICE_UNAVAILABLE,
        None => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

fn is_storage_failure(error: &anyhow::Error) -> bool {
    error.is::<WriteError>() || error.is::<rusqlite::Error>()
}

fn body_of(error: &anyhow::Error) -> String {
    if let Some(rejection) = error.downcast_ref::<Rejection>() {
        return error_body(rejection.code, &rejection.message);
    }
    // The cause may name paths or data, so it goes to the log and not to the caller.
    tracing::error!("an admin request failed: {error:#}");
    if is_storage_failure(error) {
        error_body("storage", "the database cannot be used just now; see the log")
    } else {
        error_body("internal", "the request failed; see the log")
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let (status, body) = match self {
            Self::Refused { status, code, message } => (status, error_body(code, message)),
            Self::Failed(error) => (status_of(&error), body_of(&error)),
        };
        (status, [(CONTENT_TYPE, "application/json")], body).into_response()
    }
}
