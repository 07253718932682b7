//! A bridge's send URL that only records when each reply arrived. The sandbox's own bridge is not
//! used for this, since its clock moves in steps of 20 ms.

use std::collections::HashSet;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use axum::{Json, Router, routing::post};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::runtime::Runtime;

use crate::traffic::NUMBER_MARK;

#[derive(Deserialize)]
struct Reply {
    id: String,
    text: String,
}

#[derive(Default)]
struct Log {
    ids: HashSet<String>,
    arrivals: Vec<(usize, Instant)>,
}

pub struct Receiver {
    pub address: SocketAddr,
    log: Arc<Mutex<Log>>,
    _runtime: Runtime,
}

impl Receiver {
    pub fn start() -> Result<Self> {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let listener = runtime.block_on(tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
        let (address, log) = (listener.local_addr()?, Arc::<Mutex<Log>>::default());
        let shared = log.clone();
        let receive = move |Json(reply): Json<Reply>| async move {
            let mut log = shared.lock();
            if let Some(number) = quoted_number(&reply.text)
                && log.ids.insert(reply.id)
            {
                log.arrivals.push((number, Instant::now()));
            }
        };
        runtime.spawn(axum::serve(listener, Router::new().route("/", post(receive))).into_future());
        Ok(Self { address, log, _runtime: runtime })
    }

    pub fn count(&self) -> usize {
        self.log.lock().ids.len()
    }

    /// The number of each message answered since the last call, and when its reply came.
    pub fn take_arrivals(&self) -> Vec<(usize, Instant)> {
        std::mem::take(&mut self.log.lock().arrivals)
    }
}

fn quoted_number(text: &str) -> Option<usize> {
    text.split_once(NUMBER_MARK)?.1.split(' ').next()?.parse().ok()
}
