//! The load generator. It has its own minimal HTTP client, so that it is always faster than the server.

use std::cell::Cell;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::task::JoinSet;

use crate::machine;
use crate::process::LONGEST_WAIT;
use crate::report::{self, millis};
use crate::traffic::Traffic;

pub const CONNECTIONS: usize = 64;
const ANSWER_DEADLINE: Duration = Duration::from_secs(30);

/// Sends requests in order, each as soon as a connection is free, until they or the time run out.
/// Gives the milliseconds that each took.
pub fn flood(address: SocketAddr, requests: &Rc<[String]>, time: Duration) -> Result<Vec<f64>> {
    let (next, ends) = (Rc::new(Cell::new(0)), Instant::now() + time);
    let run_connection = |requests: Rc<[String]>, next: Rc<Cell<usize>>| async move {
        let mut stream = tokio::net::TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let (mut answer, mut latencies, mut sent) = (Answer::new(), Vec::new(), Instant::now());
        while let Some(request) = requests.get(next.get()).filter(|_| sent < ends) {
            next.set(next.get() + 1);
            stream.write_all(request.as_bytes()).await?;
            loop {
                let read = stream.read(answer.free_space()).await?;
                if answer.is_complete_after(read)? {
                    break;
                }
            }
            let answered = Instant::now();
            latencies.push(millis(answered - std::mem::replace(&mut sent, answered)));
        }
        anyhow::Ok(latencies)
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    tokio::task::LocalSet::new().block_on(&runtime, async {
        let mut connections = JoinSet::new();
        for _ in 0..CONNECTIONS {
            connections.spawn_local(run_connection(requests.clone(), next.clone()));
        }
        let all = tokio::time::timeout(time + ANSWER_DEADLINE, connections.join_all()).await;
        Ok(all
            .context("a request got no answer")?
            .into_iter()
            .collect::<Result<Vec<_>>>()?
            .concat())
    })
}

/// A run at a fixed rate (open loop). Times count from when a request was due, so a stall is charged to every
/// request that it delays.
pub struct Steady {
    started: Instant,
    interval: Duration,
    /// Milliseconds to each acknowledgement.
    pub latencies: Vec<f64>,
}

impl Steady {
    pub fn due(&self, number: usize) -> Instant {
        self.started + self.interval * number as u32
    }

    pub fn p99(&self) -> f64 {
        report::p99(self.latencies.iter().copied())
    }
}

pub fn steady_for(
    address: SocketAddr,
    traffic: &Traffic,
    rate: u32,
    time: Duration,
) -> Result<Steady> {
    steady_during(address, traffic, rate, || {
        thread::sleep(time);
        Ok(())
    })
}

/// Sends `rate` messages a second while `job` runs. It uses threads, since an async timer would
/// add up to a millisecond to each latency.
pub fn steady_during(
    address: SocketAddr,
    traffic: &Traffic,
    rate: u32,
    job: impl FnOnce() -> Result<()>,
) -> Result<Steady> {
    let streams: Vec<_> = (0..CONNECTIONS).map(|_| connect(address)).collect::<Result<_>>()?;
    let (next, is_over) = (AtomicUsize::new(0), AtomicBool::new(false));
    let most = rate as usize * LONGEST_WAIT.as_secs() as usize;
    // Leaves time for the threads to start.
    let started = Instant::now() + Duration::from_millis(50);
    let run = Steady { started, interval: Duration::from_secs(1) / rate, latencies: Vec::new() };
    let run_connection = |mut stream: TcpStream| {
        let (mut answer, mut latencies) = (Answer::new(), Vec::new());
        let take = |number| (number < most && !is_over.load(Relaxed)).then_some(number + 1);
        while let Ok(number) = next.fetch_update(Relaxed, Relaxed, take) {
            let (request, due) = (traffic.request(number), run.due(number));
            sleep_until(due);
            stream.write_all(request.as_bytes())?;
            loop {
                let read = stream.read(answer.free_space())?;
                if answer.is_complete_after(read)? {
                    break;
                }
            }
            latencies.push(millis(due.elapsed()));
        }
        anyhow::Ok(latencies)
    };
    let latencies = thread::scope(|scope| {
        let start_senders = || {
            machine::raise_thread_priority();
            Vec::from_iter(streams.into_iter().map(|stream| scope.spawn(|| run_connection(stream))))
        };
        let senders = scope.spawn(start_senders).join().expect("starting the senders panicked");
        sleep_until(started);
        let outcome = job();
        is_over.store(true, Relaxed);
        let joined = senders.into_iter().map(|sender| sender.join().expect("a sender panicked"));
        outcome.and(joined.collect::<Result<Vec<_>>>())
    })?;
    Ok(Steady { latencies: latencies.concat(), ..run })
}

fn sleep_until(moment: Instant) {
    thread::sleep(moment.saturating_duration_since(Instant::now()));
}

fn connect(address: SocketAddr) -> Result<TcpStream> {
    let stream = TcpStream::connect(address)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(ANSWER_DEADLINE))?;
    Ok(stream)
}

/// Collects one response after another, and accepts only 200.
struct Answer {
    bytes: [u8; 1024],
    filled: usize,
}

impl Answer {
    fn new() -> Self {
        Self { bytes: [0; 1024], filled: 0 }
    }

    fn free_space(&mut self) -> &mut [u8] {
        &mut self.bytes[self.filled..]
    }

    fn is_complete_after(&mut self, read: usize) -> Result<bool> {
        ensure!(read > 0, "the server hung up, or its answer is too long");
        self.filled += read;
        let text = String::from_utf8_lossy(&self.bytes[..self.filled]);
        let Some((head, body)) = text.split_once("\r\n\r\n") else { return Ok(false) };
        ensure!(head.starts_with("HTTP/1.1 200"), "a message was refused: {text:?}");
        let mut headers = head.lines().filter_map(|line| line.split_once(':'));
        let length = headers.find(|(name, _)| name.eq_ignore_ascii_case("content-length"));
        let is_complete = body.len() >= length.context("no Content-Length")?.1.trim().parse()?;
        if is_complete {
            self.filled = 0;
        }
        Ok(is_complete)
    }
}
