//! Sets up logging to stderr. Only our own lines are logged, and repeats are limited.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use tracing::callsite::Identifier;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;

/// How many lines one log statement may write in each window.
const MAX_LINES: u64 = 10;
const WINDOW: Duration = Duration::from_secs(60);

pub fn start(level: LevelFilter, json: bool) {
    // Libraries stay quiet at any level: ureq's own logs show URLs, and URLs hold tokens.
    let ours = Targets::new().with_target("wecom_edge", level);
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    let lines = if json {
        lines.json().flatten_event(true).boxed()
    } else {
        lines.with_ansi(std::io::stderr().is_terminal()).boxed()
    };
    let throttle = (level <= LevelFilter::INFO).then(Throttle::default);
    tracing_subscriber::registry().with(lines).with(throttle).with(ours).init();
}

/// A full disk fails every request, and a line for each would fill the log's disk too.
#[derive(Default)]
struct Throttle(Mutex<HashMap<Identifier, Window>>);

struct Window {
    began: Instant,
    lines: u64,
}

impl<S: Subscriber> Layer<S> for Throttle {
    fn event_enabled(&self, event: &Event, _: Context<S>) -> bool {
        // The throttle's own warning is never throttled.
        if event.metadata().target() == module_path!() {
            return true;
        }
        let new_window = || Window { began: Instant::now(), lines: 0 };
        let mut windows = self.0.lock();
        let window = windows.entry(event.metadata().callsite()).or_insert_with(new_window);
        if window.began.elapsed() >= WINDOW {
            *window = new_window();
        }
        window.lines += 1;
        let count = window.lines;
        drop(windows);
        if count == MAX_LINES {
            tracing::warn!("more lines like the next are left out for up to a minute");
        }
        count <= MAX_LINES
    }
}
