//! Copies trees that a command made. Modification times are kept, because build tools go by them.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use cofferdam_core::RepoPath;
use rustix::fs::{self, FileType, Mode, Timespec, Timestamps, XattrFlags};
use rustix::io::Errno;

use crate::error::Doing;
use crate::folder::{DEEPEST, kind};
use crate::overlay::{OPAQUE, is_opaque, is_whiteout};
use crate::{Folder, Result};

/// What to do with the whiteouts and opaque marks of an upper folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Marks {
    Keep,
    Drop,
}

/// Copies `from` into the folder `to`, under the same name. An upper folder keeps its meaning.
pub fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    let name = from.file_name().unwrap_or_default().as_bytes();
    let attempt = || copy(&Folder::open(&from.with_file_name("."))?, name, &Folder::open(to)?, name, Marks::Keep);
    attempt().doing("copy", from.display())
}

/// Special files, and what vanishes during the copy, are left out.
pub(crate) fn copy(from: &Folder, name: &[u8], to: &Folder, new_name: &[u8], marks: Marks) -> io::Result<()> {
    copy_at_depth(from, name, to, new_name, marks, 0)
}

fn copy_at_depth(
    from: &Folder,
    name: &[u8],
    to: &Folder,
    new_name: &[u8],
    marks: Marks,
    depth: usize,
) -> io::Result<()> {
    let Some(stat) = from.stat(name)? else { return Ok(()) };
    let mode = Mode::from_raw_mode(stat.st_mode & 0o777);
    match kind(&stat) {
        FileType::Directory if depth > DEEPEST + 2 => Err(Errno::LOOP.into()),
        FileType::Directory => {
            let Some(source) = from.folder(name)? else { return Ok(()) };
            let target = to.make(&RepoPath::new(new_name))?;
            if marks == Marks::Keep && is_opaque(&source) {
                fs::fsetxattr(&target, OPAQUE, b"y", XattrFlags::empty())?;
            }
            for (name, _) in &source.list()? {
                copy_at_depth(&source, name, &target, name, marks, depth + 1)?;
            }
            Ok(fs::fchmod(target, if depth == 0 { mode | Mode::RWXU } else { mode })?)
        }
        FileType::RegularFile => {
            let Some((mut source, _)) = from.file(name)? else { return Ok(()) };
            let mut target = to.create(new_name)?;
            io::copy(&mut source, &mut target)?;
            let modified = Timespec { tv_sec: stat.st_mtime, tv_nsec: stat.st_mtime_nsec as _ };
            fs::fchmod(&target, mode)?;
            Ok(fs::futimens(target, &Timestamps { last_access: modified, last_modification: modified })?)
        }
        FileType::Symlink => Ok(fs::symlinkat(from.read_link(name)?.as_bytes(), to, new_name)?),
        _ if marks == Marks::Keep && is_whiteout(&stat) => {
            Ok(fs::mknodat(to, new_name, FileType::CharacterDevice, Mode::empty(), 0)?)
        }
        _ => Ok(()),
    }
}
