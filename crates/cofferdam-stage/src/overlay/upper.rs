//! How overlayfs writes deletions into an upper folder.

use std::os::fd::AsFd;

use cofferdam_core::RepoPath;
use rustix::fs::{self, FileType, Stat};

use crate::error::Doing;
use crate::folder::kind;
use crate::{Folder, Result, Tree};

pub(crate) const MARK_PREFIX: &[u8] = b"user.overlay.";
pub(crate) const OPAQUE: &str = "user.overlay.opaque";

/// A whiteout says that the name is deleted.
pub(crate) fn is_whiteout(stat: &Stat) -> bool {
    kind(stat) == FileType::CharacterDevice && stat.st_rdev == 0
}

/// An opaque folder was deleted and made again: nothing of the lower one shows through.
pub(crate) fn is_opaque(folder: impl AsFd) -> bool {
    let mut value = [0; 1];
    fs::fgetxattr(folder, OPAQUE, &mut value) == Ok(1) && value == *b"y"
}

/// Whether this began as a copy of the lower tree's file or folder.
pub(super) fn is_copied_up(file: impl AsFd) -> bool {
    fs::fgetxattr(file, "user.overlay.origin", &mut [0; 0]).is_ok()
}

/// What the upper folders say about one path.
pub(super) enum Say {
    /// The lower tree shows through.
    Nothing,
    Deleted,
    /// There is an entry, in this folder.
    Holds(Folder),
}

pub(super) fn look_up(uppers: &Tree, path: &RepoPath) -> Result<Say> {
    let (root, rest) = uppers.locate(path)?;
    let mut folder = uppers.roots()[root].1.try_clone().doing("open", path)?;
    let mut names = rest.components().peekable();
    let mut if_absent = Say::Nothing;
    while let Some(name) = names.next() {
        let Some(stat) = folder.stat(name).doing("inspect", path)? else { break };
        if names.peek().is_none() && !is_whiteout(&stat) {
            return Ok(Say::Holds(folder));
        }
        let Some(child) = folder.folder(name).doing("open", path)? else { return Ok(Say::Deleted) };
        if is_opaque(&child) {
            if_absent = Say::Deleted;
        }
        folder = child;
    }
    Ok(if_absent)
}

/// The content of a small file, as a command would see it.
pub(super) fn read_through(uppers: &Tree, lower: &Tree, path: &RepoPath) -> Result<Option<Vec<u8>>> {
    match look_up(uppers, path)? {
        Say::Nothing => lower.read(path),
        Say::Deleted => Ok(None),
        Say::Holds(_) => uppers.read(path),
    }
}
