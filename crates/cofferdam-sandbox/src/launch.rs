//! Starts a command, and stands in for it towards the caller: signals go in, stops and the exit status come out.

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use nix::sys::signal::{SigSet, SigmaskHow, Signal, raise};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self, Pid, WaitOptions};
use rustix::thread::UnshareFlags;
use serde::{Deserialize, Serialize};

use crate::error::Step;
use crate::inherited::Inherited;
use crate::standing_in::RELAYED;
use crate::terminal::{Group, Terminal};
use crate::usher::Usher;
use crate::warden::{Order, Report, Warden};
use crate::{Bind, Channel, Result, SandboxError, host_sockets, sys};

/// A command that ends sooner has the machine to itself.
const BEFORE_SIDE_WORK: Duration = Duration::from_millis(10);
const JOB_CONTROL: [Signal; 3] = [Signal::SIGTSTP, Signal::SIGTTIN, Signal::SIGTTOU];

#[derive(Clone, Debug, Default)]
pub struct Command {
    /// The program and its arguments.
    pub words: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    pub folder: PathBuf,
    /// Mounts of the view that this command may not write.
    pub read_only: Vec<PathBuf>,
    pub binds: Vec<Bind>,
    /// The workspace is an overlay, so renames need help and watchers need telling.
    pub on_overlay: bool,
    pub max_processes: Option<u64>,
}

/// The way into one view of a sandbox.
#[derive(Debug)]
pub struct Door {
    pub(crate) init: OwnedFd,
    pub(crate) workshop: OwnedFd,
    pub(crate) view: OwnedFd,
    sealed: Vec<PathBuf>,
}

impl Door {
    /// `keys` are [`Enclosure::keys`](crate::Enclosure::keys). No host socket can be reached below a `sealed` folder.
    pub fn new(keys: Vec<OwnedFd>, sealed: Vec<PathBuf>) -> Result<Self> {
        let [init, workshop, view] = keys.try_into().map_err(|_| SandboxError::Gone)?;
        Ok(Self { init, workshop, view, sealed })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Exited(i32),
    Signalled(i32),
    /// With the reason, as an errno.
    NotStarted(i32),
    TimedOut,
    /// The keeper ended it, for this reason.
    Ended(String),
    /// The provider lost it or could not start it, for this reason.
    Failed(String),
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub ending: Ending,
    /// Some process outlives the command.
    pub leftovers: bool,
}

/// What a warden tells the keeper.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Notice {
    /// A process of the command uses inotify, or may.
    Watching,
    /// The command's last process is gone.
    Finished,
}

/// The keeper's line to one command's warden. It closes when that command's last process is gone.
#[derive(Debug)]
pub struct Lifeline(pub Channel);

impl Lifeline {
    /// `None` once closed. If that comes without [`Notice::Finished`], the warden was killed or never started.
    pub fn notice(&self) -> Option<Notice> {
        self.0.receive().ok().flatten()
    }

    pub fn end_all(&self, reason: &str) {
        let _ = self.0.send(&Order::EndAll(Ending::Ended(reason.to_owned())));
    }
}

impl AsFd for Lifeline {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A command that has been started.
pub struct Running {
    child: Pid,
    warden: Channel,
    signals: SignalFd,
    signal_mask: SigSet,
    terminal: Terminal,
    leftovers: bool,
}

/// Starts `command` in a sandbox. `keeper` is the far end of its [`Lifeline`]. The caller must have no threads.
pub fn launch(door: &Door, keeper: Channel, command: &Command) -> Result<Running> {
    let host_sockets = host_sockets::list(&door.sealed)?;
    let inherited = Inherited::survey()?;
    Running::start(command, Some(&keeper), |warden| {
        Usher { door, inherited: &inherited, host_sockets: &host_sockets, warden }.main();
    })
}

/// Starts `command` on the host, with the same handling of signals and timeouts.
pub fn launch_unconfined(command: &Command) -> Result<Running> {
    let inherited = Inherited::survey()?;
    Running::start(command, None, |warden| {
        sys::set_title("cofferdam warden");
        if warden.group == Group::Detached {
            let _ = process::setsid();
        }
        warden.main(&inherited.numbers);
    })
}

impl Running {
    fn start(command: &Command, keeper: Option<&Channel>, child: impl FnOnce(Warden<'_>)) -> Result<Self> {
        let (warden, client) = Channel::pair().step("make a socket")?;
        let terminal = Terminal::find();
        let forwarded = SigSet::from_iter(RELAYED.into_iter().chain(JOB_CONTROL));
        // The usher and the warden keep every signal blocked for good.
        let signal_mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK).step("block signals")?;
        let group = terminal.group;
        let child = sys::fork(UnshareFlags::empty(), || {
            child(Warden { command, client: &client, keeper, group, signal_mask });
        });
        signal_mask.thread_set_mask().and(forwarded.thread_block()).step("block signals")?;
        let child = child.step("start a process")?;
        let signals = SignalFd::with_flags(&forwarded, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK);
        Ok(Self { child, warden, signals: signals.step("catch signals")?, signal_mask, terminal, leftovers: true })
    }

    /// Waits for the command itself, not for what it leaves running. A timeout ends all of it.
    pub fn wait(&mut self, timeout: Option<Duration>) -> Result<Outcome> {
        self.wait_doing(timeout, &mut || ControlFlow::Break(()))
    }

    /// The same, and takes short steps of other work meanwhile, until `step` breaks.
    pub fn wait_doing(
        &mut self,
        timeout: Option<Duration>,
        step: &mut dyn FnMut() -> ControlFlow<()>,
    ) -> Result<Outcome> {
        let outcome = self.relay(timeout.and_then(|timeout| Instant::now().checked_add(timeout)), step);
        self.leftovers = outcome.as_ref().is_ok_and(|outcome| outcome.leftovers);
        self.terminal.take_back();
        while let Ok(Some(_)) = self.signals.read_signal() {}
        self.signal_mask.thread_set_mask().step("unblock signals")?;
        outcome
    }

    fn relay(&mut self, mut deadline: Option<Instant>, step: &mut dyn FnMut() -> ControlFlow<()>) -> Result<Outcome> {
        let mut next_step = Some(Instant::now() + BEFORE_SIDE_WORK);
        loop {
            let waking = deadline.into_iter().chain(next_step).min();
            let left = waking.and_then(|end| Timespec::try_from(end.saturating_duration_since(Instant::now())).ok());
            let mut sources = [PollFd::new(&self.warden, PollFlags::IN), PollFd::new(&self.signals, PollFlags::IN)];
            if rustix::io::retry_on_intr(|| poll(&mut sources, left.as_ref())).step("wait for the command")? == 0 {
                if deadline.take_if(|end| *end <= Instant::now()).is_some() {
                    self.order(&Order::EndAll(Ending::TimedOut));
                } else {
                    next_step.take_if(|_| step().is_break());
                }
            }
            if !sources[1].revents().is_empty() {
                self.forward_signals();
            }
            if sources[0].revents().is_empty() {
                continue;
            }
            match self.warden.receive().step("hear from the command")? {
                Some(Report::Ended { ending, leftovers }) => return Ok(Outcome { ending, leftovers }),
                Some(Report::Stopped(number)) => self.stop_along(number),
                Some(Report::Failed(error)) => return Err(error),
                None => return Ok(Outcome { ending: Ending::Signalled(libc::SIGKILL), leftovers: false }),
            }
        }
    }

    fn forward_signals(&self) {
        while let Ok(Some(signal)) = self.signals.read_signal() {
            // What the terminal sent to our whole group has reached the command already.
            let was_for_group = signal.ssi_code == libc::SI_KERNEL && signal.ssi_signo != libc::SIGHUP as u32;
            if !(was_for_group && self.terminal.group == Group::Shared) {
                self.order(&Order::Signal(signal.ssi_signo as i32));
            }
        }
    }

    /// Stops as the command did, so that the shell sees its job stop, and wakes the command on being woken.
    fn stop_along(&mut self, number: i32) {
        let Ok(signal) = Signal::try_from(number) else { return };
        self.terminal.suspend();
        // After `bg` and then `fg`, it only lacked the terminal.
        if signal == Signal::SIGTSTP || !self.terminal.lend() {
            let just_that = SigSet::from(signal);
            let _ = raise(signal).and(just_that.thread_unblock()).and(just_that.thread_block());
            self.terminal.lend();
        }
        self.order(&Order::Signal(libc::SIGCONT));
    }

    fn order(&self, order: &Order) {
        // A warden that is gone is noticed by its closed channel.
        let _ = self.warden.send(order);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.leftovers {
            let _ = process::waitpid(Some(self.child), WaitOptions::empty());
        }
    }
}
