//! Signatures and tokens between us and the company's other systems.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

pub fn hmac_hex(key: &str, message: &[u8]) -> String {
    let mac =
        Hmac::<Sha256>::new_from_slice(key.as_bytes()).expect("HMAC takes a key of any length");
    hex::encode(mac.chain_update(message).finalize().into_bytes())
}

/// The token in an `Authorization` header; empty if it is of another scheme.
pub fn bearer_token(header: &str) -> &str {
    let parts = header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    parts.map_or("", |(_, token)| token.trim())
}
