//! The routes that only `demo` answers.

use axum::Json;
use axum::extract::State;
use axum::response::NoContent;

use super::Api;
use super::error::{ApiResult, Body, Query};
use super::mask::Unmasked;
use crate::ops::Rejection;
use crate::ops::sandbox::{Heard, Listener, Playground, Spoken, Utterance};

fn playground(api: &Api) -> Result<&dyn Playground, Rejection> {
    let missing = || Rejection::new(404, "no_sandbox", "only `wecom-edge demo` has a sandbox");
    api.playground.get().map(Box::as_ref).ok_or_else(missing)
}

pub async fn say(
    State(api): State<Api>,
    Body(utterance): Body<Utterance>,
) -> ApiResult<Json<Spoken>> {
    api.run(|api| playground(api)?.say(utterance)).await.map(Json)
}

/// It stands for the made-up customer's own screen, so it shows their code.
pub async fn heard(
    State(api): State<Api>,
    Query(listener): Query<Listener>,
) -> ApiResult<Unmasked<Vec<Heard>>> {
    api.run(move |api| Ok(playground(api)?.heard(&listener))).await.map(Unmasked)
}

pub async fn rush(State(api): State<Api>) -> ApiResult<NoContent> {
    api.run(|api| playground(api)?.rush()).await.map(|()| NoContent)
}
