//! Answers the few system calls that the filter stops because an overlay would get them wrong.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;

use libc::{seccomp_notif, seccomp_notif_resp};
use rustix::io::Errno;

use crate::rename::{self, Named};
use crate::seccomp::{LINK, RENAMES, WATCHES};
use crate::sys::checked;

const PAGE: u64 = 4096;

pub(crate) struct Supervisor(OwnedFd);

pub(crate) enum Served {
    /// A process has begun to watch files.
    Watch,
    NoProcessLeft,
    Other,
}

impl Supervisor {
    pub fn new(listener: OwnedFd) -> Self {
        const SET_FLAGS: libc::Ioctl = 0x4008_2104;
        const SYNC_WAKE_UP: libc::c_ulong = 1;
        // SAFETY: the argument is an integer. Kernels before 6.6 refuse it, and only switch processes more slowly.
        unsafe { libc::ioctl(listener.as_raw_fd(), SET_FLAGS, SYNC_WAKE_UP) };
        Self(listener)
    }

    /// Answers one waiting call.
    pub fn serve(&self) -> Served {
        // SAFETY: the struct is plain integers, and the kernel wants it zeroed.
        let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: this request fills one `seccomp_notif`.
        match checked(unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) }) {
            Ok(_) => {}
            // The caller was interrupted, and will call again.
            Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EINTR)) => return Served::Other,
            Err(_) => return Served::NoProcessLeft,
        }
        let number = i64::from(call.data.nr);
        let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        let mut answer = seccomp_notif_resp { id: call.id, val: 0, error: 0, flags };
        // Whatever goes wrong here, the kernel's own answer to the call is the right one to give.
        if RENAMES.contains(&number) {
            let _ = rename::prepare(&call);
        } else if number == LINK.0 && links_git_object(&call).unwrap_or(false) {
            (answer.flags, answer.error) = (0, -libc::EXDEV);
        }
        // SAFETY: this request reads one `seccomp_notif_resp`.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &answer) };
        if WATCHES.contains(&number) { Served::Watch } else { Served::Other }
    }
}

impl AsFd for Supervisor {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A local `git clone` links each object, and dies if the link's inode number differs from its source's, as it does on
/// an overlay. Told that linking is impossible, it copies. Git's own new objects are named `tmp_…`, and are left alone.
fn links_git_object(call: &seccomp_notif) -> io::Result<bool> {
    let source = read_text(call.pid, call.data.args[LINK.1])?;
    let mut names = source.rsplit(|&byte| byte == b'/');
    let is_new = names.next().is_some_and(|name| name.starts_with(b"tmp_"));
    let is_object = names.clone().take(3).any(|name| name == b"objects") && names.any(|name| name.ends_with(b".git"));
    Ok(is_object && !is_new && Named::locate(call.pid, libc::AT_FDCWD, &source)?.is_on_overlay())
}

/// The text that an argument of process `pid` points to.
pub(crate) fn read_text(pid: u32, address: u64) -> io::Result<Vec<u8>> {
    let memory = File::open(format!("/proc/{pid}/mem"))?;
    let mut text = Vec::new();
    while text.len() < libc::PATH_MAX as usize {
        // One page at a time, since the next may not be mapped.
        let next = address.wrapping_add(text.len() as u64);
        let mut page = vec![0; (PAGE - next % PAGE) as usize];
        memory.read_exact_at(&mut page, next)?;
        let end = page.iter().position(|&byte| byte == 0);
        text.extend(&page[..end.unwrap_or(page.len())]);
        if end.is_some() {
            return Ok(text);
        }
    }
    Err(Errno::NAMETOOLONG.into())
}
