//! Commands that clients have started.

mod spool;

use std::collections::VecDeque;
use std::io;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cofferdam_engine::workbench::{Errand, Exit, Mailbox, Outcome, Permitted, Setting, Workbench};
use rustix::process::{Pid, Signal, kill_process};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, Command};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

pub(crate) use self::spool::{Event, Format, Printed};
use self::spool::{Pipe, Spool};
use crate::limits::{FINISHED_KEPT, LARGEST_OUTPUT};
use crate::site::Place;
use crate::token::random_secret;
use crate::{Result, ServerError, locked};

pub(crate) struct Processes {
    most: usize,
    places: Arc<Semaphore>,
    /// Oldest first.
    known: Mutex<VecDeque<Arc<Process>>>,
}

#[derive(Default)]
pub(crate) struct Launch {
    pub command: String,
    pub timeout: Option<Duration>,
    /// Otherwise its standard input is empty.
    pub takes_input: bool,
    pub is_background: bool,
    pub setting: Setting,
    pub format: Format,
}

pub(crate) struct Process {
    pub id: String,
    pub place: Place,
    pub command: String,
    pub is_background: bool,
    pub output: Spool,
    input: tokio::sync::Mutex<Option<ChildStdin>>,
    signals: mpsc::UnboundedSender<Signal>,
}

/// A process that a request waits for. If the request goes, so does all that the command started.
pub(crate) struct Attended(pub Arc<Process>);

impl Drop for Attended {
    fn drop(&mut self) {
        self.0.signal(Signal::KILL);
    }
}

impl Processes {
    pub fn new(most: usize) -> Arc<Self> {
        Arc::new(Self { most, places: Arc::new(Semaphore::new(most)), known: Mutex::default() })
    }

    /// It counts as a command, and like one it ends if the request goes.
    pub async fn run_evidence_if(&self, is_asked: Option<bool>, place: &Place) -> Result<()> {
        if is_asked != Some(true) {
            return Ok(());
        }
        let (room, (presence, _request)) = (self.reserve()?, oneshot::channel::<()>());
        let run = move |bench: &Workbench<'_>| {
            let _room = room;
            bench.run_evidence(|| !presence.is_closed())
        };
        place.with_bench(run).await
    }

    fn reserve(&self) -> Result<OwnedSemaphorePermit> {
        self.places.clone().try_acquire_owned().map_err(|_| ServerError::TooManyCommands(self.most))
    }

    pub fn running(&self) -> usize {
        self.most - self.places.available_permits()
    }

    /// Judges the command, and starts it if it is allowed.
    pub async fn start(self: &Arc<Self>, place: &Place, launch: Launch) -> Result<Outcome<Arc<Process>>> {
        // First, so that an approval is not used up by a command that can't start.
        let room = self.reserve()?;
        let (command, timeout, setting) = (launch.command.clone(), launch.timeout, launch.setting.clone());
        let Outcome { verdict, notes, result } =
            place.with_bench(move |bench| bench.permit(&command, timeout, setting)).await?;
        let started = result.map(|permitted| self.spawn(place, permitted, &launch, room)).transpose();
        Ok(Outcome { verdict, notes, result: started.map_err(ServerError::Serve)? })
    }

    fn spawn(
        self: &Arc<Self>,
        place: &Place,
        Permitted { command, errand }: Permitted,
        launch: &Launch,
        room: OwnedSemaphorePermit,
    ) -> io::Result<Arc<Process>> {
        let (Errand { command: program, mailbox }, (signals, signalled)) = (errand, mpsc::unbounded_channel());
        let (id, output) = (format!("{:.12}", random_secret()?), Spool::new(launch.format)?);
        let mut child = Command::from(program)
            .stdin(if launch.takes_input { Stdio::piped() } else { Stdio::null() })
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let (place, is_background, input) = (place.clone(), launch.is_background, child.stdin.take().into());
        let process = Arc::new(Process { id, place, command, is_background, output, input, signals });
        locked(&self.known).push_back(process.clone());
        let (processes, tended) = (self.clone(), process.clone());
        tokio::spawn(async move {
            let exit = tended.tend(child, mailbox, signalled).await;
            drop(room);
            tended.output.finish(exit);
            processes.forget_old();
            tended.input.lock().await.take();
        });
        Ok(process)
    }

    fn forget_old(&self) {
        let mut known = locked(&self.known);
        known.retain(|process| {
            process.is_background && process.output.format.is_lines || process.output.exit().is_none()
        });
        let mut finished = known.iter().enumerate().filter(|(_, process)| process.output.exit().is_some()).rev();
        if let Some((oldest, _)) = finished.nth(FINISHED_KEPT) {
            known.remove(oldest);
        }
    }

    /// Those that the HTTP API can follow.
    pub fn of(&self, place: &Place) -> Vec<Arc<Process>> {
        locked(&self.known)
            .iter()
            .filter(|process| process.place.is(place) && process.output.format.is_lines)
            .cloned()
            .collect()
    }

    pub fn forget(&self, place: &Place) {
        locked(&self.known).retain(|process| !process.place.is(place));
    }

    pub fn terminate_background(&self) {
        locked(&self.known).iter().filter(|it| it.is_background).for_each(|process| process.signal(Signal::TERM));
    }
}

impl Process {
    /// One that has ended ignores it.
    pub fn signal(&self, signal: Signal) {
        let _ = self.signals.send(signal);
    }

    /// Waits while the command does not read.
    pub async fn feed(&self, bytes: &[u8], closes: bool) -> io::Result<()> {
        let mut input = self.input.lock().await;
        input.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(bytes).await?;
        input.take_if(|_| closes);
        Ok(())
    }

    async fn tend(&self, mut child: Child, mailbox: Mailbox, mut signals: mpsc::UnboundedReceiver<Signal>) -> Exit {
        let mut stdout = Pipe::new(child.stdout.take(), false, self.output.format.is_lines);
        let mut stderr = Pipe::new(child.stderr.take(), true, self.output.format.is_lines);
        let mut failure = None;
        loop {
            let event = tokio::select! {
                _ = child.wait() => break,
                Some(event) = stdout.next() => event,
                Some(event) = stderr.next() => event,
                Some(signal) = signals.recv() => {
                    // Until it has been waited for, no other process can have its number.
                    let _ = child.id().and_then(|id| Pid::from_raw(id as i32)).map(|pid| kill_process(pid, signal));
                    continue;
                }
            };
            if failure.is_none() {
                failure = self.keep(&event).inspect(|_| drop(child.start_kill()));
            }
        }
        for event in [stdout.finish(), stderr.finish()].into_iter().flatten() {
            failure = failure.or_else(|| self.keep(&event));
        }
        let mut exit = mailbox.exit();
        exit.reason = failure.or(exit.reason);
        let (command, [stdout, stderr]) = (self.command.clone(), self.output.endings());
        match self.place.with_bench(move |bench| bench.after_command(&command, &stdout, &stderr)).await {
            Ok(notes) => exit.notes.extend(notes),
            Err(error) => exit.notes.push(error.to_string()),
        }
        exit
    }

    /// Returns why the command can't go on.
    fn keep(&self, event: &Printed) -> Option<String> {
        match self.output.append(event) {
            Ok(printed) if printed <= LARGEST_OUTPUT => None,
            Ok(_) => Some(format!("it printed more than {} MiB; send its output to a file", LARGEST_OUTPUT >> 20)),
            Err(error) => Some(format!("its output could not be kept: {error}")),
        }
    }
}
