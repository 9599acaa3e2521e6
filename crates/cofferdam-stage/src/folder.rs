use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use cofferdam_core::RepoPath;
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;

/// How deep folders may nest in a stage. Walks recurse, and hold a descriptor for each level.
pub(crate) const DEEPEST: usize = 200;

const AS_FOLDER: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

/// An open folder. Its methods take one name, follow no link and never wait on a FIFO.
#[derive(Debug)]
pub struct Folder(OwnedFd);

impl Folder {
    /// Opens a path that is trusted: links in it are followed.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(fs::open(path, AS_FOLDER, Mode::empty())?))
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        self.0.try_clone().map(Self)
    }

    /// `None` if the name is absent or is not a folder.
    pub fn folder(&self, name: &[u8]) -> io::Result<Option<Self>> {
        match fs::openat(self, name, AS_FOLDER | OFlags::NOFOLLOW, Mode::empty()) {
            Ok(fd) => Ok(Some(Self(fd))),
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
            Err(errno) => Err(errno.into()),
        }
    }

    /// The folder at a path below this one, reached name by name.
    pub fn descend(&self, path: &RepoPath) -> io::Result<Option<Self>> {
        let mut reached: Option<Self> = None;
        for name in path.components() {
            if name == b".." {
                return Err(io::Error::new(io::ErrorKind::InvalidInput, "the path leads out of the workspace"));
            }
            match reached.as_ref().unwrap_or(self).folder(name)? {
                Some(folder) => reached = Some(folder),
                None => return Ok(None),
            }
        }
        reached.map_or_else(|| self.try_clone(), Ok).map(Some)
    }

    /// Like [`descend`](Self::descend), making what is missing.
    pub fn make(&self, path: &RepoPath) -> io::Result<Self> {
        path.components().try_fold(self.try_clone()?, |parent, name| {
            match fs::mkdirat(&parent, name, Mode::from_raw_mode(0o777)) {
                Ok(()) | Err(Errno::EXIST) => parent.descend(&RepoPath::new(name))?.ok_or(Errno::NOTDIR.into()),
                Err(errno) => Err(errno.into()),
            }
        })
    }

    /// `None` if the name is absent or is not a regular file.
    pub fn file(&self, name: &[u8]) -> io::Result<Option<(File, Stat)>> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let fd = match fs::openat(self, name, flags, Mode::empty()) {
            Ok(fd) => fd,
            Err(Errno::NOENT | Errno::LOOP | Errno::NXIO) => return Ok(None),
            Err(errno) => return Err(errno.into()),
        };
        let stat = fs::fstat(&fd)?;
        Ok((kind(&stat) == FileType::RegularFile).then(|| (fd.into(), stat)))
    }

    /// A new file that only its owner can read. Fails if the name is taken.
    pub fn create(&self, name: &[u8]) -> io::Result<File> {
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        Ok(fs::openat(self, name, flags, Mode::RUSR | Mode::WUSR)?.into())
    }

    pub fn stat(&self, name: &[u8]) -> io::Result<Option<Stat>> {
        match fs::statat(self, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => Ok(Some(stat)),
            Err(Errno::NOENT) => Ok(None),
            Err(errno) => Err(errno.into()),
        }
    }

    pub fn read_link(&self, name: &[u8]) -> io::Result<RepoPath> {
        Ok(RepoPath::new(fs::readlinkat(self, name, Vec::new())?.into_bytes()))
    }

    /// The names here with their types, sorted.
    pub fn list(&self) -> io::Result<Vec<(Vec<u8>, FileType)>> {
        let mut entries = Vec::new();
        for entry in fs::Dir::read_from(self)? {
            let entry = entry?;
            let name = entry.file_name().to_bytes();
            if name == b"." || name == b".." {
                continue;
            }
            let file_type = match entry.file_type() {
                FileType::Unknown => self.stat(name)?.as_ref().map(kind),
                known => Some(known),
            };
            entries.extend(file_type.map(|file_type| (name.to_vec(), file_type)));
        }
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(entries)
    }
}

impl AsFd for Folder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl From<OwnedFd> for Folder {
    fn from(fd: OwnedFd) -> Self {
        Self(fd)
    }
}

pub(crate) fn kind(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}
