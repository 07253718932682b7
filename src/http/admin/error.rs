//! Errors as the API shows them, extractors that fail in the same shape, and the 202 reply.

use std::sync::LazyLock;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use regex::Regex;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::openapi::{Describe, Draft};
use crate::http::error_body;
use crate::ops::Rejection;
use crate::store::WriteError;

/// Parsed, a tiny object takes a hundred times its bytes.
const MAX_OBJECTS: usize = 100_000;
const MAX_VALUES: usize = 1_000_000;

pub struct ApiError(anyhow::Error);

pub type ApiResult<T> = Result<T, ApiError>;

impl<E: Into<anyhow::Error>> From<E> for ApiError {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let rejection = self.0.downcast::<Rejection>().unwrap_or_else(|error| {
            // The cause goes to the log; it may name paths or data.
            tracing::error!("an admin request failed: {error:#}");
            match error.is::<WriteError>() || error.is::<rusqlite::Error>() {
                true => Rejection::new(
                    503,
                    "storage",
                    "the database cannot be used just now; see the log",
                ),
                false => Rejection::new(500, "internal", "the request failed; see the log"),
            }
        });
        let status =
            StatusCode::from_u16(rejection.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (
            status,
            [(CONTENT_TYPE, "application/json")],
            error_body(rejection.code, &rejection.message),
        )
            .into_response()
    }
}

pub struct Accepted<T>(pub T);

impl<T: Serialize> IntoResponse for Accepted<T> {
    fn into_response(self) -> Response {
        (StatusCode::ACCEPTED, axum::Json(self.0)).into_response()
    }
}

impl<T: JsonSchema> Describe for Accepted<T> {
    fn describe(draft: &mut Draft) {
        draft.gives_json::<T>("202");
    }
}

/// A JSON body, whatever its content type says.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Sync + Send> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> ApiResult<Self> {
        let bytes = Bytes::from_request(request, state).await.map_err(|refused| {
            match refused.status() {
                StatusCode::PAYLOAD_TOO_LARGE => {
                    Rejection::new(413, "too_large", "the body is over 16 MiB")
                }
                _ => Rejection::invalid("the body was cut short"),
            }
        })?;
        let count = |mark: u8| bytes.iter().filter(|&&byte| byte == mark).count();
        if count(b'{') > MAX_OBJECTS || count(b',') > MAX_VALUES {
            let problem = "the body has over 100,000 objects or a million values; send it as a file, or in parts";
            return Err(Rejection::new(413, "too_large", problem).into());
        }
        let parsed =
            serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(&bytes));
        Ok(Self(parsed.map_err(|error| {
            // For a value of the wrong type the parser would quote it, and it may be a phone number or a code.
            let problem = without_value(&error.inner().to_string());
            let problem = problem
                .rsplit_once(", expected")
                .filter(|_| problem.starts_with("invalid"))
                .map_or(problem.clone(), |(_, wanted)| format!("expected{wanted}"));
            Rejection::invalid(
                format!("{}: {problem}", error.path()).trim_start_matches(['.', '?', ':', ' ']),
            )
        })?))
    }
}

/// Parsers quote the value that they could not read, and it may be a phone number or a code.
fn without_value(problem: &str) -> String {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("(?s)(unknown variant|Cannot parse).*`(, expected| to a)")
            .expect("a valid pattern")
    });
    QUOTED.replace(problem, "$1 …$2").into_owned()
}

macro_rules! in_our_shape {
    ($($name:ident),*) => {$(
        pub struct $name<T>(pub T);

        impl<T: DeserializeOwned + Send, S: Sync + Send> FromRequestParts<S> for $name<T> {
            type Rejection = ApiError;

            async fn from_request_parts(parts: &mut Parts, state: &S) -> ApiResult<Self> {
                let extracted = axum::extract::$name::from_request_parts(parts, state).await;
                Ok(Self(extracted.map_err(|refused| Rejection::invalid(without_value(&refused.body_text())))?.0))
            }
        }
    )*};
}

in_our_shape!(Path, Query);
