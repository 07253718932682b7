//! Groups, customers, their attributes, and exports.

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use axum::body::{Bytes, HttpBody};
use axum::extract::{FromRequestParts, State};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::response::{IntoResponse, NoContent, Response};
use axum::{Extension, Json};
use http_body_util::BodyExt;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;

use super::Api;
use super::error::{ApiError, ApiResult, Body, Path, Query};
use super::guard::Caller;
use super::openapi::{Describe, Draft};
use crate::config::server::Role;
use crate::disk;
use crate::model::records::Attributes;
use crate::ops::export::{self, Table};
use crate::ops::import::{self, FileOptions, Imported};
use crate::ops::phones::Phones;
use crate::ops::shadow::{self, CustomerView, GroupEntry, GroupView, JoinView};
use crate::ops::{Page, PageQuery, Rejection};
use crate::sheet::{Format, limits};
use crate::store::erase;

const UPLOAD_PATIENCE: Duration = Duration::from_secs(30);

pub async fn groups(
    State(api): State<Api>,
    Extension(caller): Extension<Caller>,
    Query(query): Query<PageQuery>,
) -> ApiResult<Json<Page<GroupEntry>>> {
    api.json(move |hub| {
        let search = |query: &PageQuery| shadow::group_page(hub, query);
        caller.search(&query, search, |group| {
            (group.summary.chat_id.to_string(), &group.summary.name)
        })
    })
    .await
}

pub async fn group(State(api): State<Api>, Path(chat): Path<String>) -> ApiResult<Json<GroupView>> {
    api.json(move |hub| shadow::group(hub, &chat)).await
}

pub async fn join(
    State(api): State<Api>,
    Path((chat, id)): Path<(String, String)>,
) -> ApiResult<Json<JoinView>> {
    api.json(move |hub| shadow::join(hub, &chat, &id)).await
}

pub async fn customers(
    State(api): State<Api>,
    Extension(caller): Extension<Caller>,
    Query(query): Query<PageQuery>,
) -> ApiResult<Json<Page<CustomerView>>> {
    api.json(move |hub| shadow::customer_page(hub, &query, caller.role == Role::Admin)).await
}

pub async fn customer(
    State(api): State<Api>,
    Path(id): Path<String>,
) -> ApiResult<Json<CustomerView>> {
    api.json(move |hub| shadow::customer(hub, &id)).await
}

pub async fn erase(State(api): State<Api>, Path(id): Path<String>) -> ApiResult<NoContent> {
    api.run(move |api| shadow::erase(&api.hub, &id)).await.map(|()| NoContent)
}

pub async fn lift_erasure(State(api): State<Api>, Path(id): Path<String>) -> ApiResult<NoContent> {
    let was_erased =
        api.run(move |api| api.hub.store.write(move |tx| erase::lift(tx, &id))).await?;
    if was_erased { Ok(NoContent) } else { Err(Rejection::not_found("erasure").into()) }
}

pub async fn set_attributes(
    State(api): State<Api>,
    Path(id): Path<String>,
    Body(mut row): Body<Attributes>,
) -> ApiResult<Json<CustomerView>> {
    row.insert("external_userid".into(), id.as_str().into());
    api.json(move |hub| {
        import::from_rows(hub, vec![row], true).and_then(|_| shadow::customer(hub, &id))
    })
    .await
}

#[derive(Deserialize, JsonSchema)]
pub struct Options {
    /// Reports what the import would do, and changes nothing.
    #[serde(default)]
    preview: bool,
}

pub async fn import_rows(
    State(api): State<Api>,
    Query(options): Query<Options>,
    Body(rows): Body<Vec<Attributes>>,
) -> ApiResult<Json<Imported>> {
    api.json(move |hub| import::from_rows(hub, rows, !options.preview)).await
}

impl<S: Send + Sync> FromRequestParts<S> for FileOptions {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Parts, state: &S) -> ApiResult<Self> {
        let Query(Options { preview }) = Query::from_request_parts(head, state).await?;
        // As pairs, since `sum` may be repeated.
        let Query(pairs) = Query::<Vec<(String, String)>>::from_request_parts(head, state).await?;
        let mut options = Self { preview, ..Self::default() };
        for (name, value) in pairs {
            let invalid = |problem| Rejection::invalid(format!("{name}: {problem}"));
            match name.as_str() {
                "key" if options.key.is_some() => return Err(invalid("give it only once").into()),
                "key" => options.key = Some(value.parse().map_err(invalid)?),
                "sum" => options.sums.push(value.parse().map_err(invalid)?),
                _ => {}
            }
        }
        Ok(options)
    }
}

impl Describe for FileOptions {
    fn describe(draft: &mut Draft) {
        draft.query::<Options>();
        draft.add_query_fields(&json!({"properties": {
            "key": {
                "type": "string",
                "description": "The key's kind and column, such as phone=买家手机号.",
            },
            "sum": {
                "type": "array",
                "items": {"type": "string"},
                "description": "Adds a column up for each customer, such as spend=实付金额. Then no other column is imported.",
            },
        }}));
    }
}

/// The body is the file itself. It is spooled beside the database, since it may be far larger than memory.
pub async fn import_file(
    State(api): State<Api>,
    options: FileOptions,
    mut body: axum::body::Body,
) -> ApiResult<Json<Imported>> {
    let spool = tempfile::NamedTempFile::new_in(&*api.hub.config().data_dir)?;
    let (mut file, mut size) = (tokio::fs::File::from_std(spool.reopen()?), 0);
    loop {
        if size + body.size_hint().lower() > limits::FILE_BYTES {
            return Err(Rejection::new(
                413,
                "too_large",
                "the file is over 256 MiB; split it into smaller files",
            )
            .into());
        }
        let frame = tokio::time::timeout(UPLOAD_PATIENCE, body.frame()).await;
        let Some(frame) =
            frame.map_err(|_| Rejection::new(408, "stalled", "the upload stalled"))?
        else {
            break;
        };
        let piece = frame
            .map_err(|_| Rejection::invalid("the upload was cut short"))?
            .into_data()
            .unwrap_or_default();
        size += piece.len() as u64;
        file.write_all(&piece).await?;
        if size % disk::STEP_BYTES < piece.len() as u64 {
            file.sync_data().await?;
        }
    }
    file.flush().await?;
    api.json(move |hub| {
        let report = import::from_file(hub, spool.path(), options);
        disk::shrink(spool.as_file());
        report
    })
    .await
}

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
pub struct Shape {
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
    Query(shape): Query<Shape>,
    Extension(phones): Extension<Phones>,
) -> ApiResult<Download> {
    let (format, extension, content_type) = match shape.format {
        FileType::Csv => (Format::Csv, "csv", "text/csv; charset=utf-8"),
        FileType::Jsonl => (Format::Jsonl, "jsonl", "application/jsonl"),
    };
    let (sender, mut pieces) = mpsc::channel(4);
    let config = api.hub.config();
    std::thread::spawn(move || {
        crate::stage::yield_to_live_work();
        if let Err(error) = export::export(
            &config,
            table,
            format,
            phones,
            BufWriter::with_capacity(64 << 10, Pipe(sender.clone())),
        ) {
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
