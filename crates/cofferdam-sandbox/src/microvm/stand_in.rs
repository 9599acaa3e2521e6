//! Takes a command's place in its view while the command runs in the guest.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::SystemTime;

use nix::sys::signal::Signal;
use rustix::fs::Mode;
use rustix::stdio::{stderr, stdin, stdout};
use rustix::termios::{self, OptionalActions, Termios};

use super::wire::{CHUNK, Event, Launch, Order, Request, Size, Stream, WINDOW};
use super::{VM_COMMAND, bad_arguments, number};
use crate::error::Step;
use crate::standing_in::{block_signals, merges_output, next_signal, own_program, read_input, received, write_all};
use crate::{Channel, Ending, Result};

/// The command's variables come under this prefix, so that one such as `LD_PRELOAD` has no effect outside the guest.
pub(super) const VARIABLE_PREFIX: &str = "GUEST_";

/// `words` are the line to the switchboard, the channel for the ending, the workspace's folders with their number
/// first, and the command. If the machine dies, no ending is sent.
pub(super) fn main(words: &[OsString]) -> io::Result<()> {
    let [line, report, count, rest @ ..] = words else { return Err(bad_arguments()) };
    let (line, report) = (Arc::new(Channel::from(received(line)?)), Channel::from(received(report)?));
    let (workspace, words) = rest.split_at_checked(number(count)?).ok_or_else(bad_arguments)?;
    block_signals()?;

    let launch = describe(workspace, words)?;
    let has_terminal = launch.terminal.is_some();
    let lent = [OsStr::new("/proc/self/ns/mnt")].into_iter().chain(workspace.iter().map(OsString::as_os_str));
    let lent = lent.map(File::open).collect::<io::Result<Vec<_>>>()?;
    let descriptors: Vec<BorrowedFd<'_>> = lent.iter().map(AsFd::as_fd).collect();
    line.send_with(&Request::Command(Order::Start(Box::new(launch))), &descriptors)?;
    drop(lent);

    let Some((ending, leftovers)) = relay(&line, has_terminal)? else { return Ok(()) };
    if leftovers {
        let mut holder = Command::new(own_program());
        holder.args([VM_COMMAND, "hold"]).current_dir("/").stdin(line.as_fd().try_clone_to_owned()?);
        holder.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    }
    report.send(&ending)
}

/// Stays for as long as the command's leftovers do, so that the keeper treats them as it would on the host.
pub(super) fn hold() -> Result<()> {
    crate::close_inherited()?;
    rustix::process::setsid().step("leave the command's session")?;
    let line: OwnedFd = stdin().try_clone_to_owned().step("reach its microVM")?;
    let line = Channel::from(line);
    while let Ok(Some(_)) = line.receive::<Event>() {}
    Ok(())
}

fn describe(workspace: &[OsString], words: &[OsString]) -> io::Result<Launch> {
    let unprefixed = |(name, value): (OsString, OsString)| {
        Some((OsStr::from_bytes(name.as_bytes().strip_prefix(VARIABLE_PREFIX.as_bytes())?).to_owned(), value))
    };
    Ok(Launch {
        words: words.to_vec(),
        environment: std::env::vars_os().filter_map(unprefixed).collect(),
        folder: std::env::current_dir()?.into(),
        workspace: workspace.to_vec(),
        uid: rustix::process::geteuid().as_raw(),
        gid: rustix::process::getegid().as_raw(),
        umask: rustix::process::umask(Mode::empty()).bits(),
        terminal: terminal_size().filter(|_| termios::isatty(stdin())),
        merges_output: merges_output(),
        now: SystemTime::now(),
    })
}

fn terminal_size() -> Option<Size> {
    termios::tcgetwinsize(stdout()).ok().map(|size| Size { rows: size.ws_row, columns: size.ws_col })
}

/// Returns the ending, and whether anything outlives the command.
fn relay(line: &Arc<Channel>, has_terminal: bool) -> io::Result<Option<(Ending, bool)>> {
    let (room, has_room) = mpsc::channel();
    let (for_signals, for_input) = (line.clone(), line.clone());
    thread::spawn(move || relay_signals(&for_signals));
    thread::spawn(move || relay_input(&for_input, &has_room));
    let mut raw_mode = None;
    while let Some(event) = line.receive()? {
        match event {
            Event::Output(stream, bytes) => {
                if write_all(if matches!(stream, Stream::Out) { stdout() } else { stderr() }, &bytes).is_err() {
                    order(line, Order::Close(stream));
                }
                order(line, Order::OutputTaken);
            }
            Event::InputTaken => {
                // Until the command has its turn, Ctrl-C must still be a signal.
                if has_terminal && raw_mode.is_none() {
                    raw_mode = Some(RawMode::enter()?);
                }
                let _ = room.send(());
            }
            Event::Ended { ending, leftovers } => return Ok(Some((ending, leftovers))),
            Event::Gone => {}
        }
    }
    Ok(None)
}

fn relay_signals(line: &Channel) {
    while let Some(signal) = next_signal() {
        match signal {
            Signal::SIGWINCH => terminal_size().into_iter().for_each(|size| order(line, Order::Resize(size))),
            _ => order(line, Order::Signal(signal as i32)),
        }
    }
}

/// The first word from `has_room` says that the command has started, and each later one that it has taken a chunk.
fn relay_input(line: &Channel, has_room: &Receiver<()>) {
    let mut chunk = vec![0; CHUNK];
    for () in has_room.recv().into_iter().flat_map(|()| [(); WINDOW]).chain(has_room) {
        let length = read_input(&mut chunk);
        order(line, Order::Input(chunk[..length].to_vec()));
        if length == 0 {
            return;
        }
    }
}

fn order(line: &Channel, order: Order) {
    // A switchboard that is gone is noticed by the reader.
    let _ = line.send(&Request::Command(order));
}

/// The guest's terminal does the echoing and editing meanwhile.
struct RawMode(Termios);

impl RawMode {
    fn enter() -> io::Result<Self> {
        let before = termios::tcgetattr(stdin())?;
        let mut raw = before.clone();
        raw.make_raw();
        termios::tcsetattr(stdin(), OptionalActions::Now, &raw)?;
        Ok(Self(before))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = termios::tcsetattr(stdin(), OptionalActions::Now, &self.0);
    }
}
