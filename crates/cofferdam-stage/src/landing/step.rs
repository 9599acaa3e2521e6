//! The steps of a landing, forwards and backwards.
//!
//! Step `n` owns the scratch name `n`: first for the file that it will put in the tree, then for what that pushed out.
//! Whether a step was taken can be read from the two folders alone, so the journal needs no updates.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::thread::sleep;
use std::time::{Duration, Instant};

use cofferdam_core::RepoPath;
use rustix::fs::{self, AtFlags, Mode, RenameFlags, Timespec, Timestamps, UTIME_NOW};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::scratch::Site;
use crate::error::Doing;
use crate::{Folder, Identity, Result, StageError};

const PATIENCE_WITH_GIT: Duration = Duration::from_secs(3);
const PATIENCE_WITH_WRITERS: Duration = Duration::from_millis(500);
const PAUSE: Duration = Duration::from_millis(2);

#[derive(Serialize, Deserialize)]
pub(super) struct Step {
    pub path: RepoPath,
    pub action: Action,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Action {
    Lock {
        placed: Identity,
    },
    Put {
        placed: Identity,
        found: Option<Identity>,
    },
    Delete {
        found: Identity,
    },
    /// The plan rests on this file, which stays as it is.
    Keep {
        found: Identity,
    },
    MakeFolder,
    /// Only if it holds nothing but `along`. Otherwise it stays, unless something `is_required` to take its place.
    RemoveFolder {
        along: Vec<RepoPath>,
        is_required: bool,
    },
    SetMode {
        from: u32,
        to: u32,
    },
}

pub(super) fn slot_name(number: usize) -> String {
    number.to_string()
}

/// Where a replaced file goes on a filesystem that can't exchange two names.
fn second_slot_name(number: usize) -> String {
    format!("{number}.old")
}

pub(super) fn take(steps: &[Step], site: &Site) -> Result<()> {
    steps.iter().enumerate().try_for_each(|(number, step)| step.take(number, site))
}

/// Fails if a file was written between the last look at it and its rename, or is being written now.
pub(super) fn verify(steps: &[Step], site: &Site, has_writer: fn(BorrowedFd<'_>) -> bool) -> Result<()> {
    let deadline = Instant::now() + PATIENCE_WITH_WRITERS;
    for (number, step) in steps.iter().enumerate() {
        let scratch = site.scratch(&step.path)?;
        let Some(slot) = step.displaced(number, scratch)? else { continue };
        // An editor that opened the file just before the rename has yet to write to it.
        if let Ok(Some((file, _))) = scratch.file(slot.as_bytes()) {
            while has_writer(file.as_fd()) && Instant::now() < deadline {
                sleep(PAUSE);
            }
        }
        if !step.is_as_planned(scratch, slot.as_bytes())? {
            return Err(StageError::Raced(step.path.clone()));
        }
    }
    Ok(())
}

/// Safe to repeat, and for steps that were never taken.
pub(super) fn take_back(steps: &[Step], site: &Site) -> Result<()> {
    steps.iter().enumerate().rev().try_for_each(|(number, step)| step.take_back(number, site))
}

pub(super) fn release_locks(steps: &[Step], site: &Site) {
    for (number, step) in steps.iter().enumerate().filter(|(_, step)| matches!(step.action, Action::Lock { .. })) {
        // A lock that can't be removed makes git itself say so.
        let _ = step.take_back(number, site);
    }
}

pub(super) fn touch(paths: &[RepoPath], site: &Site) {
    let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
    for path in paths {
        if let Ok(parent) = site.parent(path) {
            let times = Timestamps { last_access: now, last_modification: now };
            let _ = fs::utimensat(parent, path.name(), &times, AtFlags::SYMLINK_NOFOLLOW);
        }
    }
}

impl Step {
    fn take(&self, number: usize, site: &Site) -> Result<()> {
        let (path, name, slot) = (&self.path, self.path.name(), slot_name(number));
        if let Action::SetMode { to, .. } = self.action {
            return set_mode(site, path, to);
        }
        let (parent, scratch) = (site.parent(path)?, site.scratch(path)?);
        let moved = match &self.action {
            Action::Lock { .. } => return lock(scratch, &slot, &parent, path),
            Action::Put { found: None, .. } => move_to_vacant(scratch, slot.as_bytes(), &parent, name),
            Action::MakeFolder => match fs::mkdirat(&parent, name, Mode::from_raw_mode(0o777)) {
                Err(Errno::EXIST) if matches!(parent.folder(name), Ok(Some(_))) => Ok(()),
                made => made,
            },
            Action::RemoveFolder { is_required: false, .. } if !self.is_as_planned(&parent, name)? => Ok(()),
            _ if !self.is_as_planned(&parent, name)? => Err(Errno::EXIST),
            Action::Keep { .. } => Ok(()),
            Action::Put { .. } => match fs::renameat_with(scratch, &slot, &parent, name, RenameFlags::EXCHANGE) {
                Err(Errno::INVAL) => fs::renameat(&parent, name, scratch, second_slot_name(number))
                    .and_then(|()| move_to_vacant(scratch, slot.as_bytes(), &parent, name)),
                exchanged => exchanged,
            },
            _ => fs::renameat(&parent, name, scratch, &slot),
        };
        match moved {
            Err(Errno::EXIST | Errno::NOENT) => Err(StageError::Raced(path.clone())),
            moved => moved.doing("land", path),
        }
    }

    /// Whether `name` is what this step set out to push aside.
    fn is_as_planned(&self, folder: &Folder, name: &[u8]) -> Result<bool> {
        match &self.action {
            Action::Put { found: Some(found), .. } | Action::Delete { found } | Action::Keep { found } => {
                holds(folder, name, found)
            }
            Action::RemoveFolder { along, .. } => folder.folder(name).and_then(|doomed| {
                let Some(doomed) = doomed else { return Ok(false) };
                Ok(doomed.list()?.iter().all(|(name, _)| along.iter().any(|known| known.as_bytes() == name)))
            }),
            _ => Ok(true),
        }
        .doing("inspect", &self.path)
    }

    /// The scratch name of what this step pushed out of the tree, if it has.
    fn displaced(&self, number: usize, scratch: &Folder) -> Result<Option<String>> {
        let slot = slot_name(number);
        let slot = match &self.action {
            Action::Delete { .. } | Action::RemoveFolder { .. } => slot,
            Action::Put { placed, found: Some(_) } => {
                match scratch.stat(slot.as_bytes()).doing("inspect", &self.path)? {
                    Some(stat) if Identity::from(&stat).inode != placed.inode => slot,
                    _ => second_slot_name(number),
                }
            }
            _ => return Ok(None),
        };
        Ok(scratch.stat(slot.as_bytes()).doing("inspect", &self.path)?.map(|_| slot))
    }

    fn take_back(&self, number: usize, site: &Site) -> Result<()> {
        let (path, name) = (&self.path, self.path.name());
        if let Action::SetMode { from, .. } = self.action {
            return set_mode(site, path, from)
                .or_else(|error| matches!(error, StageError::Raced(_)).then_some(()).ok_or(error));
        }
        let scratch = site.scratch(path)?;
        let displaced = self.displaced(number, scratch)?;
        let parent = match (site.tree.parent(path)?, &displaced) {
            (Some(parent), _) => parent,
            (None, Some(_)) => site.tree.make_parent(path)?,
            (None, None) => return Ok(()),
        };
        match &self.action {
            // One that holds something of the user's by now stays.
            Action::MakeFolder => drop(fs::unlinkat(&parent, name, AtFlags::REMOVEDIR).ok()),
            // So does a file that the user has edited since.
            Action::Lock { placed } | Action::Put { placed, .. }
                if holds(&parent, name, placed).doing("inspect", path)? =>
            {
                return match &displaced {
                    Some(slot) => fs::renameat(scratch, slot, &parent, name),
                    None => fs::unlinkat(&parent, name, AtFlags::empty()),
                }
                .doing("restore", path);
            }
            _ => {}
        }
        let Some(slot) = displaced else { return Ok(()) };
        match move_to_vacant(scratch, slot.as_bytes(), &parent, name) {
            Err(Errno::EXIST) if self.is_as_planned(scratch, slot.as_bytes())? => Ok(()),
            // Both the old and the new file were edited, and neither edit may be lost.
            Err(Errno::EXIST) => {
                let beside = [name, format!(".cofferdam-rescued-{}", std::process::id()).as_bytes()].concat();
                move_to_vacant(scratch, slot.as_bytes(), &parent, &beside).doing("restore", path)
            }
            moved => moved.doing("restore", path),
        }
    }
}

/// Leaves the ctime out, which a rename changes.
fn holds(folder: &Folder, name: &[u8], expected: &Identity) -> io::Result<bool> {
    Ok(folder
        .stat(name)?
        .is_some_and(|stat| Identity { changed: expected.changed, ..Identity::from(&stat) } == *expected))
}

fn move_to_vacant(from: &Folder, name: &[u8], to: &Folder, new_name: &[u8]) -> rustix::io::Result<()> {
    match fs::renameat_with(from, name, to, new_name, RenameFlags::NOREPLACE) {
        // NFS and some FUSE filesystems take no flags.
        Err(Errno::INVAL) if matches!(to.stat(new_name), Ok(None)) => fs::renameat(from, name, to, new_name),
        Err(Errno::INVAL) => Err(Errno::EXIST),
        moved => moved,
    }
}

fn lock(scratch: &Folder, slot: &str, parent: &Folder, path: &RepoPath) -> Result<()> {
    let deadline = Instant::now() + PATIENCE_WITH_GIT;
    loop {
        match move_to_vacant(scratch, slot.as_bytes(), parent, path.name()) {
            Err(Errno::EXIST) if Instant::now() < deadline => sleep(PAUSE),
            Err(Errno::EXIST) => return Err(StageError::Locked(path.clone())),
            locked => return locked.doing("lock", path),
        }
    }
}

/// Keeps the setgid bit, which a folder has from its parent.
pub(super) fn set_mode(site: &Site, path: &RepoPath, mode: u32) -> Result<()> {
    let folder = site.tree.folder(path)?.ok_or_else(|| StageError::Raced(path.clone()))?;
    let current = fs::fstat(&folder).doing("inspect", path)?.st_mode;
    if current & 0o1777 == mode {
        return Ok(());
    }
    fs::fchmod(folder, Mode::from_raw_mode(current & 0o2000 | mode)).doing("change the mode of", path)
}
