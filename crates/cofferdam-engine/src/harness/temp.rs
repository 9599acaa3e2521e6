//! One temporary folder for an agent's commands, which run in a sandbox, and its file tools, which don't.
//!
//! The host's `/tmp` holds other programs' sockets, so the sandbox gets only a folder of its own in there. Each file
//! that a file tool names is put in both, by a hard link: Claude Code refuses to write through a symbolic one.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Component, Path, PathBuf};

use cofferdam_core::RepoPath;
use cofferdam_harness::Call;
use cofferdam_stage::{Folder, remove_tree};
use rustix::fs::{AtFlags, CWD};

use crate::error::Doing;
use crate::workspace::folder_name;
use crate::{EngineError, Result, Workspace};

const TEMP: &str = "/tmp";

/// Gets a path below `/tmp`, the host's `/tmp` and the sandbox's. Returns whether it made a link.
type Work = fn(&Path, &Folder, &Folder) -> io::Result<bool>;

fn users_folder() -> PathBuf {
    Path::new(TEMP).join(format!("cofferdam-{}", rustix::process::geteuid().as_raw()))
}

impl Workspace {
    pub(super) fn shared_temp(&self) -> PathBuf {
        users_folder().join(self.folder.file_name().unwrap_or_default())
    }

    /// Returns the folder with its inode, which changes if a cleaner of `/tmp` has been by.
    pub(crate) fn make_shared_temp(&self) -> Result<(PathBuf, u64)> {
        let make = |folder: &Path| {
            let _ = DirBuilder::new().mode(0o700).create(folder);
            fs::symlink_metadata(folder).doing(format_args!("make {}", folder.display()))
        };
        let (outer, folder) = (make(&users_folder())?, self.shared_temp());
        if !outer.is_dir() || outer.uid() != rustix::process::geteuid().as_raw() || outer.mode() & 0o077 != 0 {
            return Err(EngineError::Refused(format!("{} is not yours alone; remove it", users_folder().display())));
        }
        make(&folder).map(|made| (folder, made.ino()))
    }

    pub(crate) fn remove_shared_temp(&self) -> Result<()> {
        Ok(remove_tree(&self.make_shared_temp()?.0)?)
    }

    /// Before a file tool runs, shows it what commands have left at the paths that it names. Returns whether
    /// any of that is new.
    pub(super) fn bring_out_of_temp(&self, call: &Call) -> Result<bool> {
        self.for_temporary_files(call, |rest, host, shared| {
            let Some(file) = open(shared, rest)? else { return Ok(false) };
            let is_free = Path::new(TEMP).join(rest).symlink_metadata().is_err();
            // A file that the host has of its own is never replaced.
            let is_ours = is_free || open(host, rest)?.is_some_and(|known| is_marked(&known, rest));
            if is_ours { share(&file, host, rest) } else { Ok(false) }
        })
    }

    /// After a file tool has written, shows commands the result.
    pub(super) fn carry_into_temp(&self, call: &Call) -> Result<()> {
        let carry: Work = |rest, host, shared| open(host, rest)?.map_or(Ok(false), |file| share(&file, shared, rest));
        self.for_temporary_files(call, carry).map(drop)
    }

    fn for_temporary_files(&self, call: &Call, work: Work) -> Result<bool> {
        let paths: Vec<&PathBuf> = match call {
            Call::Change(files) => files.iter().map(|file| &file.path).collect(),
            Call::Read(paths) => paths.iter().collect(),
            Call::Misfit { path, .. } => vec![path],
            _ => Vec::new(),
        };
        let mut has_linked = false;
        for rest in paths.into_iter().filter_map(|path| self.within_temp(path)) {
            let (shared, _) = self.make_shared_temp()?;
            let attempt = || work(rest, &Folder::open(TEMP.as_ref())?, &Folder::open(&shared)?);
            has_linked |= attempt().doing(format_args!("share {TEMP}/{} with the sandbox", rest.display()))?;
        }
        Ok(has_linked)
    }

    fn within_temp<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let is_elsewhere =
            [self.root(), &self.locations.home, &users_folder()].iter().any(|place| path.starts_with(place));
        let is_plain = |rest: &&Path| {
            rest.file_name().is_some() && rest.components().all(|part| matches!(part, Component::Normal(_)))
        };
        path.strip_prefix(TEMP).ok().filter(is_plain).filter(|_| !is_elsewhere)
    }
}

/// The regular file at `path`, reached through no symbolic link.
fn open(root: &Folder, path: &Path) -> io::Result<Option<File>> {
    let (folder, name) = split(path);
    let found = root.descend(&folder)?.map(|folder| folder.file(name)).transpose()?;
    Ok(found.flatten().map(|(file, _)| file))
}

fn share(file: &File, root: &Folder, path: &Path) -> io::Result<bool> {
    let is_new = link(file, root, path)?;
    mark(file, path).map(|()| is_new)
}

/// Gives `file` the name `path`, in place of whatever has it. Returns false if it had that name already.
fn link(file: &File, root: &Folder, path: &Path) -> io::Result<bool> {
    let (folder, name) = split(path);
    let (folder, own) = (root.make(&folder)?, file.metadata()?);
    if folder.stat(name)?.is_some_and(|known| known.st_ino == own.ino()) {
        return Ok(false);
    }
    let _ = rustix::fs::unlinkat(&folder, name, AtFlags::empty());
    rustix::fs::linkat(CWD, format!("/proc/self/fd/{}", file.as_raw_fd()), &folder, name, AtFlags::SYMLINK_FOLLOW)?;
    Ok(true)
}

/// A third link, out of the sandbox's reach, tells which of the host's files are an agent's.
fn mark(file: &File, path: &Path) -> io::Result<()> {
    link(file, &Folder::open(&users_folder())?, &mark_of(path)).map(drop)
}

fn is_marked(file: &File, path: &Path) -> bool {
    let mark = users_folder().join(mark_of(path)).symlink_metadata();
    mark.is_ok_and(|mark| file.metadata().is_ok_and(|own| own.ino() == mark.ino()))
}

fn mark_of(path: &Path) -> PathBuf {
    Path::new("shared").join(folder_name(path))
}

fn split(path: &Path) -> (RepoPath, &[u8]) {
    let folder = RepoPath::new(path.parent().unwrap_or(path).as_os_str().as_bytes());
    (folder, path.file_name().unwrap_or_default().as_bytes())
}
