//! The bare server, which shows the best throughput that a durable receiver could have. It only
//! verifies, decrypts, parses and commits each callback, with no deduplication, rules or replies.

use std::env::var;
use std::net::Ipv4Addr;
use std::sync::{Arc, mpsc};

use anyhow::{Context, Result};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use rusqlite::Connection;
use tokio::sync::oneshot;
use wecom_edge::wecom::crypto::{Cipher, Stamp};
use wecom_edge::wecom::xml::Fields;

const DATABASE: &str = "limit.db";

struct Append {
    id: String,
    sender: String,
    text: String,
    committed: oneshot::Sender<()>,
}

struct BareServer {
    cipher: Cipher,
    appends: mpsc::Sender<Append>,
}

pub fn serve() -> Result<()> {
    let database = Connection::open(DATABASE)?;
    database.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
         CREATE TABLE inbox (seq INTEGER PRIMARY KEY, id TEXT, sender TEXT, text TEXT)",
    )?;
    let (appends, queue) = mpsc::channel();
    std::thread::spawn(move || commit_in_groups(database, &queue).expect("the writer failed"));
    let cipher = Cipher::new(&var("TOKEN")?, &var("AES_KEY")?, &var("CORP_ID")?)?;
    let server = Arc::new(BareServer { cipher, appends });
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let port: u16 = var("PORT")?.parse()?;
        let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        loop {
            let (stream, _) = listener.accept().await?;
            stream.set_nodelay(true)?;
            let server = server.clone();
            let service = service_fn(move |request| server.clone().answer(request));
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    })
}

impl BareServer {
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<String>> {
        if request.method() == Method::GET {
            let stored: i64 = Connection::open(DATABASE)?.query_row(
                "SELECT ifnull(max(seq), 0) FROM inbox",
                [],
                |row| row.get(0),
            )?;
            return Ok(Response::new(serde_json::json!({ "stored": stored }).to_string()));
        }
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        self.append(head.uri.query().unwrap_or_default(), &body)?.await?;
        Ok(Response::default())
    }

    fn append(&self, query: &str, body: &[u8]) -> Result<oneshot::Receiver<()>> {
        let parameter = |prefix| {
            query.split('&').find_map(|pair| pair.strip_prefix(prefix)).context("no stamp")
        };
        let stamp = Stamp {
            signature: parameter("msg_signature=")?,
            timestamp: parameter("timestamp=")?,
            nonce: parameter("nonce=")?,
        };
        let envelope = Fields::parse(str::from_utf8(body)?)?;
        let plain = self.cipher.open(stamp, envelope.get("Encrypt").context("no ciphertext")?)?;
        let message = Fields::parse(str::from_utf8(&plain)?)?;
        let field = |name| message.get(name).map(str::to_owned).context("a field is missing");
        let (id, sender, text) = (field("MsgId")?, field("FromUserName")?, field("Content")?);
        let (committed, on_commit) = oneshot::channel();
        self.appends.send(Append { id, sender, text, committed })?;
        Ok(on_commit)
    }
}

fn commit_in_groups(mut database: Connection, queue: &mpsc::Receiver<Append>) -> Result<()> {
    while let Ok(first) = queue.recv() {
        // The core is shared: let the listener read what has arrived, so that the group is full.
        std::thread::yield_now();
        let group = Vec::from_iter([first].into_iter().chain(queue.try_iter()));
        let transaction = database.transaction()?;
        let mut insert = transaction.prepare_cached("INSERT INTO inbox VALUES (NULL, ?, ?, ?)")?;
        for Append { id, sender, text, .. } in &group {
            insert.execute((id, sender, text))?;
        }
        drop(insert);
        transaction.commit()?;
        for append in group {
            append.committed.send(()).ok();
        }
    }
    Ok(())
}
