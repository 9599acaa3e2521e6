//! The warden is the ancestor of everything that one command starts.
//!
//! As their reaper it knows whether any process outlives the command, and it can end them all. It stays until the last
//! one is gone.

use std::ffi::{CString, OsStr};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::os::unix::ffi::OsStrExt;

use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawnp};
use nix::sys::signal::{SigHandler, SigSet, Signal as NixSignal, signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitOptions, WaitStatus};
use rustix::thread::{self, CapabilitiesSecureBits, CapabilitySet, CapabilitySets};
use serde::{Deserialize, Serialize};

use crate::error::Step;
use crate::supervisor::{Served, Supervisor};
use crate::terminal::{self, Group};
use crate::{Channel, Command, Ending, Notice, Result, SandboxError, processes, seccomp, sys};

/// From the warden to the process that launched the command.
#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    Failed(SandboxError),
    Stopped(i32),
    Ended { ending: Ending, leftovers: bool },
}

/// To the warden.
#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Signal(i32),
    EndAll(Ending),
}

pub(crate) struct Warden<'a> {
    pub command: &'a Command,
    pub client: &'a Channel,
    /// `None` for a command that runs on the host, unconfined.
    pub keeper: Option<&'a Channel>,
    pub group: Group,
    pub signal_mask: SigSet,
}

impl Warden<'_> {
    pub fn main(&self, inherited: &[RawFd]) {
        if let Err(error) = self.serve(inherited) {
            processes::end_descendants();
            let _ = self.client.send(&Report::Failed(error));
        }
        self.tell_keeper(Notice::Finished);
    }

    fn serve(&self, inherited: &[RawFd]) -> Result<()> {
        let channels = || [self.client].into_iter().chain(self.keeper).map(|channel| channel.as_fd().as_raw_fd());
        // SAFETY: the warden uses no other descriptor of its parents', and ends without dropping their owners.
        unsafe { sys::close_all_but(channels().chain(inherited.iter().copied())) };
        let children = become_reaper().step("watch its processes")?;
        let supervisor = if self.keeper.is_some() { self.confine()? } else { None };
        let folder = &self.command.folder;
        process::chdir(folder).step(format_args!("enter {}", folder.display()))?;

        if self.group == Group::Foreground {
            terminal::take_over().step("take the terminal")?;
        }
        let spawned = self.spawn();
        // A pipe's reader must see its end when the command's last writer closes it.
        let kept = [children.as_fd()].into_iter().chain(supervisor.as_ref().map(AsFd::as_fd)).map(|fd| fd.as_raw_fd());
        // SAFETY: the inherited descriptors have no owner in this program, and the warden prints nothing.
        unsafe { sys::close_all_but(channels().chain(kept)) };
        let _ = process::chdir("/");
        match spawned {
            Ok(command) => self.watch(command, &children, supervisor),
            Err(errno) => {
                self.report_end(Ending::NotStarted(errno as i32), false);
                Ok(())
            }
        }
    }

    fn confine(&self) -> Result<Option<Supervisor>> {
        if let Some(most) = self.command.max_processes {
            process::setrlimit(Resource::Nproc, Rlimit { current: Some(most), maximum: Some(most) })
                .step("limit the number of processes")?;
        }
        drop_privileges().step("drop its capabilities")?;
        let listener = seccomp::install(self.command.on_overlay).step("install its system-call filter")?;
        if listener.is_none() {
            self.tell_keeper(Notice::Watching);
        }
        Ok(listener.map(Supervisor::new))
    }

    fn spawn(&self) -> nix::Result<Pid> {
        let text = |word: &OsStr| CString::new(word.as_bytes()).map_err(|_| nix::Error::EINVAL);
        let words = self.command.words.iter().map(|word| text(word)).collect::<nix::Result<Vec<_>>>()?;
        let pairs = self.command.environment.iter().map(|(name, value)| [name.as_os_str(), value].join("=".as_ref()));
        let environment = pairs.map(|pair| text(&pair)).collect::<nix::Result<Vec<_>>>()?;

        let mut attributes = PosixSpawnAttr::init()?;
        attributes.set_sigmask(&self.signal_mask)?;
        // Rust ignores SIGPIPE on start-up, and that would be inherited.
        attributes.set_sigdefault(&SigSet::from(NixSignal::SIGPIPE))?;
        let mut flags = PosixSpawnFlags::POSIX_SPAWN_SETSIGMASK | PosixSpawnFlags::POSIX_SPAWN_SETSIGDEF;
        flags.set(PosixSpawnFlags::POSIX_SPAWN_SETPGROUP, self.group == Group::Detached);
        attributes.set_flags(flags)?;
        let actions = PosixSpawnFileActions::init()?;
        let start = |words: &[CString]| {
            posix_spawnp(words.first().ok_or(nix::Error::ENOENT)?, &actions, &attributes, words, &environment)
        };
        let pid = match start(&words) {
            // A script without a `#!` line, which a shell would run itself.
            Err(nix::Error::ENOEXEC) => {
                start(&[&[c"/bin/sh".into(), c"-c".into(), c"exec \"$0\" \"$@\"".into()], &words[..]].concat())
            }
            started => started,
        }?;
        Pid::from_raw(pid.as_raw()).ok_or(nix::Error::ESRCH)
    }

    fn watch(&self, command: Pid, children: &SignalFd, mut supervisor: Option<Supervisor>) -> Result<()> {
        let mut running = Some(command);
        loop {
            let client = running.map(|_| self.client.as_fd());
            let sources =
                [Some(children.as_fd()), client, self.keeper.map(AsFd::as_fd), supervisor.as_ref().map(AsFd::as_fd)];
            let [child_changed, client_spoke, keeper_spoke, call_waits] =
                readable(sources).step("wait for the command")?;

            if call_waits {
                match supervisor.as_ref().map(Supervisor::serve) {
                    Some(Served::Watch) => self.tell_keeper(Notice::Watching),
                    Some(Served::NoProcessLeft) => supervisor = None,
                    Some(Served::Other) | None => {}
                }
            }
            if child_changed {
                while let Ok(Some(_)) = children.read_signal() {}
                if !self.reap(&mut running) {
                    return Ok(());
                }
            }
            let speaker =
                self.keeper.filter(|_| keeper_spoke).or(running.filter(|_| client_spoke).map(|_| self.client));
            let Some(speaker) = speaker else { continue };
            // A closed channel means that whoever would have judged the command is gone.
            match speaker.receive().ok().flatten().unwrap_or(Order::EndAll(Ending::Signalled(libc::SIGKILL))) {
                Order::Signal(number) => self.forward(number, command),
                Order::EndAll(ending) => {
                    processes::end_descendants();
                    self.report_end(ending, false);
                    return Ok(());
                }
            }
        }
    }

    /// Collects the children that have ended. Returns whether any process is left.
    fn reap(&self, running: &mut Option<Pid>) -> bool {
        let mut ending = None;
        let mut leftovers = loop {
            match process::wait(WaitOptions::NOHANG | WaitOptions::UNTRACED) {
                Ok(Some((pid, status))) if Some(pid) == *running => ending = self.interpret(status),
                Ok(Some(_)) | Err(Errno::INTR) => {}
                Ok(None) => break true,
                Err(_) => break false,
            }
        };
        if let Some(ending) = ending {
            if leftovers && matches!(ending, Ending::Signalled(_)) {
                processes::end_descendants();
                leftovers = false;
            }
            *running = None;
            self.report_end(ending, leftovers);
        }
        leftovers
    }

    fn interpret(&self, status: WaitStatus) -> Option<Ending> {
        // SIGSTOP comes from `sandbox pause` or a debugger, and is not job control.
        if let Some(number) = status.stopping_signal().filter(|&number| number != libc::SIGSTOP) {
            let _ = self.client.send(&Report::Stopped(number));
        }
        status.exit_status().map(Ending::Exited).or(status.terminating_signal().map(Ending::Signalled))
    }

    fn forward(&self, number: i32, command: Pid) {
        let Some(signal) = Signal::from_named_raw(number) else { return };
        // Callers send these to a whole process group, which the command has left.
        let is_for_group =
            matches!(signal, Signal::INT | Signal::TERM | Signal::HUP | Signal::QUIT | Signal::TSTP | Signal::CONT);
        let has_reached_group = is_for_group
            && match self.group {
                Group::Detached => process::kill_process_group(command, signal).is_ok(),
                Group::Foreground => {
                    process::kill_current_process_group(signal).is_ok()
                        && process::getpgid(Some(command)) == Ok(process::getpid())
                }
                Group::Shared => false,
            };
        if !has_reached_group {
            let _ = process::kill_process(command, signal);
        }
    }

    fn report_end(&self, ending: Ending, leftovers: bool) {
        let _ = self.client.send(&Report::Ended { ending, leftovers });
    }

    fn tell_keeper(&self, notice: Notice) {
        let _ = self.keeper.map(|keeper| keeper.send(&notice));
    }
}

fn become_reaper() -> std::io::Result<SignalFd> {
    process::set_child_subreaper(Some(process::getpid()))?;
    // SAFETY: no handler is installed. If the caller ignored SIGCHLD, exit statuses would be lost.
    unsafe { signal(NixSignal::SIGCHLD, SigHandler::SigDfl) }?;
    Ok(SignalFd::with_flags(&SigSet::from(NixSignal::SIGCHLD), SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?)
}

/// After this, a program that is started has no capability and can gain none, even as uid 0.
fn drop_privileges() -> rustix::io::Result<()> {
    thread::set_capabilities_secure_bits(CapabilitiesSecureBits::NO_ROOT | CapabilitiesSecureBits::NO_ROOT_LOCKED)?;
    for number in 0..u64::BITS {
        match thread::remove_capability_from_bounding_set(CapabilitySet::from_bits_retain(1 << number)) {
            Err(Errno::INVAL) => break,
            dropped => dropped?,
        }
    }
    // The warden itself keeps one: to read a rename's arguments, and so that no command may trace or read it.
    let kept = CapabilitySet::SYS_PTRACE;
    thread::set_capabilities(
        None,
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() },
    )?;
    thread::set_no_new_privs(true)
}

/// Waits until one of the sources has something to read or is closed.
fn readable<const N: usize>(sources: [Option<BorrowedFd<'_>>; N]) -> rustix::io::Result<[bool; N]> {
    let mut polled: Vec<PollFd<'_>> = sources.iter().flatten().map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
    rustix::io::retry_on_intr(|| poll(&mut polled, None))?;
    let mut results = polled.iter().map(|fd| !fd.revents().is_empty());
    Ok(sources.map(|source| source.is_some() && results.next() == Some(true)))
}
