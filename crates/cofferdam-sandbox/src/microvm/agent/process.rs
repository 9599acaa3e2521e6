//! Starts a command in the guest, as the user, in a cgroup that knows all its processes.

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};

use rustix::fs::{Gid, Mode, Uid};
use rustix::process::{self, Pid, PidfdFlags};

use crate::microvm::wire::Launch;
use crate::sys;

pub(super) struct Cgroup {
    folder: PathBuf,
    /// Polls as urgent when [`is_populated`](Self::is_populated) changes.
    pub events: File,
}

impl Cgroup {
    pub fn new(id: u64) -> io::Result<Self> {
        let folder = PathBuf::from(format!("/sys/fs/cgroup/command-{id}"));
        fs::create_dir(&folder)?;
        Ok(Self { events: File::open(folder.join("cgroup.events"))?, folder })
    }

    pub fn is_populated(&self) -> bool {
        let mut text = [0; 64];
        self.events.read_at(&mut text, 0).is_ok() && text.starts_with(b"populated 1")
    }

    pub fn kill(&self) {
        let _ = fs::write(self.folder.join("cgroup.kill"), "1");
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.folder);
    }
}

/// The agent's ends of the streams don't block.
pub(super) struct Process {
    pub child: Child,
    /// Readable once it has ended.
    pub ending: OwnedFd,
    pub input: Option<OwnedFd>,
    pub outputs: [Option<OwnedFd>; 2],
}

impl Process {
    pub fn start(launch: &Launch, cgroup: &Cgroup) -> io::Result<Self> {
        let (uid, gid, umask) =
            (Uid::from_raw(launch.uid), Gid::from_raw(launch.gid), Mode::from_raw_mode(launch.umask));
        let ((stdin, input), (output, stdout)) = match launch.terminal {
            Some(size) => {
                let (master, slave) = sys::open_terminal()?;
                rustix::termios::tcsetwinsize(&master, size.into())?;
                ((slave.try_clone()?, master.try_clone()?), (master, slave))
            }
            None => (pipe()?, pipe()?),
        };
        let (errors, stderr) = match launch.merges_output {
            true => (None, stdout.try_clone()?),
            false => pipe().map(|(errors, stderr)| (Some(errors), stderr))?,
        };
        // Opening `/dev/stdout` takes the right to the pipe itself.
        [&stdin, &stdout, &stderr].iter().try_for_each(|stream| rustix::fs::fchown(stream, Some(uid), Some(gid)))?;
        [&input, &output].into_iter().chain(&errors).try_for_each(|stream| rustix::io::ioctl_fionbio(stream, true))?;

        let (program, arguments) = launch.words.split_first().ok_or(rustix::io::Errno::NOENT)?;
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(launch.environment.iter().cloned()).current_dir(&launch.folder);
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        let members = File::options().write(true).open(cgroup.folder.join("cgroup.procs"))?;
        let has_terminal = launch.terminal.is_some();
        let prepare = move || {
            rustix::io::write(&members, b"0")?;
            process::setsid()?;
            if has_terminal {
                process::ioctl_tiocsctty(rustix::stdio::stdin())?;
            }
            process::umask(umask);
            rustix::thread::set_thread_res_gid(gid, gid, gid)?;
            Ok(rustix::thread::set_thread_res_uid(uid, uid, uid)?)
        };
        // SAFETY: `prepare` only makes system calls, and allocates nothing.
        let child = unsafe { command.pre_exec(prepare) }.spawn()?;
        let ending = process::pidfd_open(Pid::from_child(&child), PidfdFlags::empty())?;
        Ok(Self { child, ending, input: Some(input), outputs: [Some(output), errors] })
    }
}

fn pipe() -> io::Result<(OwnedFd, OwnedFd)> {
    io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))
}
