//! Checks the address and the token of a bridge's request.

use std::net::IpAddr;

use hyper::HeaderMap;
use subtle::ConstantTimeEq;

use super::refusal::Refusal;
use crate::channel::bridge::first_text;
use crate::config::bridge::{Bridge, Pointers, TokenPlace};
use crate::model::json;
use crate::model::signature::{bearer_token, hmac_hex};

/// The parts of a request where a token may be.
pub struct Credentials<'a> {
    pub peer: IpAddr,
    pub headers: &'a HeaderMap,
    /// What follows the bridge's name in the path.
    pub path_rest: &'a str,
    pub query: &'a str,
}

/// It is called twice: before the body is read, and again with it. A token in the body, or a
/// signature over the body, is checked only the second time.
pub fn authorize(
    bridge: &Bridge,
    offered: &Credentials,
    body: Option<&[u8]>,
) -> Result<(), Refusal> {
    let addresses = &bridge.auth.addresses;
    if !addresses.is_empty() && !addresses.contains(&offered.peer.to_canonical()) {
        return Err(Refusal::WrongAddress);
    }
    let header = |name: &str| {
        offered.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    };
    let token = &bridge.token;
    let is_right = match (&bridge.auth.token_in, body) {
        (TokenPlace::Bearer, _) => token.matches(bearer_token(header("authorization"))),
        (TokenPlace::Path, _) => token.matches(offered.path_rest),
        (TokenPlace::Header(name), _) => token.matches(header(name)),
        (TokenPlace::Query(name), _) => form_urlencoded::parse(offered.query.as_bytes())
            .any(|(key, value)| key == **name && token.matches(&value)),
        (_, None) => true,
        (TokenPlace::Body(pointer), Some(body)) => {
            let found = json::parse(body)
                .ok()
                .and_then(|root| first_text(&root, &Pointers(vec![pointer.clone()])));
            found.is_some_and(|found| token.matches(&found))
        }
        (TokenPlace::Hmac(name), Some(body)) => {
            let signature = header(name).trim_start_matches("sha256=").to_ascii_lowercase();
            hmac_hex(token.expose(), body).as_bytes().ct_eq(signature.as_bytes()).into()
        }
    };
    if is_right { Ok(()) } else { Err(Refusal::Unauthorized) }
}
