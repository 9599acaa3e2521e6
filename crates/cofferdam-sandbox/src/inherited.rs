//! The descriptors that a command inherits.
//!
//! Each refers to the host's own, writable mounts, and `/proc/self/fd` would open it anew with any access. So a file
//! that was given for reading is swapped for a read-only twin, and a folder is not passed on.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::path::PathBuf;

use rustix::fs::{Access, FileType, OFlags, Stat};
use rustix::mount::MountAttrFlags;

use crate::error::Step;
use crate::mounts::{self, READ_ONLY};
use crate::{Result, sys};

#[derive(Default)]
pub(crate) struct Inherited {
    pub numbers: Vec<RawFd>,
    read_only_files: Vec<(BorrowedFd<'static>, PathBuf)>,
    terminal: Option<PathBuf>,
}

/// A file and the read-only twin that the command got in its place.
pub(crate) struct Twin {
    pub original: File,
    pub copy: File,
}

impl Inherited {
    pub fn survey() -> Result<Self> {
        let mut found = Self::default();
        for entry in fs::read_dir("/proc/self/fd").step("list the open files")?.flatten() {
            let number = entry.file_name().to_str().and_then(|name| name.parse().ok());
            if let Some(fd) = number.and_then(sys::inherited_descriptor) {
                found.add(fd, entry.path()).step("inspect an open file")?;
            }
        }
        Ok(found)
    }

    fn add(&mut self, fd: BorrowedFd<'static>, link: PathBuf) -> io::Result<()> {
        let stat = rustix::fs::fstat(fd)?;
        match FileType::from_raw_mode(stat.st_mode) {
            FileType::Directory if fd.as_raw_fd() <= 2 => return Err(io::ErrorKind::IsADirectory.into()),
            FileType::Directory => return Ok(()),
            FileType::RegularFile if stat.st_nlink > 0 && is_for_reading(fd)? && could_change(&stat, &link) => {
                self.read_only_files.push((fd, fs::read_link(link)?));
            }
            FileType::CharacterDevice if self.terminal.is_none() && rustix::termios::isatty(fd) => {
                self.terminal = Some(fs::read_link(link)?);
            }
            _ => {}
        }
        self.numbers.push(fd.as_raw_fd());
        Ok(())
    }

    pub fn needs_the_hosts_mounts(&self) -> bool {
        self.terminal.is_some() || !self.read_only_files.is_empty()
    }

    /// A mount of the user's terminal, for programs that look its name up. To be called in the workshop.
    pub fn console(&self) -> Option<OwnedFd> {
        mounts::bind(self.terminal.as_ref()?, MountAttrFlags::MOUNT_ATTR_NOSUID).ok()
    }

    /// To be called in the workshop.
    pub fn swap_for_twins(&self) -> Result<Vec<Twin>> {
        let swap = |(fd, path): &(BorrowedFd<'static>, PathBuf)| {
            twin(*fd, path).step(format_args!("pass {} on read-only", path.display()))
        };
        self.read_only_files.iter().map(swap).collect()
    }
}

/// Closes all that was inherited beyond the standard streams, so that a daemon keeps no caller's pipe open.
pub fn close_inherited() -> Result<()> {
    let numbers = fs::read_dir("/proc/self/fd").step("list the open files")?.flatten();
    let numbers: Vec<RawFd> = numbers.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for number in numbers.into_iter().filter(|&number| number > 2 && sys::inherited_descriptor(number).is_some()) {
        // SAFETY: it was inherited, so nothing in this program owns it.
        unsafe { rustix::io::close(number) };
    }
    Ok(())
}

impl Twin {
    /// The caller's shell may go on reading where the command stopped.
    pub fn pass_position_back(mut self) {
        if let Ok(position) = self.copy.stream_position() {
            let _ = self.original.seek(SeekFrom::Start(position));
        }
    }
}

fn is_for_reading(fd: BorrowedFd<'_>) -> io::Result<bool> {
    Ok(rustix::fs::fcntl_getfl(fd)? & OFlags::ACCMODE == OFlags::RDONLY)
}

fn could_change(stat: &Stat, link: &std::path::Path) -> bool {
    stat.st_uid == rustix::process::geteuid().as_raw() || rustix::fs::access(link, Access::WRITE_OK).is_ok()
}

fn twin(fd: BorrowedFd<'static>, path: &std::path::Path) -> io::Result<Twin> {
    let mut original = File::from(fd.try_clone_to_owned()?);
    let mount = mounts::bind(path, READ_ONLY)?;
    let mut copy = File::open(format!("/proc/self/fd/{}", mount.as_raw_fd()))?;
    let (was, is) = (rustix::fs::fstat(&original)?, rustix::fs::fstat(&copy)?);
    if (was.st_dev, was.st_ino) != (is.st_dev, is.st_ino) {
        return Err(io::Error::other("another file has that name now"));
    }
    copy.seek(SeekFrom::Start(original.stream_position()?))?;
    sys::replace_inherited(fd, &copy)?;
    Ok(Twin { original, copy })
}
