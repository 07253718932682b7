//! The route that streams a whole table as a download.

use std::io::{self, BufWriter, Write};

use axum::Extension;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc;

use crate::http::admin::describe::{Describe, Draft};
use crate::http::admin::error::ApiResult;
use crate::http::admin::extract::{Path, Query};
use crate::http::admin::state::Api;
use crate::ops::export::{self, Table};
use crate::ops::phones::Phones;
use crate::sheet::Format;

/// Hands what a blocking thread writes to a response body, at the reader's pace.
struct Pipe(mpsc::Sender<io::Result<Bytes>>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .blocking_send(Ok(Bytes::copy_from_slice(bytes)))
            .map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum FileType {
    #[default]
    Csv,
    Jsonl,
}

#[derive(Deserialize, JsonSchema)]
pub struct FormatQuery {
    #[serde(default)]
    format: FileType,
}

pub struct Download(Response);

impl IntoResponse for Download {
    fn into_response(self) -> Response {
        self.0
    }
}

impl Describe for Download {
    fn describe(draft: &mut Draft) {
        for content_type in ["text/csv", "application/jsonl"] {
            draft.gives("200", content_type, json!({"type": "string"}));
        }
    }
}

pub async fn export(
    State(api): State<Api>,
    Path(table): Path<Table>,
    Query(query): Query<FormatQuery>,
    Extension(phones): Extension<Phones>,
) -> ApiResult<Download> {
    let (format, extension, content_type) = match query.format {
        FileType::Csv => (Format::Csv, "csv", "text/csv; charset=utf-8"),
        FileType::Jsonl => (Format::Jsonl, "jsonl", "application/jsonl"),
    };
    let (sender, mut pieces) = mpsc::channel(4);
    let config = api.hub.config();
    std::thread::spawn(move || {
        crate::tuning::lower_priority();
        let output = BufWriter::with_capacity(64 << 10, Pipe(sender.clone()));
        if let Err(error) = export::export(&config, table, format, phones, output) {
            // Breaks the response, so that half a file is not taken for a whole one.
            sender.blocking_send(Err(io::Error::other(error))).ok();
        }
    });
    let body = axum::body::Body::from_stream(futures_util::stream::poll_fn(move |context| {
        pieces.poll_recv(context)
    }));
    let name = format!("attachment; filename=\"{}.{extension}\"", <&str>::from(table));
    let headers = [(CONTENT_TYPE, content_type.to_owned()), (CONTENT_DISPOSITION, name)];
    Ok(Download((headers, body).into_response()))
}
