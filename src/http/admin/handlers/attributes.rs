//! Routes that set customers' attributes: for one customer, from JSON rows, or from a file.

use std::time::Duration;

use axum::Json;
use axum::body::HttpBody;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use http_body_util::BodyExt;
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;

use crate::http::admin::describe::{Describe, Draft};
use crate::http::admin::error::{ApiError, ApiResult};
use crate::http::admin::extract::{Body, Path, PreviewQuery, Query};
use crate::http::admin::state::Api;
use crate::model::records::Attributes;
use crate::ops::Rejection;
use crate::ops::import::{self, FileOptions, Imported};
use crate::ops::shadow::{self, CustomerView};
use crate::sheet::limits;
use crate::tuning;

/// The longest wait for the next piece of an upload.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(30);

pub async fn set(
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

pub async fn import_rows(
    State(api): State<Api>,
    Query(options): Query<PreviewQuery>,
    Body(rows): Body<Vec<Attributes>>,
) -> ApiResult<Json<Imported>> {
    api.json(move |hub| import::from_rows(hub, rows, !options.preview)).await
}

impl<S: Send + Sync> FromRequestParts<S> for FileOptions {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Parts, state: &S) -> ApiResult<Self> {
        let Query(PreviewQuery { preview }) = Query::from_request_parts(head, state).await?;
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
        draft.query::<PreviewQuery>();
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

/// The body is the file itself. It may be far larger than memory, so it is saved in `data_dir` first.
pub async fn import_file(
    State(api): State<Api>,
    options: FileOptions,
    body: axum::body::Body,
) -> ApiResult<Json<Imported>> {
    let spool = NamedTempFile::new_in(&*api.hub.config().data_dir)?;
    save_upload(body, tokio::fs::File::from_std(spool.reopen()?)).await?;
    api.json(move |hub| {
        let report = import::from_file(hub, spool.path(), options);
        tuning::empty_in_steps(spool.as_file());
        report
    })
    .await
}

async fn save_upload(mut body: axum::body::Body, mut file: tokio::fs::File) -> ApiResult<()> {
    let mut size = 0;
    loop {
        if size + body.size_hint().lower() > limits::FILE_BYTES {
            let message = "the file is over 256 MiB; split it into smaller files";
            return Err(Rejection::too_large(message).into());
        }
        let piece = match tokio::time::timeout(UPLOAD_TIMEOUT, body.frame()).await {
            Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
            Ok(None) => return Ok(file.flush().await?),
            Ok(Some(Err(_))) => return Err(Rejection::invalid("the upload was cut short").into()),
            Err(_) => return Err(ApiError::stalled("the upload stalled")),
        };
        size += piece.len() as u64;
        file.write_all(&piece).await?;
        // Flushed in steps, so that the database's commits never wait behind one huge flush.
        if size % tuning::DISK_STEP_BYTES < piece.len() as u64 {
            file.sync_data().await?;
        }
    }
}
