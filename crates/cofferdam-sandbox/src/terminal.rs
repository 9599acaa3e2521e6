//! Job control across the border of a PID namespace, where the caller's process group has no name.

use std::fs::File;

use rustix::io::Errno;
use rustix::process::{self, Pid};
use rustix::stdio::{stdin, stdout};
use rustix::termios::{tcgetpgrp, tcsetpgrp};

/// The process group that a command runs in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Group {
    /// There is no terminal. The command leads a group in a new session, so `kill 0` stays inside.
    Detached,
    /// The caller is a whole foreground job. The command gets the terminal in the warden's group, which a shell inside
    /// can name, and so hand the terminal back to.
    Foreground,
    /// The caller is part of a pipeline or script, which needs the terminal too. The command stays in its group.
    Shared,
}

pub(crate) struct Terminal {
    device: Option<File>,
    pub group: Group,
    /// The group inside that had the terminal when the command was last stopped.
    suspended: Option<Pid>,
    is_lent: bool,
}

/// Each method needs SIGTTOU to be blocked.
impl Terminal {
    pub fn find() -> Self {
        let device = File::open("/dev/tty").ok();
        let is_whole_job = || [stdin(), stdout()].iter().all(|stream| tcgetpgrp(stream) == Ok(process::getpid()));
        let group = match device {
            None => Group::Detached,
            Some(_) if is_whole_job() => Group::Foreground,
            Some(_) => Group::Shared,
        };
        Self { device, group, suspended: None, is_lent: group == Group::Foreground }
    }

    fn holder(&self) -> Option<Pid> {
        tcgetpgrp(self.device.as_ref()?).ok()
    }

    fn give_to(&self, group: Pid) -> bool {
        self.device.as_ref().is_some_and(|device| tcsetpgrp(device, group).is_ok())
    }

    /// To be called when the command has stopped.
    pub fn suspend(&mut self) {
        if std::mem::take(&mut self.is_lent) {
            self.suspended = self.holder();
        }
    }

    /// Lends the terminal again if the shell has given it to us. Returns whether it did.
    pub fn lend(&mut self) -> bool {
        self.is_lent = self.holder() == Some(process::getpgrp()) && self.suspended.is_some_and(|to| self.give_to(to));
        self.is_lent
    }

    /// To be called when the command has ended. In a shared group, a shell inside may have taken it for good.
    pub fn take_back(&self) {
        let is_gone = |holder| process::test_kill_process_group(holder) == Err(Errno::SRCH);
        if self.is_lent || self.holder().is_some_and(is_gone) {
            self.give_to(process::getpgrp());
        }
    }
}

/// For the warden of a [`Group::Foreground`] command.
pub(crate) fn take_over() -> rustix::io::Result<()> {
    process::setpgid(None, None)?;
    tcsetpgrp(stdin(), process::getpid())
}
