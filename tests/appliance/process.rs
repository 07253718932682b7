//! Running the real binary.

use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use serde_json::Value;

use crate::site::{Site, wait_until};

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn command(config: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wecom-edge"));
    command.args(args).arg("--config").arg(config);
    command
}

/// `inner`, started by a program that ends by becoming it.
pub fn wrapped(wrapper: &[&str], inner: &Command) -> Command {
    let mut command = Command::new(wrapper[0]);
    command.args(&wrapper[1..]).arg(inner.get_program()).args(inner.get_args());
    command
}

pub fn run(config: &Path, args: &[&str]) -> Ran {
    run_to_end(&mut command(config, args))
}

pub fn run_to_end(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        status: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

/// `serve`, killed when dropped.
pub struct Server {
    child: Child,
    config: PathBuf,
    log: PathBuf,
    pub public: String,
    pub admin: String,
}

impl Server {
    pub fn spawn(site: &Site, mut serve: Command) -> Self {
        let [log, config] =
            ["serve.log", "wecom-edge.toml"].map(|name| site.folder.path().join(name));
        let serve =
            serve.env("WECOM_EDGE_LOG", "trace").stderr(std::fs::File::create(&log).unwrap());
        let (public, admin) = Default::default();
        Self { child: serve.spawn().unwrap(), config, log, public, admin }
    }

    /// Waits until it listens or exits.
    pub fn listens(&mut self, site: &Site) -> bool {
        let mut line = None;
        wait_until("it listens", || {
            let is_it = |line: &&str| line.contains(" admin=") && line.ends_with('\n');
            line = self.log().split_inclusive('\n').find(is_it).map(String::from);
            line.is_some() || self.has_exited()
        });
        let Some(line) = line else { return false };
        let field = |name| line.split_whitespace().find_map(|word| word.strip_prefix(name));
        [self.public, self.admin] = ["public=", "admin="].map(|name| field(name).unwrap().into());
        site.sandbox.connect(&format!("http://{}", self.public));
        true
    }

    pub fn start(site: &Site, serve: Command) -> Self {
        let mut server = Self::spawn(site, serve);
        assert!(server.listens(site), "it exited: {}", server.log());
        server
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn ready(site: &Site) -> Self {
        let server = Self::start(site, command(&site.config_file(), &["serve"]));
        wait_until("it is ready", || server.status()["ready"] == true);
        server
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&run(&self.config, &["status", "--json"]).stdout).unwrap()
    }

    pub fn settle(&self) {
        wait_until("nothing is pending", || {
            self.status()["pending"].as_object().unwrap().values().all(|count| count == 0)
        });
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh")
                .arg("-c")
                .arg(format!("kill -{name} {}", self.id()))
                .status()
                .unwrap()
                .success()
        );
    }

    pub fn wait(&mut self) -> i32 {
        self.child.wait().unwrap().code().unwrap()
    }

    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}
