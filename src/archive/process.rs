//! Starting and stopping a helper, and passing it requests.

use std::io::{self, BufReader, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use super::Error;
use super::protocol::{self, Reply, Request};

const PROGRAM: &str = "wecom-edge-archive";

/// Where the helper comes from.
#[derive(Clone, Default)]
pub enum Launcher {
    #[default]
    BesideThisExecutable,
    Program(PathBuf),
    /// Gets the helper's end of the socket, and serves it from a thread. The sandbox does this.
    InProcess(Arc<dyn Fn(UnixStream) + Send + Sync>),
}

/// Dropping it stops the helper.
pub struct Process {
    socket: BufReader<UnixStream>,
    child: Option<Child>,
}

impl Process {
    /// A helper that is silent for `patience` during a call counts as hung.
    pub fn launch(launcher: &Launcher, patience: Duration) -> Result<Self, Error> {
        let not_started = |cause| Error::NotStarted { program: PROGRAM.into(), cause };
        let (ours, theirs) = socket_pair(patience).map_err(not_started)?;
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

    /// The replies that stand for failures come back as errors.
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
                let ending = self.stop();
                Err(match error.kind() {
                    ErrorKind::WouldBlock | ErrorKind::TimedOut => Error::Hung,
                    ErrorKind::InvalidData => Error::Mismatched,
                    _ => Error::Ended(ending),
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

fn socket_pair(patience: Duration) -> io::Result<(UnixStream, UnixStream)> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_read_timeout(Some(patience))?;
    ours.set_write_timeout(Some(patience))?;
    Ok((ours, theirs))
}

/// What the library prints is discarded, since it may hold tokens or people's words.
fn spawn(program: PathBuf, socket: UnixStream) -> Result<Child, Error> {
    Command::new(&program)
        .stdin(OwnedFd::from(socket))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .map_err(|cause| Error::NotStarted { program, cause })
}
