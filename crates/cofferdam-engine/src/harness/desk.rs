//! The one socket that a wrapped harness can reach. It answers a hook's event or takes a `request`, and nothing else.
//!
//! A process of its own serves it, which lives as long as the `run` that started it. Whoever writes to it is trusted
//! no more than the agent: the workspace and sandbox are fixed here, and its sessions are apart from the host's.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;
use std::{env, fs, io, panic};

use cofferdam_harness::{Answer, Event, Harness};
use cofferdam_stage::Folder;
use rustix::process::{Signal, set_parent_process_death_signal};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::memory::Memory;
use super::{Place, Session};
use crate::confinement::INSIDE_VARIABLE;
use crate::error::Doing;
use crate::review::{Asker, WRAPPED_SESSION};
use crate::{EngineError, Result, Workspace};

/// The hidden subcommand that leads to [`serve_desk`]. Its arguments are the harness and the sandbox's name.
pub const DESK_COMMAND: &str = "__desk";
pub(super) const SOCKET: &str = "desk.sock";
/// Where the socket appears inside. On the host, only root could put something there.
pub(super) const SOCKET_INSIDE: &str = "/run/cofferdam-desk/socket";
/// A login shell can lose `cofferdam` from its `PATH`.
pub(super) const PROGRAM_INSIDE: &str = "/run/cofferdam-desk/cofferdam";

const LARGEST_EVENT: u64 = 128 << 20;
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
enum Errand {
    Event(Event),
    Request { id: String, why: String },
}

pub fn is_wrapped() -> bool {
    env::var_os(INSIDE_VARIABLE).is_some()
        && fs::metadata(SOCKET_INSIDE).is_ok_and(|found| found.file_type().is_socket())
}

pub(super) fn answer(event: Event) -> Result<Answer> {
    ask(&Errand::Event(event))
}

/// Returns the escalation's id. No prompt is raised, since a yes that is reported from inside would prove nothing.
pub fn request_from_inside(id: &str, why: &str) -> Result<String> {
    ask(&Errand::Request { id: id.to_owned(), why: why.to_owned() })
}

fn ask<T: DeserializeOwned>(errand: &Errand) -> Result<T> {
    let exchange = || -> io::Result<Result<T, String>> {
        let mut desk = UnixStream::connect(SOCKET_INSIDE)?;
        desk.write_all(&serde_json::to_vec(errand)?)?;
        desk.shutdown(Shutdown::Write)?;
        Ok(serde_json::from_str(&io::read_to_string(desk)?)?)
    };
    exchange().doing("reach cofferdam outside the sandbox")?.map_err(EngineError::Refused)
}

/// Ended on being dropped.
pub(super) struct Desk(Child);

impl Desk {
    /// Binds the socket in `folder`.
    pub fn open(folder: &Path, harness: Harness, root: &Path, sandbox: Option<&str>) -> io::Result<Self> {
        // By descriptor, because a socket's path may be only 108 bytes long.
        let folder = Folder::open(folder)?;
        let listener = UnixListener::bind(format!("/proc/self/fd/{}/{SOCKET}", folder.as_fd().as_raw_fd()))?;
        let mut server = crate::program::command();
        server.args([DESK_COMMAND, harness.name()]).args(sandbox).current_dir(root);
        server.stdin(OwnedFd::from(listener)).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        let _ = self.0.kill().and(self.0.wait());
    }
}

/// Standard input is the listening socket.
pub fn serve_desk(root: &Path, harness: Harness, sandbox: Option<&str>) -> Result<()> {
    cofferdam_sandbox::close_inherited()?;
    // Ctrl-C at the terminal is meant for the harness.
    rustix::process::setsid().and_then(|_| set_parent_process_death_signal(Some(Signal::KILL))).doing("detach")?;
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned().doing("take the socket")?);
    for mut caller in listener.incoming().flatten() {
        let serve = || serve_one(&caller, root, harness, sandbox).map_err(|error| error.to_string());
        let answer = panic::catch_unwind(serve).unwrap_or_else(|_| Err("cofferdam panicked".to_owned()));
        // A caller that has left needs no answer.
        let _ = serde_json::to_vec(&answer).map(|reply| caller.write_all(&reply));
    }
    Ok(())
}

fn serve_one(caller: &UnixStream, root: &Path, harness: Harness, sandbox: Option<&str>) -> Result<Value> {
    let receive = || -> io::Result<Errand> {
        caller.set_read_timeout(Some(PATIENCE)).and(caller.set_write_timeout(Some(PATIENCE)))?;
        Ok(serde_json::from_str(&io::read_to_string(caller.take(LARGEST_EVENT))?)?)
    };
    let errand = receive().doing("read the hook's event")?;
    // Opened anew each time, so that an edit of the policy counts at once.
    let workspace = Workspace::open(root)?;
    let event = match errand {
        Errand::Event(event) => event,
        Errand::Request { id, why } => return Ok(workspace.request(Asker::Wrapped(sandbox), &id, &why)?.id.into()),
    };
    // A task is one session, so that its calls are among its events.
    let task = sandbox.filter(|name| workspace.is_task_sandbox(name));
    let id = task.map_or_else(|| format!("{WRAPPED_SESSION}{}", event.session), str::to_owned);
    let place = Place::Sandbox(sandbox.map(str::to_owned));
    let memory = Memory::load(&workspace.locations.state, harness, &id)?;
    Ok(json!(Session::new(harness, id, place, workspace, memory).answer(&event)?))
}
