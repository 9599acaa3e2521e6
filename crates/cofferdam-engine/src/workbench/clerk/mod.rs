//! Carries out one order on files, inside the sandbox: the order comes on standard input, and the answer goes out.

mod finding;
mod inspecting;
mod putting;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::{env, fmt};

use cofferdam_core::{RepoPath, printable};
use rustix::fs::OFlags;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

pub use self::finding::Match;
pub use self::inspecting::Inode;
pub(super) use self::putting::{Content, Put};
use super::errand::Work;
use super::{Span, Workbench};
use crate::decide::real_path;
use crate::error::Doing;
use crate::{EngineError, Result};

/// The hidden subcommand that leads to [`serve_clerk`].
pub const CLERK_COMMAND: &str = "__clerk";

/// Each is answered with the type that its comment names.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    /// `PathBuf`: where a write would go.
    Locate(String),
    /// `PathBuf`: what a deletion would take. That may be a link.
    LocateExisting(String),
    /// [`Piece`]
    Read { path: String, span: Span },
    /// `Vec<RepoPath>`
    List(String),
    /// `Vec<Inode>`
    Inspect { path: String, depth: u32 },
    /// `Vec<Match>`
    Search { pattern: String, files: Vec<RepoPath>, skip: usize, limit: usize },
    /// `Vec<Put>`: what the patch would do.
    Preview(String),
    /// `()`
    Put(Vec<Put>),
}

#[derive(Serialize, Deserialize)]
pub(super) struct Piece {
    pub real: PathBuf,
    pub size: u64,
    pub start: u64,
    pub bytes: ByteBuf,
}

#[derive(Serialize, Deserialize)]
enum Failure {
    Absent(String),
    Unfit(String),
}

type Answer<T> = Result<T, Failure>;

impl Failure {
    fn about(path: impl AsRef<Path>) -> impl Fn(io::Error) -> Self {
        move |error| match (error.kind(), path.as_ref().display()) {
            (io::ErrorKind::NotFound, path) => Self::Absent(path.to_string()),
            (_, path) => Self::Unfit(format!("{path}: {error}")),
        }
    }

    fn unfit(cause: impl fmt::Display) -> Self {
        Self::Unfit(cause.to_string())
    }
}

impl Workbench<'_> {
    pub(super) fn ask<T: DeserializeOwned>(&self, order: &Order, shown_as: &str) -> Result<T> {
        let order = postcard::to_stdvec(order).map_err(io::Error::other).doing("address the sandbox")?;
        let (answer, exit) = self.errand(&self.job(Work::Clerk, shown_as))?.run(&order)?;
        match postcard::from_bytes::<Answer<T>>(&answer) {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(Failure::Absent(path))) => Err(EngineError::NoSuchFile(path)),
            Ok(Err(Failure::Unfit(why))) => {
                Err(EngineError::Unfit(printable(&cofferdam_gate::redact(&why)).into_owned()))
            }
            Err(_) => {
                let reason = exit.reason.unwrap_or_else(|| "its answer was too large, or cut short".to_owned());
                Err(EngineError::Refused(format!("the sandbox did not finish this: {reason}")))
            }
        }
    }
}

/// With no order, it does nothing.
pub fn serve_clerk() -> Result<()> {
    let mut order = Vec::new();
    if io::stdin().read_to_end(&mut order).doing("read the order")? == 0 {
        return Ok(());
    }
    match postcard::from_bytes(&order).map_err(io::Error::other).doing("read the order")? {
        Order::Locate(path) => answer(putting::locate(&path)),
        Order::LocateExisting(path) => answer(putting::locate_existing(&path)),
        Order::Read { path, span } => answer(read(&path, span).map_err(Failure::about(&path))),
        Order::List(path) => answer(finding::list(&path)),
        Order::Inspect { path, depth } => answer(inspecting::inspect(&path, depth).map_err(Failure::about(&path))),
        Order::Search { pattern, files, skip, limit } => answer(finding::search(&pattern, &files, skip, limit)),
        Order::Preview(diff) => answer(putting::preview(&diff)),
        Order::Put(puts) => answer(putting::put_all(&puts)),
    }
}

fn answer<T: Serialize>(answer: Answer<T>) -> Result<()> {
    let mut stdout = io::stdout();
    let sent = postcard::to_stdvec(&answer).map_err(io::Error::other).and_then(|bytes| stdout.write_all(&bytes));
    sent.and_then(|()| stdout.flush()).doing("answer the order")
}

/// As the gate reads a file tool's path.
fn absolute(path: &str) -> io::Result<PathBuf> {
    if path.contains('\0') {
        return Err(io::Error::other("a path cannot hold a NUL"));
    }
    Ok(match path.strip_prefix("~/").zip(env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => env::current_dir()?.join(path),
    })
}

fn real(path: &str) -> io::Result<PathBuf> {
    Ok(real_path(&absolute(path)?, &mut 0))
}

/// Never waits on a FIFO.
fn open_regular(path: &Path, options: &mut std::fs::OpenOptions) -> io::Result<File> {
    let file = options.custom_flags((OFlags::NONBLOCK | OFlags::NOCTTY).bits() as i32).open(path)?;
    match file.metadata()?.file_type() {
        kind if kind.is_file() => Ok(file),
        kind if kind.is_dir() => Err(io::Error::other("it is a folder")),
        _ => Err(io::Error::other("it is no regular file")),
    }
}

fn read(path: &str, Span { line, offset, length }: Span) -> io::Result<Piece> {
    let real = real(path)?;
    let file = open_regular(&real, File::options().read(true))?;
    let (size, mut file, mut bytes) = (file.metadata()?.len(), BufReader::new(file), Vec::new());
    for _ in 1..line {
        if file.skip_until(b'\n')? == 0 {
            break;
        }
    }
    let start = file.stream_position()?.saturating_add(offset).min(size);
    file.seek(SeekFrom::Start(start))?;
    file.take(length).read_to_end(&mut bytes)?;
    Ok(Piece { real, size, start, bytes: bytes.into() })
}
