//! The system calls that rustix and nix don't wrap safely.

use std::ffi::{c_char, c_int, c_long, c_uint};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::panic::{self, AssertUnwindSafe};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::mount::MountAttrFlags;
use rustix::process::Pid;
use rustix::thread::UnshareFlags;

pub(crate) fn checked(result: impl Into<c_long>) -> io::Result<c_long> {
    match result.into() {
        -1 => Err(io::Error::last_os_error()),
        value => Ok(value),
    }
}

/// Runs `child` in a copy of this process, in new `namespaces`. The copy exits without running any destructor.
///
/// Refuses in a process that has threads, whose locks the copy would inherit held.
pub(crate) fn fork(namespaces: UnshareFlags, child: impl FnOnce()) -> io::Result<Pid> {
    wait_until_single_threaded()?;
    let flags = c_long::from(namespaces.bits()) | c_long::from(libc::SIGCHLD);
    // SAFETY: with no stack and no CLONE_VM this is fork(2), and the one thread there is holds no lock.
    let pid = checked(unsafe { libc::syscall(libc::SYS_clone, flags, 0usize, 0usize, 0usize, 0usize) })?;
    Pid::from_raw(pid as i32).ok_or(()).or_else(|()| {
        let status = c_int::from(panic::catch_unwind(AssertUnwindSafe(child)).is_err());
        // SAFETY: `_exit` runs no handler, so nothing that the parent also owns is released twice.
        unsafe { libc::_exit(status) }
    })
}

/// A thread that has just been joined still counts for a moment.
fn wait_until_single_threaded() -> io::Result<()> {
    for _ in 0..500 {
        // SAFETY: unsharing CLONE_THREAD changes nothing; the kernel only checks that there is no other thread.
        match unsafe { rustix::thread::unshare_unsafe(UnshareFlags::from_bits_retain(libc::CLONE_THREAD as u32)) } {
            Ok(()) => return Ok(()),
            // A container may forbid the call itself.
            Err(Errno::PERM | Errno::NOSYS) if std::fs::read_dir("/proc/self/task")?.count() == 1 => return Ok(()),
            Err(_) => std::thread::sleep(std::time::Duration::from_millis(2)),
        }
    }
    Err(io::Error::other("the calling process has threads"))
}

/// Gives this process a mount namespace of its own, copied from the one it is in.
pub(crate) fn unshare_mounts() -> io::Result<()> {
    // SAFETY: the descriptor table stays shared, which is the one thing that other code relies on.
    Ok(unsafe { rustix::thread::unshare_unsafe(UnshareFlags::NEWNS) }?)
}

/// Adds attributes to a mount and to every mount below it.
pub(crate) fn restrict_mount(mount: impl AsFd, attributes: MountAttrFlags) -> io::Result<()> {
    let request = libc::mount_attr { attr_set: attributes.bits().into(), attr_clr: 0, propagation: 0, userns_fd: 0 };
    let flags = libc::AT_EMPTY_PATH | libc::AT_RECURSIVE;
    let fd = mount.as_fd().as_raw_fd();
    // SAFETY: the kernel reads `size_of_val(&request)` bytes of `request`, which outlives the call.
    checked(unsafe { libc::syscall(libc::SYS_mount_setattr, fd, c"".as_ptr(), flags, &request, size_of_val(&request)) })
        .map(drop)
}

pub(crate) fn bring_loopback_up() -> io::Result<()> {
    let socket = rustix::net::socket(rustix::net::AddressFamily::INET, rustix::net::SocketType::DGRAM, None)?;
    let mut request = libc::ifreq {
        ifr_name: [0; libc::IFNAMSIZ],
        ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_flags: (libc::IFF_UP | libc::IFF_RUNNING) as i16 },
    };
    request.ifr_name[..2].copy_from_slice(&[b'l' as c_char, b'o' as c_char]);
    // SAFETY: SIOCSIFFLAGS reads one `ifreq`, whose name ends in a NUL.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS, &request) }).map(drop)
}

/// Closes every descriptor but those in `kept`.
///
/// # Safety
///
/// Whatever owns one of the others must never be used or dropped again, as in the child of [`fork`].
pub(crate) unsafe fn close_all_but(kept: impl IntoIterator<Item = RawFd>) {
    let mut kept: Vec<c_uint> = kept.into_iter().map(RawFd::cast_unsigned).collect();
    kept.sort_unstable();
    let mut first = 0;
    for end in kept.into_iter().chain([c_uint::MAX]) {
        if first < end {
            // SAFETY: the caller vouches that these descriptors have no live owner.
            unsafe { libc::syscall(libc::SYS_close_range, first, end - 1, 0) };
        }
        first = end.saturating_add(1);
    }
}

/// A descriptor that this process inherited, and that an `exec` would pass on.
pub(crate) fn inherited_descriptor(fd: RawFd) -> Option<BorrowedFd<'static>> {
    // SAFETY: F_GETFD only reads flags, and fails on a number that isn't open.
    let flags = checked(unsafe { libc::fcntl(fd, libc::F_GETFD) }).ok()?;
    // SAFETY: all that this program opens is close-on-exec, so no Rust value owns this one and will close it.
    (flags & c_long::from(libc::FD_CLOEXEC) == 0).then(|| unsafe { BorrowedFd::borrow_raw(fd) })
}

/// Takes an inherited descriptor over, so that no later `exec` passes it on.
pub(crate) fn adopt_inherited(number: RawFd) -> io::Result<OwnedFd> {
    let fd = inherited_descriptor(number).filter(|_| number > 2).ok_or(Errno::BADF)?;
    rustix::io::fcntl_setfd(fd, rustix::io::FdFlags::CLOEXEC)?;
    // SAFETY: it had no owner, and now that it is close-on-exec it can't be adopted again.
    Ok(unsafe { OwnedFd::from_raw_fd(number) })
}

/// A new pseudo-terminal's master and slave.
pub(crate) fn open_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    const FLAGS: OFlags = OFlags::RDWR.union(OFlags::NOCTTY).union(OFlags::CLOEXEC);
    let master = rustix::fs::open("/dev/ptmx", FLAGS, Mode::empty())?;
    // SAFETY: neither call touches memory, and TIOCGPTPEER returns a new descriptor.
    let slave = unsafe {
        checked(libc::unlockpt(master.as_raw_fd()))?;
        own(checked(libc::ioctl(master.as_raw_fd(), libc::TIOCGPTPEER, FLAGS.bits()))?)
    };
    Ok((master, slave))
}

/// Makes the inherited descriptor `number` refer to what `replacement` does.
pub(crate) fn replace_inherited(number: BorrowedFd<'static>, replacement: impl AsFd) -> io::Result<()> {
    // SAFETY: `number` stays open, so every borrow of it stays valid.
    checked(unsafe { libc::dup2(replacement.as_fd().as_raw_fd(), number.as_raw_fd()) }).map(drop)
}

/// Takes ownership of the descriptor that a raw system call has just returned.
///
/// # Safety
///
/// `result` must be a new descriptor.
pub(crate) unsafe fn own(result: c_long) -> OwnedFd {
    // SAFETY: being new, it has no other owner.
    unsafe { OwnedFd::from_raw_fd(result as RawFd) }
}

/// Replaces what `ps` shows for this process, so that `pkill -f` aimed at a command doesn't match its warden.
pub(crate) fn set_title(title: &str) {
    unsafe extern "C" {
        static program_invocation_name: *mut u8;
    }
    let room = std::env::args_os().map(|word| word.len() + 1).sum::<usize>();
    // SAFETY: the kernel lays the arguments out end to end from argv[0], in writable memory that no Rust value
    // borrows, and the last byte stays NUL.
    let arguments = unsafe { std::slice::from_raw_parts_mut(program_invocation_name, room.saturating_sub(1)) };
    arguments.fill(0);
    arguments.iter_mut().zip(title.bytes()).for_each(|(slot, byte)| *slot = byte);
}

/// Whether any process has this file open for writing. `file` must be open for reading only.
///
/// Says no where the kernel can't tell, as for a file of another owner.
pub fn is_open_for_writing(file: BorrowedFd<'_>) -> bool {
    const F_SETSIG: c_int = 10;
    let control = |command: c_int, argument: c_int| {
        // SAFETY: F_SETSIG and F_SETLEASE take an integer, and touch no memory.
        checked(unsafe { libc::fcntl(file.as_raw_fd(), command, argument) })
    };
    // A broken lease is announced by SIGIO, which would kill us. SIGURG is ignored.
    match control(F_SETSIG, libc::SIGURG).and_then(|_| control(libc::F_SETLEASE, libc::F_RDLCK)) {
        Ok(_) => {
            let _ = control(libc::F_SETLEASE, libc::F_UNLCK);
            false
        }
        Err(error) => error.kind() == io::ErrorKind::WouldBlock,
    }
}
