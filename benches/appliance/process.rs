//! A child process, what `/proc` says of it, and bounded waiting.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

use crate::machine::output_of;

/// The longest wait for anything. It allows for a first import, which is the slowest job.
pub const LONGEST_WAIT: Duration = Duration::from_secs(900);
/// How often to check for something whose time is being measured.
pub const FAST_POLL: Duration = Duration::from_millis(5);
/// Linux's `USER_HZ`.
const TICKS_A_SECOND: f64 = 100.0;

/// A child process, which is killed when this is dropped.
pub struct Process {
    pub id: u32,
    child: Mutex<Child>,
    log: File,
}

impl Process {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        let log = tempfile::tempfile()?;
        let child = command.stdout(log.try_clone()?).stderr(log.try_clone()?).spawn()?;
        Ok(Self { id: child.id(), child: Mutex::new(child), log })
    }

    /// Waits until `holds`, and fails as soon as the process ends.
    pub fn wait_until(
        &self,
        what: &str,
        every: Duration,
        mut holds: impl FnMut() -> Result<bool>,
    ) -> Result<()> {
        poll(what, every, || match self.ended()? {
            Some(status) => Err(self.failure(status)),
            None => holds(),
        })
    }

    pub fn finish(&self) -> Result<()> {
        poll("a process to end", Duration::from_micros(500), || match self.ended()? {
            Some(status) if !status.success() => Err(self.failure(status)),
            status => Ok(status.is_some()),
        })
    }

    pub fn terminate(&self) -> Result<()> {
        if self.ended()?.is_none() {
            self.signal("TERM")?;
        }
        self.finish()
    }

    pub fn signal(&self, name: &str) -> Result<()> {
        output_of("sh", &["-c", &format!("kill -{name} {}", self.id)]).map(drop)
    }

    /// `VmRSS`, or `VmHWM` for the peak.
    pub fn megabytes(&self, field: &str) -> Result<f64> {
        let size = proc_field(&format!("{}/status", self.id), field)?;
        Ok(size.trim_end_matches(" kB").parse::<f64>()? * 1024.0 / 1e6)
    }

    fn ended(&self) -> Result<Option<ExitStatus>> {
        Ok(self.child.lock().try_wait()?)
    }

    fn failure(&self, status: ExitStatus) -> anyhow::Error {
        let (mut log, mut text) = (&self.log, String::new());
        log.rewind().and_then(|()| log.read_to_string(&mut text)).ok();
        let first_error = text.lines().find(|line| line.to_lowercase().starts_with("error"));
        anyhow::anyhow!("{} ({status})", first_error.or(text.lines().last()).unwrap_or("no output"))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let child = self.child.get_mut();
        child.kill().and_then(|()| child.wait()).ok();
    }
}

fn poll(what: &str, every: Duration, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !holds()? {
        ensure!(started.elapsed() < LONGEST_WAIT, "waited {LONGEST_WAIT:?} for {what}");
        std::thread::sleep(every);
    }
    Ok(())
}

/// User and system time, over all threads.
pub fn cpu_seconds(id: u32) -> Result<f64> {
    let stat = fs::read_to_string(format!("/proc/{id}/stat"))?;
    let (_, after_name) = stat.rsplit_once(") ").context("a stat line without a name")?;
    let times = after_name.split(' ').skip(11).take(2);
    Ok(times.map(str::parse::<f64>).sum::<Result<f64, _>>()? / TICKS_A_SECOND)
}

/// The value on a `name: value` line of a file under `/proc`.
pub fn proc_field(file: &str, name: &str) -> Result<String> {
    let text = fs::read_to_string(format!("/proc/{file}"))?;
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    let field = fields.find(|(key, _)| key.trim() == name);
    Ok(field.with_context(|| format!("no {name} in /proc/{file}"))?.1.trim().into())
}
