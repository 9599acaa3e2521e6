//! Docker's daemon, which starts when something first connects to its socket.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use rustix::event::PollFlags;

use crate::microvm::wire;

const SOCKET: &str = "/run/docker.sock";
const STORE: &str = "/run/cofferdam/store";
/// It takes the listening socket as standard input.
const START: &str = "/usr/libexec/cofferdam/start-docker";

pub(super) struct Docker {
    has_started: Arc<AtomicBool>,
}

impl Docker {
    pub fn offer() -> io::Result<Self> {
        let listener = UnixListener::bind(SOCKET)?;
        fs::set_permissions(SOCKET, Permissions::from_mode(0o666))?;
        let docker = Self { has_started: Arc::default() };
        let has_started = docker.has_started.clone();
        thread::spawn(move || while run_on_demand(&listener, &has_started).is_ok() {});
        Ok(docker)
    }

    /// Stopping a sandbox cuts the machine's power, and must not cost an image that a finished command has built.
    pub fn flush(&self) {
        if self.has_started.load(Ordering::Relaxed) {
            let _ = File::open(STORE).map(rustix::fs::syncfs);
        }
    }
}

fn run_on_demand(listener: &UnixListener, has_started: &AtomicBool) -> io::Result<()> {
    wire::wait(&[Some((listener.as_fd(), PollFlags::IN))], None)?;
    has_started.store(true, Ordering::Relaxed);
    Command::new(START).stdin(listener.as_fd().try_clone_to_owned()?).status()?;
    // It has failed or been killed. Whoever waits for it must not wait for ever.
    listener.set_nonblocking(true)?;
    while listener.accept().is_ok() {}
    Ok(())
}
