//! The appliance in its own process, reached only as a user reaches it.

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;
use ureq::Agent;

use crate::company::Company;
use crate::machine::{self, Machine};
use crate::peer::agent;
use crate::process::{FAST_POLL, Process};
use crate::receiver::Receiver;
use crate::report;
use crate::rounds::{Counts, Server};
use crate::traffic::{self, RULES};

/// How often to ask for the status while latency is measured, since each request takes time from
/// the server's core.
pub const SLOW_POLL: Duration = Duration::from_millis(500);
/// A rate limit so high that it is never reached.
pub const UNPACED: u32 = 100_000_000;
const CONFIG: &str = "wecom-edge.toml";
pub const DATABASE: &str = "wecom-edge.db";

/// How a section wants the appliance configured.
#[derive(Clone)]
pub struct Settings {
    pub rules: usize,
    pub lifts_wecom_pace: bool,
    pub sends_to_sandbox_bridge: bool,
    /// More TOML tables.
    pub extra: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            rules: RULES,
            lifts_wecom_pace: true,
            sends_to_sandbox_bridge: false,
            extra: String::new(),
        }
    }
}

pub struct Appliance<'a> {
    pub process: Process,
    pub company: &'a Company,
    pub receiver: Receiver,
    machine: &'a Machine,
    public: SocketAddr,
    admin: SocketAddr,
    agent: Agent,
    /// Last, so that it is removed after the process has ended.
    folder: TempDir,
}

impl<'a> Appliance<'a> {
    /// Starts on the database in `folder`, if there is one, and returns once the admin API answers.
    pub fn launch(
        machine: &'a Machine,
        company: &'a Company,
        folder: TempDir,
        settings: &Settings,
    ) -> Result<Self> {
        let ([public, admin], receiver) = (machine::free_addresses()?, Receiver::start()?);
        let send_url = if settings.sends_to_sandbox_bridge {
            company.sandbox.bridge_send_url()
        } else {
            format!("http://{}/", receiver.address)
        };
        let mut overrides = format!(
            "server.listen = '{public}'
             admin.listen = '{admin}'
             bridge.main = {{ send_url = '{send_url}', send_per_minute = {UNPACED}, chat_per_minute = {UNPACED} }}\n"
        );
        if settings.lifts_wecom_pace {
            for pace in ["calls_per_minute", "app.member_per_minute", "app.member_per_hour"] {
                overrides += &format!("wecom.{pace} = {UNPACED}\n");
            }
        }
        overrides += &traffic::rules(settings.rules, public.port());
        overrides += &settings.extra;
        fs::write(
            folder.path().join(CONFIG),
            company.sandbox.config_with(folder.path(), &overrides)?,
        )?;
        let process = spawn(machine, folder.path(), &["serve"])?;
        let this =
            Self { process, company, receiver, machine, public, admin, agent: agent(), folder };
        this.process.wait_until("the admin API", FAST_POLL, || Ok(this.status().is_ok()))?;
        Ok(this)
    }

    /// Stops the process and returns its data folder, for another start.
    pub fn stop(self) -> Result<TempDir> {
        self.process.terminate().map(|()| self.folder)
    }

    pub fn restart(self, settings: &Settings) -> Result<Self> {
        Self::launch(self.machine, self.company, self.stop()?, settings)
    }

    /// Stops, and gives the milliseconds that `restore` then takes.
    pub fn time_restore(self, backup: &str) -> Result<f64> {
        let (machine, folder) = (self.machine, self.stop()?);
        report::time(|| spawn(machine, folder.path(), &["restore", "--from", backup])?.finish())
    }

    /// Adds TOML tables to the config of the running appliance.
    pub fn reload_with(&self, extra: &str) -> Result<()> {
        fs::write(self.file(CONFIG), fs::read_to_string(self.file(CONFIG))? + extra)?;
        self.process.signal("HUP")
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs a command to its end, in the data folder and on the appliance's core.
    pub fn command(&self, args: &[&str]) -> Result<()> {
        spawn(self.machine, self.folder.path(), args)?.finish()
    }

    /// The status and the body of an admin call.
    pub fn call(&self, method: &str, path: &str, body: &str) -> Result<(u16, String)> {
        let token = &self.company.sandbox.credentials().admin_token;
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("http://{}{path}", self.admin))
            .header("authorization", format!("Bearer {token}"))
            .header("content-type", "application/json");
        let mut response = match body {
            "" => self.agent.run(request.body(())?)?,
            _ => self.agent.run(request.body(body)?)?,
        };
        Ok((response.status().as_u16(), response.body_mut().read_to_string()?))
    }

    /// The body of an admin call that must succeed.
    pub fn ask(&self, method: &str, path: &str, body: &str) -> Result<String> {
        let (status, body) = self.call(method, path, body)?;
        ensure!((200..300).contains(&status), "{method} {path} answered {status} {body}");
        Ok(body)
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.ask("GET", path, "")?)?)
    }

    pub fn status(&self) -> Result<Value> {
        self.get("/v1/status")
    }

    pub fn pending(&self, queue: &str) -> Result<u64> {
        self.status()?["pending"][queue].as_u64().context("no such queue in the status")
    }

    pub fn wait_for_empty(&self, queue: &str) -> Result<()> {
        self.process.wait_until(queue, FAST_POLL, || Ok(self.pending(queue)? == 0))
    }

    pub fn wait_until_ready(&self, every: Duration) -> Result<()> {
        self.process.wait_until("readiness", every, || Ok(self.status()?["ready"] == true))
    }

    /// Waits until it is ready, holds the whole company and has nothing left to do.
    pub fn settled(self) -> Result<Self> {
        self.process.wait_until("all work to end", SLOW_POLL / 5, || {
            let status = self.status()?;
            let pending = status["pending"].as_object().context("no pending work in the status")?;
            Ok(status["ready"] == true && pending.values().all(|count| count == 0))
        })?;
        let (counts, wanted) = (&self.status()?["counts"], self.company.population);
        ensure!(
            counts["relations"] == wanted.relations && counts["members"] == wanted.memberships,
            "the shadow holds {counts}, and the sandbox {wanted:?}"
        );
        Ok(self)
    }

    /// How many messages were ever stored. That is the newest one's `seq`, since there are no gaps.
    pub fn stored(&self) -> Result<usize> {
        Ok(self.get("/v1/inbox?limit=1")?["items"][0]["seq"].as_u64().unwrap_or(0) as usize)
    }
}

fn spawn(machine: &Machine, folder: &Path, args: &[&str]) -> Result<Process> {
    let mut command = machine.on_server_core(&machine.binary);
    Process::spawn(command.current_dir(folder).args(["--config", CONFIG]).args(args))
}

impl Server for Appliance<'_> {
    fn address(&self) -> SocketAddr {
        self.public
    }

    fn processes(&self) -> Vec<&Process> {
        vec![&self.process]
    }

    fn wait_until_decided(&self) -> Result<()> {
        self.wait_for_empty("inbox")
    }

    fn final_counts(&self) -> Result<Counts> {
        self.wait_until_decided()?;
        self.wait_for_empty("outbox")?;
        let replies = self.receiver.count() + self.company.sandbox.delivered_count();
        Ok(Counts { stored: Some(self.stored()?), replies: Some(replies) })
    }
}
