//! A command's output, in a file, just as it is to be sent. So a slow reader loses nothing, and holds no memory.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;

use cofferdam_core::Verdict;
use cofferdam_engine::workbench::Exit;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::watch;
use utoipa::ToSchema;

const CHUNK: usize = 32 << 10;
/// What hooks are shown of each stream.
const ENDING: usize = 16 << 10;

/// One line of a command's stream. Bytes that are not UTF-8 are replaced.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "lowercase")]
pub(crate) enum Event {
    /// The first line of `exec`. Unless it allows the command, it is the last too.
    Verdict {
        verdict: Verdict,
        notes: Vec<String>,
        process: Option<String>,
    },
    Stdout {
        text: String,
    },
    Stderr {
        text: String,
    },
    Exit {
        exit: Exit,
    },
}

impl Event {
    pub fn line(&self) -> Vec<u8> {
        let mut line = serde_json::to_vec(self).unwrap_or_default();
        line.push(b'\n');
        line
    }
}

/// A piece of one of a command's streams.
pub(crate) struct Printed {
    pub is_error: bool,
    pub bytes: Vec<u8>,
}

/// How a command's output and its end are spelled for a client.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub output: fn(&Printed) -> Vec<u8>,
    pub exit: fn(&Exit) -> Vec<u8>,
    /// Lines of [`Event`]s, which the HTTP API and MCP read. No piece then ends within a character.
    pub is_lines: bool,
}

impl Default for Format {
    fn default() -> Self {
        let output = |Printed { is_error, bytes }: &Printed| {
            let text = String::from_utf8_lossy(bytes).into_owned();
            if *is_error { Event::Stderr { text } } else { Event::Stdout { text } }.line()
        };
        Self { output, exit: |exit| Event::Exit { exit: exit.clone() }.line(), is_lines: true }
    }
}

pub(crate) struct Spool {
    pub format: Format,
    file: File,
    state: watch::Sender<State>,
}

#[derive(Default)]
struct State {
    /// Of the file, and of the text in it.
    length: u64,
    printed: u64,
    endings: [String; 2],
    exit: Option<Exit>,
}

impl Spool {
    pub fn new(format: Format) -> io::Result<Self> {
        Ok(Self { format, file: tempfile::tempfile()?, state: watch::Sender::default() })
    }

    /// Returns how much the command has printed.
    pub(super) fn append(&self, printed: &Printed) -> io::Result<u64> {
        self.write(&(self.format.output)(printed))?;
        self.state.send_modify(|state| {
            state.printed += printed.bytes.len() as u64;
            let ending = &mut state.endings[usize::from(printed.is_error)];
            ending.push_str(&String::from_utf8_lossy(&printed.bytes));
            ending.drain(..ending.floor_char_boundary(ending.len().saturating_sub(ENDING)));
        });
        Ok(self.state.borrow().printed)
    }

    pub(super) fn finish(&self, exit: Exit) {
        // A reader knows a stream without this for one that was cut short.
        let _ = self.write(&(self.format.exit)(&exit));
        self.state.send_modify(|state| state.exit = Some(exit));
    }

    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, self.length())?;
        self.state.send_modify(|state| state.length += bytes.len() as u64);
        Ok(())
    }

    pub(super) fn endings(&self) -> [String; 2] {
        self.state.borrow().endings.clone()
    }

    pub fn length(&self) -> u64 {
        self.state.borrow().length
    }

    pub fn exit(&self) -> Option<Exit> {
        self.state.borrow().exit.clone()
    }

    /// Waits for bytes from `offset` on. `None` at the end.
    pub async fn read(&self, offset: u64) -> Option<io::Result<Vec<u8>>> {
        let mut state = self.state.subscribe();
        let length = state.wait_for(|state| state.length > offset || state.exit.is_some()).await.ok()?.length;
        let mut bytes = vec![0; length.saturating_sub(offset).min(2 * CHUNK as u64) as usize];
        (!bytes.is_empty()).then(|| self.file.read_exact_at(&mut bytes, offset).map(|()| bytes))
    }

    /// Waits for the end, and returns both streams as they were interleaved.
    pub async fn collect(&self) -> io::Result<(String, Exit)> {
        let mut lines = Vec::new();
        while let Some(bytes) = self.read(lines.len() as u64).await {
            lines.extend(bytes?);
        }
        let mut output = String::new();
        for event in serde_json::Deserializer::from_slice(&lines).into_iter() {
            if let Event::Stdout { text } | Event::Stderr { text } = event? {
                output += &text;
            }
        }
        Ok((output, self.exit().ok_or(io::ErrorKind::UnexpectedEof)?))
    }
}

/// One stream of a command.
pub(super) struct Pipe<R> {
    source: Option<R>,
    is_error: bool,
    is_text: bool,
    /// The start of a character whose rest has not come yet.
    pending: Vec<u8>,
}

impl<R: AsyncRead + AsFd + Unpin + Send + 'static> Pipe<R> {
    pub fn new(source: Option<R>, is_error: bool, is_text: bool) -> Self {
        Self { source, is_error, is_text, pending: Vec::new() }
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Option<Printed> {
        loop {
            self.pending.reserve(CHUNK);
            if !matches!(self.source.as_mut()?.read_buf(&mut self.pending).await, Ok(1..)) {
                self.source = None;
                return None;
            }
            let unfinished = self.pending.utf8_chunks().last().filter(|_| self.is_text);
            if let Some(printed) = self.take(self.pending.len() - unfinished.map_or(0, |it| it.invalid().len())) {
                return Some(printed);
            }
        }
    }

    /// What is in the pipe now. A process that outlives the command may write on, unheard, without getting SIGPIPE.
    pub fn finish(mut self) -> Option<Printed> {
        if let Some(mut source) = self.source.take() {
            let mut rest = vec![0; rustix::io::ioctl_fionread(&source).unwrap_or(0) as usize];
            let length = rustix::io::read(&source, &mut rest[..]).unwrap_or(0);
            self.pending.extend(&rest[..length]);
            tokio::spawn(async move { tokio::io::copy(&mut source, &mut tokio::io::sink()).await });
        }
        self.take(self.pending.len())
    }

    fn take(&mut self, length: usize) -> Option<Printed> {
        (length > 0).then(|| Printed { is_error: self.is_error, bytes: self.pending.drain(..length).collect() })
    }
}
