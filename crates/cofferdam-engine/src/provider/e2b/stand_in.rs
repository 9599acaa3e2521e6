//! Takes a command's place in its view while the command runs at E2B.

use std::ffi::OsString;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::{env, process, thread};

use cofferdam_core::printable;
use cofferdam_sandbox::SandboxError;
use cofferdam_sandbox::standing_in::{block_signals, next_signal, read_input, received, write_all};
use nix::sys::signal::Signal;
use rustix::stdio::{stderr, stdout};

use super::line::{Line, News, Order, Stream};
use super::parcel::{Mirror, PART};
use crate::error::Doing;
use crate::{EngineError, Result};

const INPUT_CHUNK: usize = 256 << 10;

pub(super) fn main(line: &OsString) -> Result<()> {
    let line = Arc::new(Line::new(received(line).doing("reach the courier")?));
    block_signals().doing("block signals")?;
    let is_running = Arc::new(AtomicBool::new(false));
    let (for_signals, while_running) = (line.clone(), is_running.clone());
    thread::spawn(move || relay_signals(&for_signals, &while_running));
    match serve(&line, &is_running) {
        // A courier that has gone has told its own reason.
        Ok(()) | Err(EngineError::Sandbox(SandboxError::Gone)) => {}
        Err(error) => drop(line.send(&News::Failed(printable(&error.to_string()).into_owned()))),
    }
    Ok(())
}

fn serve(line: &Arc<Line>, is_running: &AtomicBool) -> Result<()> {
    let send = |news: News| Ok(line.send(&news).map_err(|_| SandboxError::Gone)?);
    let mut mirror = Mirror::open(&env::current_dir().doing("find the current folder")?)?;
    send(News::Files(mirror.files().to_vec()))?;
    let mut parcel = tempfile::tempfile().doing("make a temporary file")?;
    let (mut room, mut is_open) = (None, [true; 2]);
    loop {
        match line.receive().ok().flatten().ok_or(SandboxError::Gone)? {
            Order::Pack(packing) => {
                let mut parts = Parts { line, pending: Vec::new() };
                mirror.pack(packing, &mut parts)?;
                send(News::Part(parts.pending.into())).and_then(|()| send(News::Packed))?;
            }
            Order::Started => {
                let ((sender, has_room), line) = (mpsc::channel(), line.clone());
                room = Some(sender);
                is_running.store(true, Ordering::Relaxed);
                thread::spawn(move || relay_input(&line, &has_room));
            }
            Order::InputTaken => drop(room.as_ref().map(|room| room.send(()))),
            Order::Output(stream, bytes) => {
                let target = if matches!(stream, Stream::Out) { stdout() } else { stderr() };
                if is_open[stream as usize] && write_all(target, &bytes).is_err() {
                    is_open[stream as usize] = false;
                    send(News::Closed(stream))?;
                }
            }
            Order::Ended => is_running.store(false, Ordering::Relaxed),
            Order::Part(part) => parcel.write_all(&part).doing("keep the changes from E2B")?,
            Order::Unpack { largest, is_read_only } => {
                let notices = mirror.unpack(&parcel, largest, is_read_only)?;
                return send(News::Unpacked { manifest: mirror.manifest()?.into(), notices });
            }
        }
    }
}

/// While files are on their way, a signal ends the whole run.
fn relay_signals(line: &Line, is_running: &AtomicBool) {
    while let Some(signal) = next_signal() {
        match signal {
            Signal::SIGWINCH => {}
            _ if is_running.load(Ordering::Relaxed) => drop(line.send(&News::Signal(signal as i32))),
            _ => process::exit(128 + signal as i32),
        }
    }
}

fn relay_input(line: &Line, has_room: &Receiver<()>) {
    let mut chunk = vec![0; INPUT_CHUNK];
    loop {
        let length = read_input(&mut chunk);
        if line.send(&News::Input(chunk[..length].to_vec().into())).is_err() || has_room.recv().is_err() {
            return;
        }
    }
}

/// Sends each part as it fills. The last one is left pending.
struct Parts<'a> {
    line: &'a Line,
    pending: Vec<u8>,
}

impl Write for Parts<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.pending.len() >= PART {
            self.line.send(&News::Part(std::mem::take(&mut self.pending).into()))?;
        }
        self.pending.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
