//! What a stand-in, the switchboard and the guest's agent say to each other.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::fd::BorrowedFd;
use std::time::{Duration, SystemTime};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::Winsize;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Ending;

pub(super) const CHUNK: usize = 32 * 1024;
/// How many chunks may be under way in each direction. They fit a socket's buffer, so a command whose reader stalls
/// holds up no other.
pub(super) const WINDOW: usize = 3;
/// The guest is not trusted to be modest.
const LONGEST_FRAME: usize = 1024 * 1024;

#[derive(Serialize, Deserialize)]
pub(super) struct Launch {
    pub words: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    pub folder: OsString,
    /// Where the shares `work0`, `work1`… belong.
    pub workspace: Vec<OsString>,
    pub uid: u32,
    pub gid: u32,
    pub umask: u32,
    pub terminal: Option<Size>,
    /// Both streams lead to one file, so their order matters.
    pub merges_output: bool,
    pub now: SystemTime,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Size {
    pub rows: u16,
    pub columns: u16,
}

impl From<Size> for Winsize {
    fn from(size: Size) -> Self {
        Self { ws_row: size.rows, ws_col: size.columns, ws_xpixel: 0, ws_ypixel: 0 }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Stream {
    Out,
    Err,
}

/// Towards a command.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    /// From a stand-in, it carries its mount namespace and each folder of the workspace.
    Start(Box<Launch>),
    /// Empty at the end of the input.
    Input(#[serde(with = "serde_bytes")] Vec<u8>),
    OutputTaken,
    /// Nobody reads this stream any more.
    Close(Stream),
    Signal(i32),
    Resize(Size),
    Kill,
}

/// From a command.
#[derive(Serialize, Deserialize)]
pub(super) enum Event {
    Output(Stream, #[serde(with = "serde_bytes")] Vec<u8>),
    InputTaken,
    Ended {
        ending: Ending,
        leftovers: bool,
    },
    /// The last of its leftovers has ended.
    Gone,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// Answered with `true` once the guest is up, and nothing of a killed command is left in it.
    Settle,
    Command(Order),
}

#[derive(Serialize, Deserialize)]
pub(super) enum ToGuest {
    Command(u64, Order),
    /// End whatever still has the workspace mounted.
    Evict,
}

#[derive(Serialize, Deserialize)]
pub(super) enum FromGuest {
    Ready,
    Command(u64, Event),
}

pub(super) fn write_frame(mut port: impl Write, message: &impl Serialize) -> io::Result<()> {
    let body = postcard::to_stdvec(message).map_err(io::Error::other)?;
    let length = u32::try_from(body.len()).map_err(io::Error::other)?;
    port.write_all(&[&length.to_le_bytes(), &body[..]].concat())
}

pub(super) fn read_frame<T: DeserializeOwned>(mut port: impl Read) -> io::Result<T> {
    let mut length = [0; 4];
    port.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length) as usize;
    if length > LONGEST_FRAME {
        return Err(io::Error::other(format!("a message of {length} bytes is too long")));
    }
    let mut body = vec![0; length];
    port.read_exact(&mut body)?;
    postcard::from_bytes(&body).map_err(io::Error::other)
}

/// Waits for any of the sources, and returns what each has to report.
pub(super) fn wait(
    sources: &[Option<(BorrowedFd<'_>, PollFlags)>],
    limit: Option<Duration>,
) -> io::Result<Vec<PollFlags>> {
    let mut polled: Vec<PollFd<'_>> = sources.iter().flatten().map(|(fd, flags)| PollFd::new(fd, *flags)).collect();
    let limit = limit.and_then(|limit| Timespec::try_from(limit).ok());
    rustix::io::retry_on_intr(|| poll(&mut polled, limit.as_ref()))?;
    let mut results = polled.iter().map(PollFd::revents);
    Ok(sources.iter().map(|source| source.and_then(|_| results.next()).unwrap_or(PollFlags::empty())).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_that_is_oversized_cut_short_or_nonsense_is_an_error() {
        for frame in [&[0xff, 0xff, 0xff, 0xff][..], &[9, 0, 0, 0, 1], &[1, 0, 0, 0, 77]] {
            assert!(read_frame::<FromGuest>(frame).is_err(), "{frame:?}");
        }
        let mut frame = Vec::new();
        write_frame(&mut frame, &FromGuest::Command(7, Event::Gone)).unwrap();
        assert!(matches!(read_frame(&frame[..]), Ok(FromGuest::Command(7, Event::Gone))));
    }
}
