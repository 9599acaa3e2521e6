//! The courier's work while the command runs: streams, signals and the clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use cofferdam_sandbox::{Ending, SandboxError};
use rustix::io::Errno;
use serde_bytes::ByteBuf;

use super::courier::{Courier, Event};
use super::envd::Envd;
use super::line::{Line, News, Order, Stream};
use super::service::{Answer, Fault};
use crate::{EngineError, Result};

/// Exit statuses of `remote.sh follow`.
const ENDED: i64 = 0;
const LOST: i64 = 3;
/// A stream that lasted this long has not failed, however it ended.
const HEALTHY: Duration = Duration::from_secs(10);
/// For the last output of a command that has timed out.
const GRACE: Duration = Duration::from_secs(5);

/// For each stream, whether its reader has gone.
type Closed = [AtomicBool; 2];

/// As `remote.sh` notes it.
pub(super) struct Finish {
    ending: Ending,
    has_leftovers: bool,
    /// How much each stream held by then.
    printed: [u64; 2],
}

impl Courier {
    /// Runs the command. Returns how it ended, and whether processes are left at the desk.
    pub fn attend(&self) -> Result<(Ending, bool)> {
        let attended = self.launch_and_wait();
        if attended.is_err() {
            // Nobody is left to hear of what it does.
            let ended = self.envd.order("end", &[]).map_err(|fault| fault.during("end the command at E2B"));
            return match attended {
                Err(EngineError::Sandbox(SandboxError::Gone)) => ended.and(attended),
                failed => failed,
            };
        }
        self.tell(&Order::Ended).and(attended)
    }

    fn launch_and_wait(&self) -> Result<(Ending, bool)> {
        self.envd.launch().map_err(|fault| fault.during("start the command at E2B"))?;
        let mut deadline = self.commission.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        self.tell(&Order::Started)?;
        let closed = Arc::<Closed>::default();
        let (input, mut has_timed_out) = (self.start_relays(closed.clone()), false);
        loop {
            let left = deadline.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()));
            let (verb, argument) = match self.events.recv_timeout(left) {
                Ok(Event::Finished(finish)) => {
                    let Finish { ending, has_leftovers, .. } = finish?;
                    return Ok((if has_timed_out { Ending::TimedOut } else { ending }, has_leftovers));
                }
                Ok(Event::StandIn(News::Input(bytes))) => {
                    let _ = input.send(bytes);
                    continue;
                }
                Ok(Event::StandIn(News::Signal(number))) => ("signal", number.to_string()),
                Ok(Event::StandIn(News::Closed(stream))) => {
                    closed[stream as usize].store(true, Ordering::Relaxed);
                    ("close", if matches!(stream, Stream::Out) { "out" } else { "err" }.to_owned())
                }
                // It has been ended, and the rest of its output is not waited for.
                Err(RecvTimeoutError::Timeout) if has_timed_out => return Ok((Ending::TimedOut, true)),
                Err(RecvTimeoutError::Timeout) => {
                    self.envd.order("end", &[]).map_err(|fault| fault.during("end the command at E2B"))?;
                    (deadline, has_timed_out) = (Some(Instant::now() + GRACE), true);
                    continue;
                }
                Ok(Event::StandIn(_) | Event::StandInGone) | Err(_) => return Err(SandboxError::Gone.into()),
            };
            self.envd.order(verb, &[argument]).map_err(|fault| fault.during("signal the command at E2B"))?;
        }
    }

    /// Returns where the input goes.
    fn start_relays(&self, closed: Arc<Closed>) -> mpsc::Sender<ByteBuf> {
        let shared = || (self.envd.clone(), self.stand_in.clone(), self.herald.clone());
        let (envd, stand_in, herald) = shared();
        thread::spawn(move || {
            let finish =
                relay_output(&envd, &stand_in, &closed).map_err(|fault| fault.during("follow the command at E2B"));
            herald.send(Event::Finished(finish)).is_ok()
        });
        let ((input, chunks), (envd, stand_in, herald)) = (mpsc::channel::<ByteBuf>(), shared());
        thread::spawn(move || {
            for chunk in chunks {
                match envd.feed(&chunk) {
                    Ok(true) => drop(stand_in.send(&Order::InputTaken)),
                    Ok(false) => {}
                    Err(fault) => drop(herald.send(Event::Finished(Err(fault.during("send the command its input"))))),
                }
            }
        });
        input
    }
}

/// Each stream takes up where the last one ended, so no byte is lost or repeated.
fn relay_output(envd: &Envd, stand_in: &Line, closed: &Closed) -> Answer<Finish> {
    let mut offsets = [0; 2];
    loop {
        let finish = envd.persist(|| {
            let (before, since) = (offsets, Instant::now());
            let status = envd.follow(offsets)?.until_end(|stream, bytes| {
                offsets[stream as usize] += bytes.len() as u64;
                // A stand-in that is gone is noticed by the main thread.
                let _ = stand_in.send(&Order::Output(stream, bytes.into()));
                Ok(())
            });
            let is_whole = |finish: &Finish| {
                (0..2).all(|stream| offsets[stream] >= finish.printed[stream] || closed[stream].load(Ordering::Relaxed))
            };
            let fault = match status {
                Ok(ENDED) => match Finish::parse(&envd.get("ending")?) {
                    Some(finish) if is_whole(&finish) => {
                        return Ok(Some(finish));
                    }
                    Some(_) => Fault::Broken("the end of its output does not arrive".to_owned()),
                    None => return Err(Fault::Lasting("the note of its end is garbled".to_owned())),
                },
                Ok(LOST) => return Err(Fault::Lasting("it is gone, and left no status".to_owned())),
                Ok(status) => Fault::Broken(format!("its output was cut off, with status {status}")),
                Err(fault) => fault,
            };
            if offsets != before || since.elapsed() > HEALTHY { Ok(None) } else { Err(fault) }
        })?;
        if let Some(finish) = finish {
            return Ok(finish);
        }
    }
}

impl Finish {
    fn parse(text: &[u8]) -> Option<Self> {
        let [status, processes, out, err] = str::from_utf8(text).ok()?.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let ending = match status {
            "absent" => Ending::NotStarted(Errno::NOENT.raw_os_error()),
            "denied" => Ending::NotStarted(Errno::ACCESS.raw_os_error()),
            // A shell can't tell these from a death by signal, after which nothing may land.
            status => match status.parse::<u8>().ok()?.into() {
                status @ 129..=192 => Ending::Signalled(status - 128),
                status => Ending::Exited(status),
            },
        };
        Some(Self { ending, has_leftovers: processes != "0", printed: [out.parse().ok()?, err.parse().ok()?] })
    }
}
