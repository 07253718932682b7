//! Starts the servers that the appliance is compared with. Each takes its settings from the
//! environment and gives its totals at `GET /counts`.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;
use ureq::Agent;
use wecom_edge::sandbox::Population;

use crate::company::Company;
use crate::machine::{self, Machine};
use crate::process::{FAST_POLL, Process};
use crate::rounds::{Counts, Server};
use crate::traffic::{RULES, keyword};

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/appliance/node");

pub struct Peer {
    address: SocketAddr,
    server: Process,
    redis: Option<Process>,
    _folder: TempDir,
}

impl Peer {
    pub fn node_storing_nothing(machine: &Machine, company: &Company) -> Result<Self> {
        Self::start(&mut node(machine, "stateless.js"), company, machine::scratch()?)
    }

    pub fn node_with_redis(machine: &Machine, company: &Company) -> Result<Self> {
        let (folder, [address]) = (machine::scratch()?, machine::free_addresses()?);
        let port = address.port().to_string();
        let redis = Process::spawn(
            (machine.on_server_core("redis-server").current_dir(&folder))
                .args(["--bind", "127.0.0.1", "--port", &port])
                .args(["--appendonly", "yes", "--appendfsync", "always"])
                // Neither a snapshot nor a rewrite may take the core during someone's round.
                .args(["--save", "", "--auto-aof-rewrite-percentage", "0"]),
        )?;
        redis.wait_until("Redis", FAST_POLL, || Ok(TcpStream::connect(address).is_ok()))?;
        fill_redis(&port, &company.population, folder.path())?;
        let mut command = node(machine, "with-redis.js");
        let peer = Self::start(command.env("REDIS_PORT", port), company, folder)?;
        Ok(Self { redis: Some(redis), ..peer })
    }

    pub fn bare_server(machine: &Machine, company: &Company) -> Result<Self> {
        let mut command = machine.on_server_core(std::env::current_exe()?);
        Self::start(command.arg("--serve-bare"), company, machine::scratch()?)
    }

    fn start(command: &mut Command, company: &Company, folder: TempDir) -> Result<Self> {
        let (credentials, [address]) = (company.sandbox.credentials(), machine::free_addresses()?);
        let server = Process::spawn(command.current_dir(&folder).envs([
            ("PORT", &address.port().to_string()),
            ("CORP_ID", &credentials.corp_id),
            ("TOKEN", &credentials.app.token),
            ("AES_KEY", &credentials.app.encoding_aes_key),
            ("BRIDGE_TOKEN", &credentials.bridge_token),
            ("KEYWORDS", &Vec::from_iter((0..RULES).map(keyword)).join("|")),
        ]))?;
        server.wait_until("a peer", FAST_POLL, || Ok(TcpStream::connect(address).is_ok()))?;
        Ok(Self { address, server, redis: None, _folder: folder })
    }
}

fn node(machine: &Machine, script: &str) -> Command {
    let mut command = machine.on_server_core("node");
    command.arg(Path::new(SCRIPTS).join(script));
    command
}

/// Group owners and relations, which is all that the join needs.
fn fill_redis(port: &str, population: &Population, folder: &Path) -> Result<()> {
    let path = folder.join("commands");
    let mut commands = BufWriter::new(File::create(&path)?);
    let staff_of = |n| Population::staff_id(n % population.staff);
    for n in 0..population.groups {
        write!(commands, "HSET owners {} {}\r\n", Population::chat_id(n), staff_of(n))?;
    }
    for n in 0..population.relations {
        let level = if n % 10 == 0 { "vip" } else { "friend" };
        let (id, staff) = (Population::customer_id(n), staff_of(n));
        write!(commands, "HSET customer:{id} name 客户{n} {staff} {level}\r\n")?;
    }
    commands.flush()?;
    let mut pipe = Command::new("redis-cli");
    pipe.args(["-h", "127.0.0.1", "-p", port, "--pipe"]).stdin(File::open(&path)?);
    Process::spawn(&mut pipe)?.finish().context("filling Redis")?;
    Ok(std::fs::remove_file(path)?)
}

pub fn agent() -> Agent {
    let config = Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
    config.timeout_global(Some(Duration::from_secs(60))).build().into()
}

impl Server for Peer {
    fn address(&self) -> SocketAddr {
        self.address
    }

    fn processes(&self) -> Vec<&Process> {
        self.redis.iter().chain([&self.server]).collect()
    }

    fn final_counts(&self) -> Result<Counts> {
        let mut response = agent().get(format!("http://{}/counts", self.address)).call()?;
        Ok(serde_json::from_str(&response.body_mut().read_to_string()?)?)
    }
}
