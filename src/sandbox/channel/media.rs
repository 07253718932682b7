//! Uploading and downloading temporary media, which WeCom keeps for three days.

use std::collections::HashMap;

use bytes::Bytes;
use serde_json::{Value, json};

use crate::model::time::{DAY, Millis};
use crate::sandbox::Sandbox;
use crate::sandbox::call::{Call, CallResult, Fields, bad_parameter, misuse, refusal};
use crate::sandbox::state::State;

const LIFE: Millis = 3 * DAY;
const MEGABYTE: usize = 1 << 20;

#[derive(Default)]
pub struct Library(HashMap<String, (Bytes, Millis)>);

impl Sandbox {
    /// The bytes behind a media id, such as the `text` of a delivered image.
    pub fn media(&self, id: &str) -> Option<Vec<u8>> {
        self.state().media(id).ok().map(|bytes| bytes.to_vec())
    }
}

impl State {
    pub(super) fn store_media(&mut self, bytes: Bytes) -> String {
        let id = self.new_id("media-");
        self.channels.media.0.insert(id.clone(), (bytes, self.now + LIFE));
        id
    }

    /// Reads a field that must hold the id of media that has not expired.
    pub(super) fn media_id<'a>(&self, object: &'a Value, name: &str) -> CallResult<&'a str> {
        let id = object.text(name)?;
        self.media(id).map(|_| id)
    }

    fn media(&self, id: &str) -> CallResult<&Bytes> {
        let live = self.channels.media.0.get(id).filter(|(_, expires_at)| self.now < *expires_at);
        live.map(|(bytes, _)| bytes).ok_or_else(|| refusal(40007, "invalid media_id"))
    }
}

pub fn upload(state: &mut State, call: &Call) -> CallResult {
    let kind: String = call.param("type")?;
    let file = call
        .upload
        .as_ref()
        .ok_or_else(|| misuse(40058, "no multipart field `media` with a filename"))?;
    let most = match kind.as_str() {
        "voice" => 2 * MEGABYTE,
        "image" | "video" => 10 * MEGABYTE,
        "file" => 20 * MEGABYTE,
        _ => return Err(bad_parameter("type")),
    };
    if !(6..=most).contains(&file.len()) {
        return Err(misuse(40058, format!("the {kind} must hold 6 to {most} bytes")));
    }
    if kind == "image" && !file.starts_with(b"\x89PNG") && !file.starts_with(b"\xff\xd8\xff") {
        return Err(misuse(40058, "an image must be JPG or PNG"));
    }
    let id = state.store_media(file.clone());
    Ok(json!({ "type": kind, "media_id": id, "created_at": state.unix_seconds.to_string() }))
}

pub fn download(state: &mut State, call: &Call) -> CallResult<Bytes> {
    state.media(&call.param::<String>("media_id")?).cloned()
}
