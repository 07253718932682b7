//! WeCom's callbacks: the envelope, and the events inside it.

use base64::Engine;
use wecom_edge::intake::Refusal;
use wecom_edge::wecom::crypto::{AesKey, Cipher};

use crate::intake::with_intake;

/// As in `config.toml`.
const KEY: &str = "Qm7vXc2LpR9sTd4HyK1wNb6FgJ8zAe3UoV5iMq0YxCh";

fn cipher(receive_id: &str) -> Cipher {
    Cipher::new("token", KEY, receive_id).unwrap()
}

fn post_signed(receiver: &str, ciphertext: &str) -> Result<(), Refusal> {
    let query =
        format!("msg_signature={}&timestamp=1&nonce=2", cipher("").sign("1", "2", ciphertext));
    let body = format!("<xml><Encrypt><![CDATA[{ciphertext}]]></Encrypt></xml>");
    with_intake(async |intake| intake.callback(receiver, &query, body.as_bytes()).await)
}

/// A forgery must be refused, and no input may cause a 5xx. Random input never has a valid signature
/// or ciphertext, so the first byte chooses how much of the signing and encrypting is done for it.
pub fn envelope(input: &[u8]) {
    let Some((layer, rest)) = input.split_first() else { return };
    let base64 = |bytes: &[u8]| base64::engine::general_purpose::STANDARD.encode(bytes);
    let answer = match layer % 4 {
        0 => {
            let (query, body) = rest.split_at(rest.iter().position(|&b| b == b'\n').unwrap_or(0));
            let query = String::from_utf8_lossy(query);
            with_intake(async |intake| {
                assert!(intake.verify_url("app", &query).is_err());
                Err(intake.callback("app", &query, body).await.unwrap_err())
            })
        }
        1 => post_signed("app", &String::from_utf8_lossy(rest)),
        2 => post_signed("app", &base64(rest)),
        _ => post_signed("app", &base64(&AesKey::parse(KEY).unwrap().encrypt(rest.to_vec()))),
    };
    assert!(answer.as_ref().err().is_none_or(|no| no.status_and_code().0 < 500), "{answer:?}");
}

/// An authentic callback must be acknowledged, whatever it says.
pub fn event(input: &[u8]) {
    let (receiver, id) = if input.starts_with(b"{") { ("smartbot", "") } else { ("app", "ww1") };
    post_signed(receiver, &cipher(id).seal([0; 16], input)).unwrap();
}
