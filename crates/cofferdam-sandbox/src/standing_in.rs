//! What a provider's stand-in needs: it takes a command's place in its view, while the command runs elsewhere.

use std::ffi::OsString;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use nix::sys::signal::{SigSet, Signal};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, FdFlags, fcntl_setfd, retry_on_intr};
use rustix::stdio::{stderr, stdin, stdout};

use crate::Result;
use crate::error::Step;

pub(crate) const RELAYED: [Signal; 8] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGALRM,
    Signal::SIGWINCH,
];

/// This program, where every view has it.
pub fn own_program() -> String {
    format!("{}/{}", crate::SHELF, crate::SHELVED_PROGRAM)
}

/// Lets the next command inherit `fd`, and returns its number.
pub fn passed_on(fd: impl AsFd) -> Result<OsString> {
    fcntl_setfd(&fd, FdFlags::empty()).step("pass a descriptor on")?;
    Ok(fd.as_fd().as_raw_fd().to_string().into())
}

/// The other side of [`passed_on`].
pub fn received(number: &OsString) -> io::Result<OwnedFd> {
    crate::sys::adopt_inherited(number.to_str().and_then(|number| number.parse().ok()).ok_or(Errno::BADF)?)
}

/// To be called before any thread is started.
pub fn block_signals() -> io::Result<()> {
    // With SIGTTIN blocked, a background job finds no input. It would be stopped for input that nobody asked for.
    Ok(SigSet::from_iter(RELAYED.into_iter().chain([Signal::SIGTTIN])).thread_block()?)
}

/// Waits for a signal that is meant for the command.
pub fn next_signal() -> Option<Signal> {
    SigSet::from_iter(RELAYED).wait().ok()
}

/// Whether both output streams lead to one place, where their order must be kept.
pub fn merges_output() -> bool {
    let identity = |stream: BorrowedFd<'_>| rustix::fs::fstat(stream).map(|stat| (stat.st_dev, stat.st_ino)).ok();
    identity(stdout()) == identity(stderr())
}

/// Returns 0 once there is no more to be had.
pub fn read_input(chunk: &mut [u8]) -> usize {
    patiently(stdin(), PollFlags::IN, || rustix::io::read(stdin(), &mut *chunk)).unwrap_or(0)
}

pub fn write_all(stream: BorrowedFd<'_>, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        bytes = &bytes[patiently(stream, PollFlags::OUT, || rustix::io::write(stream, bytes))?..];
    }
    Ok(())
}

/// The caller may have made its streams non-blocking.
fn patiently(
    stream: BorrowedFd<'_>,
    readiness: PollFlags,
    mut transfer: impl FnMut() -> rustix::io::Result<usize>,
) -> io::Result<usize> {
    loop {
        match transfer() {
            Err(Errno::AGAIN | Errno::INTR) => {
                retry_on_intr(|| poll(&mut [PollFd::new(&stream, readiness)], None))?;
            }
            done => return Ok(done?),
        }
    }
}
