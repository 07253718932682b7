//! The two cores, the disk and the binary under test.

use std::ffi::OsStr;
use std::fs;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::process::proc_field;

/// Under `target/`: the system's temporary folder may be in memory, where a sync is free.
pub const WORK_DIR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/bench");

pub struct Machine {
    pub binary: PathBuf,
    rival: Option<PathBuf>,
    server_core: String,
}

impl Machine {
    /// Pins this process to the last core that it may use, and keeps the first for servers.
    pub fn claim(binary: PathBuf, rival: Option<PathBuf>) -> Result<Self> {
        ensure!(binary.is_file(), "{} is not a file", binary.display());
        let allowed = proc_field("self/status", "Cpus_allowed_list")?;
        let cores: Vec<&str> = allowed.split([',', '-']).collect();
        let [server, .., load] = cores[..] else { anyhow::bail!("the benchmarks need two cores") };
        output_of("taskset", &["-a", "-p", "-c", load, &std::process::id().to_string()])?;
        fs::create_dir_all(WORK_DIR)?;
        Ok(Self { binary, rival, server_core: server.into() })
    }

    pub fn with_rival(&self) -> Option<Self> {
        Some(Self {
            binary: self.rival.clone()?,
            rival: None,
            server_core: self.server_core.clone(),
        })
    }

    pub fn on_server_core(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("taskset");
        command.args(["-c", &self.server_core]).arg(program);
        command
    }

    pub fn describe(&self) -> Result<String> {
        let processor =
            proc_field("cpuinfo", "model name").unwrap_or(std::env::consts::ARCH.into());
        let kibibytes: f64 = proc_field("meminfo", "MemTotal")?.trim_end_matches(" kB").parse()?;
        let redis = output_of("redis-server", &["--version"])?;
        Ok(format!(
            "{processor}, {} cores, {:.0} GiB; {}; {}, where a small write and its sync take {:.2} ms.\n\
             {} ({:.1} MB), Node {}, Redis {}. Each server has one core and the load generator another.",
            output_of("nproc", &["--all"])?,
            kibibytes / f64::from(1 << 20),
            output_of("uname", &["-sr"])?,
            output_of("findmnt", &["-nfo", "FSTYPE", "-T", WORK_DIR])?,
            sync_millis()?,
            output_of(&self.binary, &["--version"])?,
            megabytes(&self.binary),
            output_of("node", &["--version"])?,
            redis.split(' ').find_map(|word| word.strip_prefix("v=")).unwrap_or(&redis),
        ))
    }
}

/// Gives the calling thread, and those that it starts, real-time priority. The sandbox shares their
/// core, and its work would otherwise be counted as the server's latency.
pub fn raise_thread_priority() {
    let thread = rustix::thread::gettid().as_raw_nonzero().to_string();
    if let Err(error) = output_of("chrt", &["--fifo", "--pid", "1", &thread]) {
        eprintln!("latencies will include the sandbox's own work: {error}");
    }
}

/// The median time of a small write and its sync.
/// Durable throughput and every latency depend on this more than on the processor.
fn sync_millis() -> Result<f64> {
    use std::io::Write;
    let mut file = tempfile::tempfile_in(WORK_DIR)?;
    let mut append = || Ok(file.write_all(&[1; 4096]).and_then(|()| file.sync_data())?);
    let times: Result<Vec<f64>> = (0..51).map(|_| crate::report::time(&mut append)).collect();
    Ok(crate::report::median(times?))
}

pub fn output_of(program: impl AsRef<OsStr>, args: &[&str]) -> Result<String> {
    let name = program.as_ref().display().to_string();
    let output = Command::new(program).args(args).output().context(name.clone())?;
    ensure!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

pub fn scratch() -> Result<TempDir> {
    Ok(tempfile::Builder::new().prefix("run-").tempdir_in(WORK_DIR)?)
}

pub fn free_addresses<const N: usize>() -> Result<[SocketAddr; N]> {
    let mut addresses = [(Ipv4Addr::LOCALHOST, 0).into(); N];
    // Held until the end, so that no port is given twice.
    let mut held = Vec::new();
    for address in &mut addresses {
        let listener = TcpListener::bind(*address)?;
        *address = listener.local_addr()?;
        held.push(listener);
    }
    Ok(addresses)
}

/// Zero for a file that does not exist.
pub fn megabytes(file: &Path) -> f64 {
    file.metadata().map_or(0.0, |about| about.len() as f64 / 1e6)
}
