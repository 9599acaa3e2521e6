//! Removes trees that a command made: unreadable, read-only or absurdly deep ones too.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{self, AtFlags, Mode};
use rustix::io::Errno;

use crate::error::Doing;
use crate::{Folder, Result};

/// Below this depth a folder is moved to the top and removed from there, which bounds the recursion.
const DEEPEST_IN_PLACE: usize = 64;

/// Removes whatever is at `path`, if anything.
pub fn remove_tree(path: &Path) -> Result<()> {
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Ok(()) };
    match Folder::open(parent) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        parent => parent.and_then(|parent| remove(&parent, name.as_bytes())).doing("remove", path.display()),
    }
}

pub(crate) fn remove(parent: &Folder, name: &[u8]) -> io::Result<()> {
    let Some(top) = unlink_or_open(parent, name)? else { return Ok(()) };
    let mut lifted = 0;
    loop {
        let lifted_before = lifted;
        empty(&top, &top, 0, &mut lifted)?;
        if lifted == lifted_before {
            return remove_empty(parent, name);
        }
    }
}

fn empty(folder: &Folder, top: &Folder, depth: usize, lifted: &mut u64) -> io::Result<()> {
    for (name, _) in folder.list()? {
        let Some(child) = unlink_or_open(folder, &name)? else { continue };
        if depth < DEEPEST_IN_PLACE {
            empty(&child, top, depth + 1, lifted)?;
            remove_empty(folder, &name)?;
        } else {
            *lifted += 1;
            fs::renameat(folder, &name, top, format!(".lifted-{}", fs::fstat(&child)?.st_ino))?;
        }
    }
    Ok(())
}

/// Unlinks anything but a folder. A folder is opened, with the rights to empty it.
fn unlink_or_open(parent: &Folder, name: &[u8]) -> io::Result<Option<Folder>> {
    match fs::unlinkat(parent, name, AtFlags::empty()) {
        Ok(()) | Err(Errno::NOENT) => Ok(None),
        Err(Errno::ISDIR) => open_up(parent, name),
        Err(errno) => Err(errno.into()),
    }
}

/// Opens a folder of a stage that no process uses, first giving its owner full rights.
pub(crate) fn open_up(parent: &Folder, name: &[u8]) -> io::Result<Option<Folder>> {
    match parent.stat(name)? {
        Some(stat) if crate::folder::kind(&stat).is_dir() && stat.st_mode & 0o700 != 0o700 => {
            fs::chmodat(parent, name, Mode::from_raw_mode(stat.st_mode) | Mode::RWXU, AtFlags::empty())?;
        }
        _ => {}
    }
    parent.folder(name)
}

fn remove_empty(parent: &Folder, name: &[u8]) -> io::Result<()> {
    match fs::unlinkat(parent, name, AtFlags::REMOVEDIR) {
        Ok(()) | Err(Errno::NOENT) => Ok(()),
        Err(errno) => Err(errno.into()),
    }
}
