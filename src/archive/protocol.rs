//! What the appliance and the helper say to each other. Both executables compile this file.
//!
//! The helper's standard input is one end of a socket pair, which it both reads and writes. Its
//! standard output carries nothing, so the library may print there. Each request is one line of
//! JSON and gets one line in reply.

use std::io::{self, BufRead, Read, Write};
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Increase it with any change to the messages, so that a helper from another release is refused.
pub const VERSION: u32 = 1;
/// The helper answers [`Reply::TooLarge`] rather than pass on a larger page.
pub const MAX_PAGE_BYTES: usize = 8 << 20;
/// JSON escaping can double a page's size.
const MAX_LINE_BYTES: u64 = 3 * MAX_PAGE_BYTES as u64;

/// It has no `Debug`, since it holds secrets.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// The first request.
    Load {
        version: u32,
        library: PathBuf,
    },
    /// The second request. No other is served until it has succeeded.
    Init {
        corp_id: String,
        secret: String,
        network: Network,
    },
    Pull {
        after: u64,
        limit: u32,
    },
    /// `key` is the record's own key, which the appliance has already decrypted with the private
    /// key.
    Decrypt {
        key: Vec<u8>,
        message: String,
    },
    /// `index` is empty for a file's first piece.
    Fetch {
        file_id: String,
        index: String,
    },
}

#[derive(Default, Serialize, Deserialize)]
pub struct Network {
    /// Empty for none.
    pub proxy: String,
    /// `user:password`, or empty.
    pub proxy_login: String,
    pub timeout_s: i32,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Done,
    /// A page or a record, as the library's JSON.
    Text(String),
    /// `next_index` is `None` for a file's last piece.
    Piece {
        base64: String,
        next_index: Option<String>,
    },
    /// The library returned this error code.
    Code(i64),
    TooLarge,
    /// The library cannot be loaded, for this reason.
    Unloadable(String),
    /// The request is out of order, or from another version.
    Unexpected,
}

pub fn send(mut stream: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    stream.write_all(&line)
}

pub fn receive<T: DeserializeOwned>(stream: &mut impl BufRead) -> io::Result<T> {
    let mut line = Vec::new();
    stream.take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
    if !line.ends_with(b"\n") {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    // The parser's error is dropped, because it may quote message text.
    serde_json::from_slice(&line).map_err(|_| io::ErrorKind::InvalidData.into())
}
