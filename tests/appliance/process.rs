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
}

impl Server {
    pub fn start(site: &Site, mut serve: Command) -> Self {
        let log = site.folder.path().join("serve.log");
        let child = serve
            .env("WECOM_EDGE_LOG", "trace")
            .stderr(std::fs::File::create(&log).unwrap())
            .spawn()
            .unwrap();
        let mut server = Self {
            child,
            config: site.folder.path().join("wecom-edge.toml"),
            log,
            public: String::new(),
        };
        wait_until("it listens", || {
            assert!(server.child.try_wait().unwrap().is_none(), "it exited: {}", server.log());
            server.log().contains(" admin=")
        });
        server.public =
            server.log().split_once("public=").unwrap().1.split(' ').next().unwrap().into();
        site.sandbox.connect(&format!("http://{}", server.public));
        server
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
