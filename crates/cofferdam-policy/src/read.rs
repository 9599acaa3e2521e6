//! Gets a policy file's bytes. Only a name that isn't there counts as absent.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use crate::error::shown;
use crate::{PolicyError, Result};

pub(crate) const MAX_SIZE: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Links {
    Follow,
    /// A repository's link could lead to a file that no rule protects, or to a secret that an error would quote.
    Refuse,
}

/// Stops one byte past [`MAX_SIZE`], which is enough to tell that a file is too large.
pub(crate) fn read(path: &Path, links: Links) -> Result<Option<Vec<u8>>> {
    let content = open(path, links).and_then(|file| file.map(content).transpose());
    content.map_err(|cause| PolicyError::Unreadable { file: shown(path), cause })
}

fn open(path: &Path, links: Links) -> io::Result<Option<File>> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    match rustix::fs::open(path, flags | OFlags::NOFOLLOW, Mode::empty()) {
        Ok(fd) => Ok(Some(fd.into())),
        Err(Errno::NOENT | Errno::NOTDIR) => Ok(None),
        Err(Errno::LOOP) if links == Links::Refuse => Err(io::Error::other("it is a link; make it a regular file")),
        Err(Errno::LOOP) => match rustix::fs::open(path, flags, Mode::empty()) {
            Err(Errno::NOENT) => Err(io::Error::other("it is a link that leads nowhere")),
            opened => Ok(Some(opened?.into())),
        },
        Err(errno) => Err(errno.into()),
    }
}

fn content(file: File) -> io::Result<Vec<u8>> {
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        let kind = if metadata.is_dir() { "a folder" } else { "a FIFO or a device" };
        return Err(io::Error::other(format!("it is {kind}, not a regular file")));
    }
    let mut content = Vec::with_capacity(4096);
    file.take(MAX_SIZE as u64 + 1).read_to_end(&mut content)?;
    Ok(content)
}
