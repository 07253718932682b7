//! The JSON replies that differ from a plain, masked 200.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Serialize;

use super::describe::{Describe, Draft};

/// A 202: the work is stored, and is done later.
pub struct Accepted<T>(pub T);

impl<T: Serialize> IntoResponse for Accepted<T> {
    fn into_response(self) -> Response {
        (StatusCode::ACCEPTED, Json(self.0)).into_response()
    }
}

impl<T: JsonSchema> Describe for Accepted<T> {
    fn describe(draft: &mut Draft) {
        draft.gives_json::<T>("202");
    }
}

/// A reply that holds only what the shop wrote itself, so it is not masked. For example, a rule's
/// text may give the shop's hotline.
pub struct Unmasked<T>(pub T);

/// The response extension by which `mask` knows an [`Unmasked`] reply.
#[derive(Clone)]
pub struct SkipMasking;

impl<T: Serialize> IntoResponse for Unmasked<T> {
    fn into_response(self) -> Response {
        (Extension(SkipMasking), Json(self.0)).into_response()
    }
}

impl<T: JsonSchema> Describe for Unmasked<T> {
    fn describe(draft: &mut Draft) {
        draft.gives_json::<T>("200");
    }
}
