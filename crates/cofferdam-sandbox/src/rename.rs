//! Makes folder renames work.
//!
//! A rootless overlay refuses to rename a folder that the lower tree has, with EXDEV. `mv` copes; `git mv`,
//! `os.rename` and `fs.renameSync` don't. So renames stop here first, and such a folder is rebuilt in the upper layer.
//! The warden has the command's own view and rights, so this can do nothing that the command could not.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use libc::seccomp_notif;
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, StatxFlags, Timespec, Timestamps};
use rustix::io::Errno;

use crate::seccomp::{RENAMES, UNSUPERVISED};
use crate::supervisor::read_text;
use crate::sys::checked;

const DEEPEST: usize = 256;
const FOLDER: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// Rebuilds in place each folder that the call would move, so that the kernel can then carry it out.
pub(crate) fn prepare(call: &seccomp_notif) -> io::Result<()> {
    let [a, b, c, d, e, _] = call.data.args;
    let here = libc::AT_FDCWD as u64;
    let (from, to, flags) = match RENAMES.iter().position(|&number| number == i64::from(call.data.nr)) {
        Some(0) => ((a, b), (c, d), e as u32),
        Some(1) => ((a, b), (c, d), 0),
        _ => ((here, a), (here, b), 0),
    };
    let locate = |(folder, address): (u64, u64)| Named::locate(call.pid, folder as i32, &read_text(call.pid, address)?);
    let from = locate(from)?;
    let exchanges = flags & libc::RENAME_EXCHANGE != 0;
    if !from.is_folder() && !exchanges {
        return Ok(());
    }
    let to = locate(to)?;
    if mount_id(&from.parent)? == mount_id(&to.parent)? {
        let moved = [Some(&from), exchanges.then_some(&to)];
        moved.into_iter().flatten().filter(|named| named.is_folder()).try_for_each(Named::make_movable)?;
    }
    Ok(())
}

fn mount_id(folder: &OwnedFd) -> io::Result<u64> {
    Ok(fs::statx(folder, "", AtFlags::EMPTY_PATH, StatxFlags::MNT_ID)?.stx_mnt_id)
}

/// A name in a folder.
pub(crate) struct Named {
    parent: OwnedFd,
    name: CString,
}

impl Named {
    /// Resolves a path as process `pid` would, from its descriptor `folder`.
    pub fn locate(pid: u32, folder: i32, path: &[u8]) -> io::Result<Self> {
        let start = match (path.first(), folder) {
            (Some(b'/'), _) => format!("/proc/{pid}/root/"),
            (_, libc::AT_FDCWD) => format!("/proc/{pid}/cwd/"),
            _ => format!("/proc/{pid}/fd/{folder}/"),
        };
        let path = &path[..path.iter().rposition(|&byte| byte != b'/').map_or(0, |last| last + 1)];
        let (parent, name) = path.split_at(path.iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1));
        let parent = fs::open([start.as_bytes(), parent].concat(), OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        Ok(Self { parent, name: CString::new(name)? })
    }

    pub fn is_on_overlay(&self) -> bool {
        fs::fstatfs(&self.parent).is_ok_and(|found| found.f_type == libc::OVERLAYFS_SUPER_MAGIC)
    }

    fn is_folder(&self) -> bool {
        fs::statat(&self.parent, &self.name, AtFlags::SYMLINK_NOFOLLOW)
            .is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode) == FileType::Directory)
    }

    fn make_movable(&self) -> io::Result<()> {
        let (parent, name) = (self.parent.as_fd(), self.name.as_c_str());
        if !self.is_on_overlay() || !is_anchored(parent, name)? {
            return Ok(());
        }
        let spare = CString::new(format!(".cofferdam-rename-{}", std::process::id()))?;
        match transplant(parent, name, parent, &spare, 0) {
            Ok(()) => rename(parent, &spare, parent, name, libc::RENAME_NOREPLACE),
            Err(error) => transplant(parent, &spare, parent, name, 0).and(Err(error)),
        }
    }
}

/// Whether the overlay refuses to move this folder.
fn is_anchored(parent: BorrowedFd<'_>, name: &CStr) -> io::Result<bool> {
    // A change of nothing copies a lower folder up, and a folder that is in both layers reports one link.
    fs::chownat(parent, name, None, None, AtFlags::SYMLINK_NOFOLLOW)?;
    if fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)?.st_nlink != 1 {
        return Ok(false);
    }
    // On btrfs every folder does, so only trying tells.
    let probe = CString::new(format!(".cofferdam-probe-{}", std::process::id()))?;
    match rename(parent, name, parent, &probe, libc::RENAME_NOREPLACE) {
        Ok(()) => rename(parent, &probe, parent, name, libc::RENAME_NOREPLACE).map(|()| false),
        Err(error) => Ok(error.kind() == io::ErrorKind::CrossesDevices),
    }
}

/// Moves a folder entry by entry, into one that may already exist.
fn transplant(from: BorrowedFd<'_>, name: &CStr, to: BorrowedFd<'_>, new_name: &CStr, depth: usize) -> io::Result<()> {
    if depth > DEEPEST {
        return Err(Errno::LOOP.into());
    }
    let source = fs::openat(from, name, FOLDER, Mode::empty())?;
    let stat = fs::fstat(&source)?;
    if stat.st_mode & 0o700 != 0o700 {
        fs::fchmod(&source, Mode::from_raw_mode(stat.st_mode) | Mode::RWXU)?;
    }
    match fs::mkdirat(to, new_name, Mode::RWXU) {
        Ok(()) | Err(Errno::EXIST) => {}
        Err(errno) => return Err(errno.into()),
    }
    let target = fs::openat(to, new_name, FOLDER, Mode::empty())?;
    for entry in fs::Dir::read_from(&source)?.collect::<Result<Vec<_>, _>>()? {
        let child = entry.file_name();
        if child == c"." || child == c".." {
            continue;
        }
        match rename(source.as_fd(), child, target.as_fd(), child, libc::RENAME_NOREPLACE) {
            Err(_) if entry.file_type() == FileType::Directory => {
                transplant(source.as_fd(), child, target.as_fd(), child, depth + 1)?;
            }
            moved => moved?,
        }
    }
    fs::fchmod(&target, Mode::from_raw_mode(stat.st_mode))?;
    let modified = Timespec { tv_sec: stat.st_mtime, tv_nsec: stat.st_mtime_nsec as _ };
    fs::futimens(&target, &Timestamps { last_access: modified, last_modification: modified })?;
    Ok(fs::unlinkat(from, name, AtFlags::REMOVEDIR)?)
}

/// A rename that the filter lets through. An ordinary one would wait for this very process to answer it.
fn rename(from: BorrowedFd<'_>, name: &CStr, to: BorrowedFd<'_>, new_name: &CStr, flags: u32) -> io::Result<()> {
    let (from, to) = (from.as_raw_fd(), to.as_raw_fd());
    // SAFETY: both names are NUL-terminated and outlive the call; the kernel ignores the sixth argument.
    checked(unsafe {
        libc::syscall(libc::SYS_renameat2, from, name.as_ptr(), to, new_name.as_ptr(), flags, UNSUPERVISED)
    })
    .map(drop)
}
