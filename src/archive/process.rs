//! Starting and stopping a helper, and passing it requests.

use std::io::{self, BufReader, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use super::error::Error;
use super::protocol::{self, Reply, Request};

const PROGRAM: &str = "wecom-edge-archive";

/// Where the helper comes from.
#[derive(Clone, Default)]
pub enum Launcher {
    #[default]
    BesideThisExecutable,
    Program(PathBuf),
    /// A function that serves the helper's end of the socket from a thread. The sandbox uses this.
    InProcess(Arc<dyn Fn(UnixStream) + Send + Sync>),
}

/// Dropping it stops the helper.
pub struct Process {
    socket: BufReader<UnixStream>,
    child: Option<Child>,
}

impl Process {
    /// A helper that does not answer a call within `timeout` counts as hung.
    pub fn launch(launcher: &Launcher, timeout: Duration) -> Result<Self, Error> {
        let not_started = |cause| Error::NotStarted { program: PROGRAM.into(), cause };
        let (ours, theirs) = socket_pair(timeout).map_err(not_started)?;
        let child = match launcher {
            Launcher::BesideThisExecutable => {
                let executable = std::env::current_exe().map_err(not_started)?;
                Some(spawn(executable.with_file_name(PROGRAM), theirs)?)
            }
            Launcher::Program(program) => Some(spawn(program.clone(), theirs)?),
            Launcher::InProcess(serve) => {
                serve(theirs);
                None
            }
        };
        Ok(Self { socket: BufReader::new(ours), child })
    }

    /// Sends a request and waits for its reply. A reply that reports a failure becomes an error.
    pub fn call(&mut self, request: &Request) -> Result<Reply, Error> {
        let reply = protocol::send(self.socket.get_ref(), request)
            .and_then(|()| protocol::receive(&mut self.socket));
        match reply {
            Ok(Reply::Code(code)) => Err(Error::Code(code)),
            Ok(Reply::TooLarge) => Err(Error::TooLarge),
            Ok(Reply::Unloadable(reason)) => Err(Error::Unloadable(reason)),
            Ok(Reply::Unexpected) => Err(Error::Mismatched),
            Ok(reply) => Ok(reply),
            Err(error) => {
                let how_it_ended = self.stop();
                Err(match error.kind() {
                    ErrorKind::WouldBlock | ErrorKind::TimedOut => Error::Hung,
                    ErrorKind::InvalidData => Error::Mismatched,
                    _ => Error::Ended(how_it_ended),
                })
            }
        }
    }

    /// Returns how the helper ended. It keeps no state, so it is simply killed.
    fn stop(&mut self) -> String {
        let status = self.child.take().and_then(|mut child| {
            child.kill().ok();
            child.wait().ok()
        });
        status.map_or("it closed the connection".into(), |status| status.to_string())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}

fn socket_pair(timeout: Duration) -> io::Result<(UnixStream, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_read_timeout(Some(timeout))?;
    ours.set_write_timeout(Some(timeout))?;
    Ok((ours, theirs))
}

/// The library's output is discarded, because it may contain tokens or message text.
fn spawn(program: PathBuf, socket: UnixStream) -> Result<Child, Error> {
    Command::new(&program)
        .stdin(OwnedFd::from(socket))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .map_err(|cause| Error::NotStarted { program, cause })
}
