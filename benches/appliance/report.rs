//! Statistics and Markdown.

use std::time::{Duration, Instant};

use anyhow::Result;

/// Returns NaN if there are no values, so that no target counts as met.
fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_unstable_by(f64::total_cmp);
    let rank = (values.len() as f64 * share).ceil() as usize;
    values.get(rank.saturating_sub(1)).copied().unwrap_or(f64::NAN)
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}

pub fn p99(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.99)
}

pub fn highest(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 1.0)
}

pub fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

/// How long `work` takes, in milliseconds.
pub fn time(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let started = Instant::now();
    work().map(|()| millis(started.elapsed()))
}

/// Three significant digits, or a whole number with its thousands marked.
pub fn figure(value: f64) -> String {
    match value {
        ..10.0 => format!("{value:.2}"),
        ..100.0 => format!("{value:.1}"),
        _ if value.is_finite() => whole(value.round() as usize),
        _ => "-".into(),
    }
}

pub fn whole(number: usize) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", whole(number / 1000), number % 1000),
    }
}

pub fn could_not_run(error: &anyhow::Error) -> String {
    format!("could not run: {error:#}").replace(['|', '\n'], " ")
}

pub fn heading(title: &str, method: &str) {
    println!("\n## {title}\n\n{method}");
}

/// Prints each row as it comes, so that a later failure loses nothing.
pub struct Table {
    columns: usize,
}

impl Table {
    pub fn new(header: &[&str]) -> Self {
        println!("\n| {} |\n|{}", header.join(" | "), " --- |".repeat(header.len()));
        Self { columns: header.len() }
    }

    pub fn of_targets() -> Self {
        Self::new(&["Measure", "Result", "Target", "Met"])
    }

    pub fn row(&self, label: &str, cells: impl IntoIterator<Item = String>) {
        let mut cells = Vec::from_iter(cells);
        cells.resize(self.columns - 1, String::new());
        println!("| {label} | {} |", cells.join(" | "));
    }

    pub fn judge(&self, label: &str, value: f64, target: Target) {
        self.row(label, target.cells(value));
    }
}

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

impl Target {
    /// The result, the target and the verdict.
    pub fn cells(self, value: f64) -> [String; 3] {
        let (target, is_met) = match self {
            Self::AtLeast(bound) => (format!("at least {bound}"), value >= bound),
            Self::AtMost(bound) => (format!("at most {bound}"), value <= bound),
        };
        [figure(value), target, if is_met { "yes" } else { "**no**" }.into()]
    }
}
