//! What the courier and the stand-in say to each other.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, PoisonError};

use cofferdam_core::RepoPath;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::connect::{MESSAGE, frame, read_frame};

const LARGEST_MESSAGE: usize = 1 << 30;

/// Any thread may send; one receives.
pub(super) struct Line {
    socket: UnixStream,
    turn: Mutex<()>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Stream {
    Out,
    Err,
}

/// To the stand-in.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    Pack(Packing),
    /// From here until `Ended`, input and signals are the command's.
    Started,
    Output(Stream, ByteBuf),
    InputTaken,
    Ended,
    Part(ByteBuf),
    /// All parts have been sent.
    Unpack {
        largest: u64,
        is_read_only: bool,
    },
}

/// To the courier.
#[derive(Serialize, Deserialize)]
pub(super) enum News {
    /// The files that git tracks or would add. It comes first.
    Files(Vec<RepoPath>),
    Part(ByteBuf),
    Packed,
    /// Empty at the end of the input.
    Input(ByteBuf),
    Signal(i32),
    /// Nobody reads this stream any more.
    Closed(Stream),
    Unpacked {
        manifest: ByteBuf,
        notices: Vec<String>,
    },
    Failed(String),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Packing {
    pub words: Vec<OsString>,
    pub variables: Vec<(OsString, OsString)>,
    /// Neither sent, nor taken back.
    pub withheld: Vec<RepoPath>,
    /// As the last command at this desk left it. Empty for a bare desk.
    pub manifest: ByteBuf,
}

impl Line {
    pub fn new(socket: impl Into<UnixStream>) -> Self {
        Self { socket: socket.into(), turn: Mutex::default() }
    }

    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        let bytes = frame(MESSAGE, &postcard::to_stdvec(message).map_err(io::Error::other)?);
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        (&self.socket).write_all(&bytes)
    }

    /// `None` once the other end is closed.
    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<Option<T>> {
        let frame = read_frame(&self.socket, LARGEST_MESSAGE)?;
        frame.map(|(_, bytes)| postcard::from_bytes(&bytes).map_err(io::Error::other)).transpose()
    }
}
