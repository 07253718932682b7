//! The cookie that carries a console session's id.

use axum::http::HeaderMap;
use axum::http::header::{COOKIE, SET_COOKIE};
use cookie::time::Duration;
use cookie::{Cookie, SameSite};

use super::extract::header;
use crate::config::Config;
use crate::model::time::Millis;

const NAME_PREFIX: &str = "wecom_edge";

/// The ids in the request's cookies. Some may belong to other appliances on the same host.
pub fn session_ids(request: &HeaderMap) -> Vec<String> {
    // Lossy, because another program's cookie on the same host need not be valid text.
    let lines =
        request.get_all(COOKIE).into_iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let cookies = lines.flat_map(Cookie::split_parse).flatten();
    let ours = cookies.filter(|cookie| cookie.name().starts_with(NAME_PREFIX));
    ours.map(|cookie| cookie.value().to_owned()).collect()
}

/// The reply's header that sets the cookie.
pub fn set(
    config: &Config,
    request: &HeaderMap,
    id: &str,
    lifetime: Millis,
) -> anyhow::Result<HeaderMap> {
    // Browsers share cookies between a host's ports, and two appliances may be tunnelled to one
    // host. The port in the name keeps their cookies apart.
    let port =
        header(request, "host").rsplit_once(':').and_then(|(_, port)| port.parse::<u16>().ok());
    let uses_https = config.admin.tls.is_some() || header(request, "origin").starts_with("https:");
    let cookie = Cookie::build((format!("{NAME_PREFIX}_{}", port.unwrap_or_default()), id))
        .max_age(Duration::milliseconds(lifetime))
        .http_only(true)
        .same_site(SameSite::Strict)
        .secure(uses_https);
    Ok(HeaderMap::from_iter([(SET_COOKIE, cookie.to_string().try_into()?)]))
}

/// The reply's header that deletes the cookie.
pub fn clear(config: &Config, request: &HeaderMap) -> anyhow::Result<HeaderMap> {
    set(config, request, "", 0)
}
