//! Stands in for `wecom-edge-archive` and Tencent's library. It runs on a thread, so that the demo
//! needs only one executable.

use std::io::{self, BufReader};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::archive::Launcher;
use crate::archive::protocol::{self, Reply, Request};
use crate::sandbox::Sandbox;
use crate::sandbox::state::{Shared, State};

const MAX_ROWS: u32 = 1000;
const PIECE_BYTES: usize = 512 << 10;

const BAD_ARGUMENT: Reply = Reply::Code(10000);
const BAD_FILE_ID: Reply = Reply::Code(10005);
const UNDECRYPTABLE: Reply = Reply::Code(10006);
const WRONG_SECRET: Reply = Reply::Code(40001);

impl Sandbox {
    pub fn archive_launcher(&self) -> Launcher {
        let shared = self.shared.clone();
        Launcher::InProcess(Arc::new(move |socket| {
            let shared = shared.clone();
            std::thread::spawn(move || serve(&shared, socket));
        }))
    }
}

/// Ends with an error when the appliance closes the socket.
fn serve(shared: &Shared, socket: UnixStream) -> io::Result<()> {
    let mut socket = BufReader::new(socket);
    loop {
        let request = protocol::receive(&mut socket)?;
        let reply = answer(&mut shared.lock(), request);
        protocol::send(socket.get_ref(), &reply)?;
    }
}

fn answer(state: &mut State, request: Request) -> Reply {
    match request {
        Request::Load { .. } => Reply::Done,
        Request::Init { corp_id, secret, .. } => {
            let right = &state.credentials;
            let is_right = corp_id == right.corp_id && secret == right.archive_secret;
            if is_right { Reply::Done } else { WRONG_SECRET }
        }
        Request::Pull { limit, .. } if !(1..=MAX_ROWS).contains(&limit) => BAD_ARGUMENT,
        Request::Pull { after, limit } => {
            state.archive.pulled_after = after;
            let rows: Vec<_> = state.archive_rows_after(after).take(limit as usize).collect();
            Reply::Text(json!({"errcode": 0, "errmsg": "ok", "chatdata": rows}).to_string())
        }
        Request::Decrypt { key, message } => {
            decrypt(&key, &message).map_or(UNDECRYPTABLE, Reply::Text)
        }
        Request::Fetch { file_id, index } => {
            let start = index.parse().unwrap_or(0);
            let Some(rest) = state.archive.files.get(&file_id).and_then(|file| file.get(start..))
            else {
                return BAD_FILE_ID;
            };
            Reply::Piece {
                base64: BASE64_STANDARD.encode(&rest[..rest.len().min(PIECE_BYTES)]),
                next_index: (rest.len() > PIECE_BYTES).then(|| (start + PIECE_BYTES).to_string()),
            }
        }
    }
}

fn decrypt(key: &[u8], message: &str) -> Option<String> {
    let (_, record) = message.split_once('.').filter(|(right, _)| right.as_bytes() == key)?;
    String::from_utf8(hex::decode(record).ok()?).ok()
}
