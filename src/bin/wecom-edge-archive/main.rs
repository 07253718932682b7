//! The helper that loads the conversation archive's library for `wecom-edge`.
//!
//! The library is closed, needs glibc and can abort its process, so it gets a process of its own.
//! The helper keeps no state: the appliance owns the cursor and the private keys.

#![allow(unsafe_code)]

mod library;
#[path = "../../archive/protocol.rs"]
mod protocol;

use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver};

use library::{Library, Session};
use protocol::{Reply, Request};
use rustix::process::{Resource, Rlimit, setrlimit};

unsafe extern "C" {
    /// Unlike `exit`, it runs none of the library's destructors, which could wait on a hung call.
    safe fn _exit(status: i32) -> !;
}

fn main() -> ExitCode {
    let Ok(socket) = socket_on_stdin() else {
        eprintln!(
            "wecom-edge-archive {}: wecom-edge starts this program by itself when its config has \
             an [archive] section. Keep the two in one folder.",
            env!("CARGO_PKG_VERSION")
        );
        return ExitCode::from(2);
    };
    _exit(i32::from(serve(&socket).is_err()))
}

fn socket_on_stdin() -> io::Result<UnixStream> {
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    socket.local_addr().map(|_| socket)
}

/// Reads on a thread of its own, to notice that the appliance is gone even while the library hangs.
fn read_requests(socket: UnixStream) -> Receiver<Request> {
    let (sender, requests) = mpsc::channel();
    std::thread::spawn(move || {
        let mut socket = BufReader::new(socket);
        while let Ok(request) = protocol::receive(&mut socket) {
            sender.send(request).ok();
        }
        _exit(0)
    });
    requests
}

fn serve(socket: &UnixStream) -> io::Result<()> {
    // A core dump would hold the secret and people's words.
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    let mut requests = read_requests(socket.try_clone()?).into_iter();
    let reply = |reply: Reply| protocol::send(socket, &reply);

    let Some(Request::Load { version: protocol::VERSION, library }) = requests.next() else {
        return reply(Reply::Unexpected);
    };
    let library = match Library::load(&library) {
        Ok(library) => library,
        Err(reason) => return reply(Reply::Unloadable(reason)),
    };
    reply(Reply::Done)?;

    let Some(Request::Init { corp_id, secret, network }) = requests.next() else {
        return reply(Reply::Unexpected);
    };
    let session = match Session::init(library, &corp_id, &secret, &network) {
        Ok(session) => session,
        Err(code) => return reply(Reply::Code(code.into())),
    };
    reply(Reply::Done)?;

    for request in requests {
        let result = match request {
            Request::Pull { after, limit } => session.pull(after, limit),
            Request::Decrypt { key, message } => session.decrypt(&key, &message),
            Request::Fetch { file_id, index } => session.fetch(&file_id, &index),
            Request::Load { .. } | Request::Init { .. } => Ok(Reply::Unexpected),
        };
        reply(result.unwrap_or_else(|code| Reply::Code(code.into())))?;
    }
    Ok(())
}
