//! WeCom's callbacks: the envelope, and the events inside it.

use base64::Engine;
use wecom_edge::intake::Refusal;
use wecom_edge::wecom::crypto::{AesKey, Cipher};

use crate::door::knock;

/// As in `config.toml`.
const KEY: &str = "Qm7vXc2LpR9sTd4HyK1wNb6FgJ8zAe3UoV5iMq0YxCh";

fn cipher(receive_id: &str) -> Cipher {
    Cipher::new("token", KEY, receive_id).unwrap()
}

fn post_signed(receiver: &str, ciphertext: &str) -> Result<(), Refusal> {
    let query =
        format!("msg_signature={}&timestamp=1&nonce=2", cipher("").sign("1", "2", ciphertext));
    let body = format!("<xml><Encrypt><![CDATA[{ciphertext}]]></Encrypt></xml>");
    knock(async |intake| intake.callback(receiver, &query, body.as_bytes()).await)
}

/// A forgery is refused, and nothing is our own failure. The first byte says how many layers the
/// input skips, since no mutation gets past a signature or a cipher.
pub fn envelope(input: &[u8]) {
    let Some((layer, rest)) = input.split_first() else { return };
    let base64 = |bytes: &[u8]| base64::engine::general_purpose::STANDARD.encode(bytes);
    let answer = match layer % 4 {
        0 => {
            let (query, body) = rest.split_at(rest.iter().position(|&b| b == b'\n').unwrap_or(0));
            let query = String::from_utf8_lossy(query);
            knock(async |intake| {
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

/// Whatever an authentic callback says, it is acknowledged.
pub fn event(input: &[u8]) {
    let (receiver, id) = if input.starts_with(b"{") { ("smartbot", "") } else { ("app", "ww1") };
    post_signed(receiver, &cipher(id).seal([0; 16], input)).unwrap();
}
