//! Shows the host's edits to processes that are running on a stage.
//!
//! An edit below an overlay raises no inotify event inside, and stays hidden behind a file that was copied up. Writing
//! the same content through the mounted view cures both. The record notes it, so that it never counts as a change.

use std::fs::File;
use std::io::Seek;

use cofferdam_core::{Entry, RepoPath};
use rustix::fs::{self, AtFlags, Mode, OFlags, Timespec, Timestamps};

use super::bases::{Bases, Evidence};
use super::record::{Known, Record};
use super::upper::{Say, look_up};
use super::{Ground, Stage, StageLock};
use crate::error::Doing;
use crate::tree::capture;
use crate::{Base, Folder, Identity, Result, Start, Tree, git};

/// Larger files are shown by refreshing the view, without an event.
const LARGEST_ANNOUNCED: u64 = 32 << 20;
const SPARE_NAME: &[u8] = b".cofferdam-mirror~";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostEdit {
    pub path: RepoPath,
    /// The file was written in place, as opposed to a name that came, went or was replaced.
    pub in_place: bool,
}

pub struct Mirror<'a> {
    pub ground: &'a Ground<'a>,
    pub start: &'a Start,
    /// The workspace as it is mounted for the processes.
    pub view: &'a Tree,
    /// Some process listens for events. If none does, only what a refresh can't show is written.
    pub is_watched: bool,
}

impl Stage {
    /// Leaves alone each path that the processes have changed themselves: that is merged when it lands.
    pub fn mirror(&self, _: &StageLock, mirror: &Mirror<'_>, edits: &[HostEdit]) -> Result<()> {
        let uppers = self.uppers(mirror.ground.lower)?;
        let mut record = self.record()?;
        let mut bases = Bases::new(mirror.ground, mirror.start);
        let mut writes = Vec::new();
        for edit in edits.iter().filter(|edit| !mirror.ground.hidden.iter().any(|hidden| edit.path.starts_with(hidden)))
        {
            // A file that can't be read, or has gone again, is no reason to keep the others back.
            if let Ok(Some(write)) = mirror.prepare(edit, &uppers, &record, &mut bases) {
                writes.push(write);
            }
        }
        for write in &mut writes {
            if !mirror.is_still_due(write, &uppers) {
                continue;
            }
            // Whether or not it went through whole, what the stage now holds is ours and not the command's.
            let written = mirror.write(write);
            let held = if written.is_ok() { Ok(write.host.clone()) } else { mirror.held(&uppers, &write.edit.path) };
            if let Ok(held) = held {
                let known =
                    record.paths.entry(write.edit.path.clone()).or_insert_with(|| Known::new(write.base.clone()));
                if !mirror.start.is_foreground {
                    known.base = Base::Known(held.clone());
                }
                known.mirrored = Some(Base::Known(held));
            }
        }
        if writes.is_empty() { Ok(()) } else { self.save(&record) }
    }

    /// Copies these paths up ahead of any write, for files that the overlay can't copy itself. Nothing may be mounted.
    pub fn copy_up(&self, _: &StageLock, ground: &Ground<'_>, paths: &[RepoPath]) -> Result<()> {
        let uppers = self.uppers(ground.lower)?;
        let mut record = self.record()?;
        for path in paths.iter().filter(|path| !ground.hidden.iter().any(|hidden| path.starts_with(hidden))) {
            let mut missing: Vec<RepoPath> = [path.clone()].into_iter().chain(path.ancestors()).collect();
            missing.retain(|path| matches!(look_up(&uppers, path), Ok(Say::Nothing)) && !path.is_root());
            for path in missing.into_iter().rev() {
                let (Ok(Some((entry, identity))), Some(parent)) =
                    (ground.lower.capture(&path, ground.store), uppers.parent(&path)?)
                else {
                    break;
                };
                create(&parent, path.name(), &entry, identity.modified, ground)?;
                record.paths.insert(path, Known::new(Base::Known(Some(entry))));
            }
        }
        self.save(&record)
    }
}

struct Write<'a> {
    edit: &'a HostEdit,
    base: Base,
    host: Option<Entry>,
    modified: i64,
    /// The upper entry when the write was found safe.
    upper: Option<Identity>,
}

impl Mirror<'_> {
    fn prepare<'e>(
        &self,
        edit: &'e HostEdit,
        uppers: &Tree,
        record: &Record,
        bases: &mut Bases<'_>,
    ) -> Result<Option<Write<'e>>> {
        let (path, Ground { lower, store, layout, .. }) = (&edit.path, *self.ground);
        let on_host = lower.stat(path)?.as_ref().map(Identity::from);
        let upper = upper_identity(uppers, path)?;
        let is_staged = !matches!(look_up(uppers, path)?, Say::Nothing);
        let is_announced = self.is_watched
            && !git::is_internal(path, layout)
            && on_host.is_none_or(|found| found.size <= LARGEST_ANNOUNCED);
        // A folder that was made inside and is some process's working folder never learns of its lower twin.
        let is_cut_off = || {
            Ok::<_, crate::StageError>(
                on_host.is_some()
                    && self.view.stat(path)?.is_none()
                    && record.paths.contains_key(&path.parent().unwrap_or_default()),
            )
        };
        if !(is_staged || is_announced || is_cut_off()?) {
            return Ok(None);
        }

        let host = lower.capture(path, store)?.map(|(entry, _)| entry);
        if is_staged {
            let held = self.held(uppers, path)?;
            let is_ours = record.paths.get(path).is_some_and(|known| known.is_unchanged_by(held.as_ref()));
            if !is_ours || held == host {
                return Ok(None);
            }
        }
        let base = match record.paths.get(path) {
            Some(known) => known.base.clone(),
            None => bases.of(path, Evidence { after: host.as_ref(), existed: true })?,
        };
        Ok(Some(Write { edit, base, host, modified: on_host.map_or(0, |found| found.modified), upper }))
    }

    fn held(&self, uppers: &Tree, path: &RepoPath) -> Result<Option<Entry>> {
        match look_up(uppers, path)? {
            Say::Holds(parent) => Ok(capture(&parent, path, self.ground.store)?.map(|(entry, _)| entry)),
            Say::Deleted => Ok(None),
            Say::Nothing => Err(crate::StageError::Raced(path.clone())),
        }
    }

    fn is_still_due(&self, write: &Write<'_>, uppers: &Tree) -> bool {
        let is_folder = write.host.as_ref().is_some_and(Entry::is_folder);
        is_folder || upper_identity(uppers, &write.edit.path).is_ok_and(|now| now == write.upper)
    }

    fn write(&self, Write { edit, host, modified, .. }: &Write<'_>) -> Result<()> {
        let (path, name) = (&edit.path, edit.path.name());
        let parent = self.view.parent(path)?.ok_or_else(|| crate::StageError::Raced(path.clone()))?;
        match host {
            None => announce_deletion(&parent, name).doing("show the deletion of", path),
            Some(Entry::Folder { .. }) => match parent.folder(name).doing("open", path)? {
                Some(folder) => set_time(folder, *modified).doing("show", path),
                None => parent.make(&RepoPath::new(name)).map(drop).doing("show", path),
            },
            Some(entry) => {
                let flags = OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
                let opened = (edit.in_place && entry.digest().is_some())
                    .then(|| fs::openat(&parent, name, flags, Mode::empty()));
                if let Some(Ok(file)) = opened {
                    return fill(file.into(), entry, *modified, self.ground);
                }
                let _ = fs::unlinkat(&parent, SPARE_NAME, AtFlags::empty());
                create(&parent, SPARE_NAME, entry, *modified, self.ground)
                    .and_then(|()| fs::renameat(&parent, SPARE_NAME, &parent, name).doing("show", path))
                    .inspect_err(|_| {
                        let _ = fs::unlinkat(&parent, SPARE_NAME, AtFlags::empty());
                    })
            }
        }
    }
}

fn upper_identity(uppers: &Tree, path: &RepoPath) -> Result<Option<Identity>> {
    Ok(uppers.stat(path)?.as_ref().map(Identity::from))
}

/// If the view has forgotten the name already, it is made again just to be deleted, which raises the event.
fn announce_deletion(parent: &Folder, name: &[u8]) -> std::io::Result<()> {
    let flags = match parent.stat(name)? {
        Some(stat) if crate::folder::kind(&stat).is_dir() => AtFlags::REMOVEDIR,
        Some(_) => AtFlags::empty(),
        None => parent.create(name).map(|_| AtFlags::empty())?,
    };
    Ok(fs::unlinkat(parent, name, flags)?)
}

fn create(parent: &Folder, name: &[u8], entry: &Entry, modified: i64, ground: &Ground<'_>) -> Result<()> {
    let shown = RepoPath::new(name);
    match entry {
        Entry::File { .. } => fill(parent.create(name).doing("copy", &shown)?, entry, modified, ground),
        Entry::Link { target } => fs::symlinkat(target.as_bytes(), parent, name).doing("copy", &shown),
        Entry::Folder { mode } => {
            let folder = parent.make(&shown).doing("copy", &shown)?;
            fs::fchmod(folder, Mode::from_raw_mode(*mode)).doing("copy", &shown)
        }
    }
}

/// Overwrites and then cuts, so that a reader never finds the file empty.
fn fill(mut file: File, entry: &Entry, modified: i64, ground: &Ground<'_>) -> Result<()> {
    let Entry::File { digest, mode, .. } = entry else { return Ok(()) };
    ground.store.copy_out(digest, &mut file)?;
    let finish = |mut file: File| {
        let length = file.stream_position()?;
        file.set_len(length)?;
        fs::fchmod(&file, Mode::from_raw_mode(*mode))?;
        set_time(file, modified)
    };
    finish(file).doing("write", "to the sandbox")
}

fn set_time(file: impl std::os::fd::AsFd, nanoseconds: i64) -> std::io::Result<()> {
    let time =
        Timespec { tv_sec: nanoseconds.div_euclid(1_000_000_000), tv_nsec: nanoseconds.rem_euclid(1_000_000_000) };
    Ok(fs::futimens(file, &Timestamps { last_access: time, last_modification: time })?)
}
