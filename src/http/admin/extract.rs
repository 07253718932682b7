//! Reads a request's body, path and query. Unlike axum's own extractors, these fail with the API's
//! error shape, and never quote the bad value, which may be a phone number or an offer code.

use std::sync::LazyLock;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::error::{ApiError, ApiResult};
use crate::ops::Rejection;

/// Once parsed, a tiny JSON object takes a hundred times its size, so their number is limited too.
const MAX_OBJECTS: usize = 100_000;
const MAX_VALUES: usize = 1_000_000;

/// The query parameter that every route with a token takes.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PhonesQuery {
    /// Shows phone numbers whole. Only for admins, and noted in the audit log.
    pub phones: bool,
}

/// The query parameter of the imports.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PreviewQuery {
    /// Reports what the import would do, and changes nothing.
    pub preview: bool,
}

/// A header's value; empty if it is missing or is not ASCII.
pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// A JSON body, whatever its content type says.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Sync + Send> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> ApiResult<Self> {
        let bytes =
            Bytes::from_request(request, state).await.map_err(|error| match error.status() {
                StatusCode::PAYLOAD_TOO_LARGE => Rejection::too_large("the body is over 16 MiB"),
                _ => Rejection::invalid("the body was cut short"),
            })?;
        let count = |wanted: u8| bytes.iter().filter(|&&byte| byte == wanted).count();
        if count(b'{') > MAX_OBJECTS || count(b',') > MAX_VALUES {
            let message = "the body has over 100,000 objects or a million values; \
                           send it as a file, or in parts";
            return Err(Rejection::too_large(message).into());
        }
        let mut parser = serde_json::Deserializer::from_slice(&bytes);
        Ok(Self(serde_path_to_error::deserialize(&mut parser).map_err(explain_bad_json)?))
    }
}

fn explain_bad_json(error: serde_path_to_error::Error<serde_json::Error>) -> Rejection {
    let mut reason = without_value(&error.inner().to_string());
    // serde writes `invalid type: integer 138…, expected a string`. Only the end is kept.
    if reason.starts_with("invalid")
        && let Some((_, wanted)) = reason.rsplit_once(", expected")
    {
        reason = format!("expected{wanted}");
    }
    // At the top level, the path is `.` or `?`.
    let message = format!("{}: {reason}", error.path());
    Rejection::invalid(message.trim_start_matches(['.', '?', ':', ' ']))
}

/// Removes the quoted value from a parser's message.
fn without_value(message: &str) -> String {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("(?s)(unknown variant|Cannot parse).*`(, expected| to a)")
            .expect("a valid pattern")
    });
    QUOTED.replace(message, "$1 …$2").into_owned()
}

macro_rules! wrap_axum_extractors {
    ($($name:ident),*) => {$(
        pub struct $name<T>(pub T);

        impl<T: DeserializeOwned + Send, S: Sync + Send> FromRequestParts<S> for $name<T> {
            type Rejection = ApiError;

            async fn from_request_parts(parts: &mut Parts, state: &S) -> ApiResult<Self> {
                match axum::extract::$name::from_request_parts(parts, state).await {
                    Ok(extracted) => Ok(Self(extracted.0)),
                    Err(error) => Err(Rejection::invalid(without_value(&error.body_text())).into()),
                }
            }
        }
    )*};
}

wrap_axum_extractors!(Path, Query);
