//! A microVM as `cofferdam run` sees it, from outside the sandbox. Its folder there holds:
//!
//! ```text
//! store.img      Docker's images and containers, kept until the sandbox is removed
//! scratch.img    the guest's writes outside the workspace, made anew for each boot
//! vm.sock  vm.lock  vm.log  empty/
//! ```
//!
//! Only single files of it are shown inside, so nothing there can plant a link for the host to follow.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process;
use std::time::Duration;

use rustix::event::PollFlags;
use rustix::stdio::{stdin, stdout};
use rustix::termios::{self, OptionalActions, Termios};

use super::programs::{self, Programs};
use super::stand_in::VARIABLE_PREFIX;
use super::switchboard::TIME_TO_LET_GO;
use super::wire::{self, Request};
use super::{Accelerator, Guest, QUARTERS, VM_COMMAND};
use crate::error::Step;
use crate::standing_in::{own_program, passed_on};
use crate::{Bind, Channel, Command, Door, Ending, Listener, Outcome, Result, Running, SandboxError, launch};

const SOCKET: &str = "vm.sock";
const LOG: &str = "vm.log";
/// Only a machine that is paused takes longer to settle or end.
const LONGEST_SETTLING: Duration = TIME_TO_LET_GO.saturating_add(Duration::from_secs(10));
/// Both disks are sparse.
const DISK_SIZE: u64 = 16 << 30;

/// The right to boot the machine in one folder.
pub struct Boot {
    folder: PathBuf,
    _lock: File,
}

/// A machine that is up, for one command.
pub struct Link {
    control: Channel,
    /// For the stand-in.
    line: Option<Channel>,
    /// Where the stand-in tells how the command ended.
    report: Option<Channel>,
    /// How the terminal was set, which a stand-in that is killed can't restore.
    terminal: Option<Termios>,
    log: PathBuf,
}

impl Boot {
    /// Waits for whoever else is booting it.
    pub fn lock(folder: &Path) -> Result<Self> {
        let lock = fs::create_dir_all(folder.join("empty")).and_then(|()| File::create(folder.join("vm.lock")));
        let lock = lock.and_then(|lock| lock.lock().map(|()| lock)).step("lock its microVM")?;
        Ok(Self { folder: folder.to_owned(), _lock: lock })
    }

    /// Starts the machine in the view behind `door`, which has no workspace. The command that is returned ends at once,
    /// and leaves the machine running.
    pub fn launch(
        &self,
        (door, keeper): (&Door, Channel),
        (programs, guest): (&Programs, &Guest),
        workspace: &[PathBuf],
    ) -> Result<Running> {
        let (store, scratch) = (self.folder.join("store.img"), self.folder.join("scratch.img"));
        if !store.exists() {
            make_disk(programs, &store, &["-E", "lazy_journal_init=1"]).step("make Docker's disk")?;
        }
        make_disk(programs, &scratch, &["-O", "^has_journal"]).step("make the microVM's disk")?;
        let accelerator = guest.accelerator();
        let shown = |source: &Path, name: &str, is_writable| Bind {
            source: source.to_owned(),
            target: Path::new(QUARTERS).join(name),
            is_writable,
        };
        let mut binds = vec![
            shown(&guest.folder, "guest", false),
            shown(&programs.virtiofsd, "virtiofsd", false),
            shown(&store, "store.img", true),
            shown(&scratch, "scratch.img", true),
        ];
        if accelerator == Accelerator::Kvm {
            binds.push(Bind { source: "/dev/kvm".into(), target: "/dev/kvm".into(), is_writable: true });
        }
        // The guest gets the workspace only as a command's view shows it.
        let is_outermost = |root: &&PathBuf| !workspace.iter().any(|other| other != *root && root.starts_with(other));
        let cover =
            |root: &PathBuf| Bind { source: self.folder.join("empty"), target: root.clone(), is_writable: false };
        binds.extend(workspace.iter().filter(is_outermost).map(cover));

        let listener = File::open(&self.folder).and_then(|folder| Listener::bind(folder, SOCKET));
        let listener = listener.step("make the microVM's socket")?;
        let log = File::create(self.folder.join(LOG)).step("make the microVM's log")?;
        let mut words = role("boot", [passed_on(&listener)?, passed_on(&log)?]);
        words.extend([programs.qemu.clone().into(), accelerator.name().into(), workspace.len().to_string().into()]);
        let command = Command {
            words,
            folder: "/".into(),
            read_only: vec![proc()],
            binds,
            on_overlay: true,
            ..Command::default()
        };
        launch(door, keeper, &command)
    }

    /// Waits for the machine that [`launch`](Self::launch) has started.
    pub fn finish(self) -> Result<Link> {
        let log = self.folder.join(LOG);
        Link::connect(&self.folder)?.ok_or_else(|| {
            let text = String::from_utf8_lossy(&fs::read(&log).unwrap_or_default()).into_owned();
            let last = text.lines().last().unwrap_or_default().escape_debug();
            SandboxError::Step { step: "boot its microVM".into(), cause: format!("{last}; see {}", log.display()) }
        })
    }
}

impl Link {
    /// `None` if no machine runs in `folder`. It waits for one that is booting, or paused.
    pub fn connect(folder: &Path) -> Result<Option<Self>> {
        let connect = || match File::open(folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            folder => folder.and_then(|folder| Channel::connect(folder, SOCKET)).step("reach its microVM"),
        };
        let Some((control, line)) = connect()?.zip(connect()?) else { return Ok(None) };
        let link = Self { control, line: Some(line), report: None, terminal: None, log: folder.join(LOG) };
        Ok(link.settle(None).then_some(link))
    }

    fn settle(&self, limit: Option<Duration>) -> bool {
        let answers = || wire::wait(&[Some((self.control.as_fd(), PollFlags::IN))], limit);
        self.control.send(&Request::Settle).is_ok()
            && answers().is_ok_and(|ready| !ready[0].is_empty())
            && matches!(self.control.receive(), Ok(Some(true)))
    }

    /// Starts `command` in the guest, with `workspace` as the view behind `door` has it.
    pub fn launch(&mut self, door: &Door, keeper: Channel, command: Command, workspace: &[PathBuf]) -> Result<Running> {
        let line = self.line.take().ok_or(SandboxError::Gone)?;
        let (report, far_end) = Channel::pair().step("make a socket")?;
        self.report = Some(report);
        self.terminal = termios::tcgetattr(stdin()).ok().filter(|_| termios::isatty(stdout()));
        let mut words = role("stand-in", [passed_on(&line)?, passed_on(&far_end)?]);
        words.push(workspace.len().to_string().into());
        words.extend(workspace.iter().map(Into::into).chain(command.words));
        let prefixed =
            |(name, value): (OsString, OsString)| ([VARIABLE_PREFIX.into(), name].into_iter().collect(), value);
        let environment = command.environment.into_iter().map(prefixed).collect();
        let read_only = command.read_only.into_iter().chain([proc()]).collect();
        launch(door, keeper, &Command { words, environment, read_only, ..command })
    }

    /// Turns the stand-in's outcome into the command's. Afterwards, a command that was killed writes no more.
    pub fn conclude(&mut self, outcome: Outcome) -> Outcome {
        if !matches!(outcome.ending, Ending::Exited(_) | Ending::NotStarted(_)) {
            if termios::tcgetpgrp(stdin()) == Ok(rustix::process::getpgrp()) {
                let _ = self.terminal.take().map(|before| termios::tcsetattr(stdin(), OptionalActions::Now, &before));
            }
            self.settle(Some(LONGEST_SETTLING));
            return outcome;
        }
        let lost = || Ending::Failed(format!("the microVM ended unexpectedly; its log is {}", self.log.display()));
        let reported = self.report.take().and_then(|report| report.receive().ok().flatten());
        Outcome { ending: reported.unwrap_or_else(lost), ..outcome }
    }
}

/// virtiofsd has no sandbox of its own here. With a writable `/proc` in reach, a guest could write to its memory.
fn proc() -> PathBuf {
    "/proc".into()
}

fn role(name: &str, descriptors: [OsString; 2]) -> Vec<OsString> {
    [own_program().into(), VM_COMMAND.into(), name.into()].into_iter().chain(descriptors).collect()
}

fn make_disk(programs: &Programs, disk: &Path, options: &[&str]) -> io::Result<()> {
    let partial = disk.with_extension("partial");
    File::create(&partial)?.set_len(DISK_SIZE)?;
    programs::run(process::Command::new(&programs.mkfs).args(["-q", "-F", "-m", "0"]).args(options).arg(&partial))?;
    fs::rename(partial, disk)
}
