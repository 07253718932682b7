//! Serves the console's files, which are built into the binary. They hold no data, so they need no
//! token.

use axum::body::Body;
use axum::http::header::{self, HeaderMap, HeaderValue};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};

/// Forbids inline code, other origins, framing, and turning a string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_bytes!(concat!("web/", $name)))),*] };
}

const FILES: &[(&str, &[u8])] = files! {
    "index.html" "icon.svg" "base.css" "widgets.css" "pages.css" "narrow.css"
    "main.js" "api.js" "dom.js" "format.js" "language.js" "en.js" "zh.js" "view.js" "widgets.js"
    "lists.js" "picker.js" "icons.js" "shell.js" "verdict.js" "chart.js" "trail.js" "graph.js"
    "pages/audit.js" "pages/checklist.js" "pages/customers.js" "pages/data.js"
    "pages/departments.js" "pages/find.js" "pages/groups.js" "pages/health.js"
    "pages/messages.js" "pages/offers.js" "pages/outbox.js" "pages/overview.js" "pages/people.js"
    "pages/problems.js" "pages/queues.js" "pages/rules.js" "pages/sign-in.js" "pages/storms.js"
    "pages/try.js"
};

/// `None` if the request is not for one of the files.
pub fn serve(request: &Parts) -> Option<Response> {
    let wanted = match request.uri.path() {
        "/" => "index.html",
        path => path.strip_prefix("/console/")?,
    };
    let reads = matches!(request.method, Method::GET | Method::HEAD);
    let &(name, bytes) = FILES.iter().find(|(name, _)| reads && *name == wanted)?;
    let content_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    let tag = format!("\"{:x}\"", xxhash_rust::xxh3::xxh3_64(bytes));
    let is_cached = request.headers.get(header::IF_NONE_MATCH).is_some_and(|held| *held == *tag);
    let (status, body) = if is_cached {
        (StatusCode::NOT_MODIFIED, Body::empty())
    } else {
        (StatusCode::OK, bytes.into())
    };
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-cache"),
        (header::ETAG, &tag),
    ];
    Some((status, headers, body).into_response())
}

/// Adds the security headers. Every reply of the admin listener gets them, because a link can lead
/// a browser to any of them.
pub fn protect(headers: &mut HeaderMap) {
    for (name, value) in [
        ("content-security-policy", POLICY),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("cache-control", "no-store"),
    ] {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use crate::problems::Code;

    #[test]
    fn every_problem_code_has_a_text_in_both_languages() {
        let files = [("en.js", include_str!("web/en.js")), ("zh.js", include_str!("web/zh.js"))];
        for (file, texts) in files {
            for code in Code::iter().map(<&str>::from) {
                let entry = format!(" {code}: [");
                assert!(texts.contains(&entry), "{file} has no title and remedy for {code}");
            }
        }
    }
}
