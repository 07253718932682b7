//! Reads a callback's query and body, then verifies and decrypts it.

use serde::Deserialize;

use super::refusal::Refusal;
use crate::wecom::crypto::{Cipher, Stamp};
use crate::wecom::xml::Fields;

#[derive(Default)]
pub struct Query {
    signature: String,
    timestamp: String,
    nonce: String,
    /// The Base64 ciphertext of WeCom's URL check.
    pub echostr: String,
}

impl Query {
    pub fn parse(text: &str) -> Self {
        // In WeCom's queries a `+` is a plus sign, but the parser would read it as a space.
        let text = text.replace('+', "%2B");
        let mut query = Self::default();
        for (name, value) in form_urlencoded::parse(text.as_bytes()) {
            match &*name {
                "msg_signature" => query.signature = value.into(),
                "timestamp" => query.timestamp = value.into(),
                "nonce" => query.nonce = value.into(),
                // Base64 has no spaces, so each one is a `+` that a proxy has decoded.
                "echostr" => query.echostr = value.replace(' ', "+"),
                _ => {}
            }
        }
        query
    }

    pub fn stamp(&self) -> Stamp<'_> {
        Stamp { signature: &self.signature, timestamp: &self.timestamp, nonce: &self.nonce }
    }
}

/// Returns the decrypted message. The body is XML, or JSON from the smart bot. Only its ciphertext
/// is signed, so its other fields are ignored.
pub fn open_envelope(cipher: &Cipher, stamp: Stamp, body: &[u8]) -> Result<Vec<u8>, Refusal> {
    #[derive(Deserialize)]
    struct JsonEnvelope {
        encrypt: String,
    }
    let malformed =
        || Refusal::Malformed("the body is not an envelope with an Encrypt element".into());
    let body = std::str::from_utf8(body).map_err(|_| malformed())?;
    if body.trim_start().starts_with('{') {
        let envelope: JsonEnvelope = serde_json::from_str(body).map_err(|_| malformed())?;
        return Ok(cipher.open(stamp, &envelope.encrypt)?);
    }
    let fields = Fields::parse(body).map_err(|_| malformed())?;
    Ok(cipher.open(stamp, fields.get("Encrypt").ok_or_else(malformed)?)?)
}
