//! Works out what a path held when the command started.
//!
//! If the host has not touched the path since, that is what it holds now. If it has, the old content is gone. The
//! census may have kept it; otherwise the entry in git's index as it stood at the start takes its place.
//! Today's HEAD would not do: merging against it would
//! silently revert an edit that the user has since committed.

use std::io::{Seek, SeekFrom};

use cofferdam_core::{Entry, RepoPath};

use super::Ground;
use crate::error::Doing;
use crate::git::{self, StartIndex};
use crate::merge::{self, Merged};
use crate::tree::capture;
use crate::{Base, Identity, Result, StageError, Start};

pub(super) struct Bases<'a> {
    ground: &'a Ground<'a>,
    start: &'a Start,
    index: Option<StartIndex>,
}

/// What the stage holds at a path, which may tell what was there before.
#[derive(Clone, Copy, Default)]
pub(super) struct Evidence<'a> {
    pub after: Option<&'a Entry>,
    /// The path was in the lower tree when the command changed it.
    pub existed: bool,
}

impl<'a> Bases<'a> {
    pub fn new(ground: &'a Ground<'a>, start: &'a Start) -> Self {
        Self { ground, start, index: None }
    }

    pub fn of(&mut self, path: &RepoPath, evidence: Evidence<'_>) -> Result<Base> {
        let Ground { lower, store, .. } = *self.ground;
        let Some(parent) = lower.parent(path)? else { return self.of_absent(path, evidence) };
        let (entry, identity) = match capture(&parent, path, store) {
            Ok(Some(found)) => found,
            Ok(None) => return self.of_absent(path, evidence),
            Err(StageError::Special { .. }) => return Ok(Base::Known(None)),
            Err(error) => return Err(error),
        };
        // Looked at again after the read, since a write may have come in between.
        let is_steady = parent.stat(path.name()).doing("inspect", path)?.as_ref().map(Identity::from) == Some(identity);
        if entry.is_folder() || (is_steady && !self.start.moment.precedes(&identity)) {
            return Ok(Base::Known(Some(entry)));
        }
        if let Some(counted) = self.counted(path, evidence.after)? {
            return Ok(counted);
        }
        Ok(match self.indexed(path)? {
            Some(indexed) => Base::Known(Some(with_mode_of(indexed, evidence.after, &entry))),
            // The command deleted a folder, and the host has put this in it since. It stays.
            None if evidence.after.is_none() && !evidence.existed => Base::Known(None),
            None => Base::Unknown,
        })
    }

    fn of_absent(&mut self, path: &RepoPath, Evidence { after, existed }: Evidence<'_>) -> Result<Base> {
        if after.is_some_and(Entry::is_folder) {
            return Ok(Base::Known(after.filter(|_| existed).cloned()));
        }
        if after.is_none() || !self.may_have_been_deleted(path)? {
            return Ok(Base::Known(None));
        }
        if let Some(counted) = self.counted(path, after)? {
            return Ok(counted);
        }
        Ok(match self.indexed(path)? {
            // `git restore` of a file that was missing from the start.
            Some(indexed) if !existed && indexed.digest() == after.and_then(Entry::digest) => Base::Known(None),
            Some(indexed) => Base::Known(Some(indexed)),
            None => Base::Known(None),
        })
    }

    /// Deleting a name stamps the folder that held it.
    fn may_have_been_deleted(&self, path: &RepoPath) -> Result<bool> {
        for folder in path.ancestors() {
            if let Some(found) = self.ground.lower.folder(&folder)? {
                let stat = rustix::fs::fstat(found).doing("inspect", &folder)?;
                return Ok(self.start.moment.precedes(&Identity::from(&stat)));
            }
        }
        Ok(false)
    }

    /// The census's copy, if it has one.
    ///
    /// A staged file that lacks some uncommitted edit may have been made while the user had stashed that edit. Merging
    /// it against the copy would take the edit from them.
    fn counted(&mut self, path: &RepoPath, after: Option<&Entry>) -> Result<Option<Base>> {
        let (store, Some(census)) = (self.ground.store, &self.start.census) else { return Ok(None) };
        let Some(copy) = census.entry(path, self.start.moment, store)? else { return Ok(None) };
        let with_edits = merge::entries(self.indexed(path)?.as_ref(), after, Some(&copy), store)?;
        let has_them =
            matches!(with_edits, Merged::Clean(it) if it.as_ref().map(Entry::digest) == after.map(Entry::digest));
        Ok(Some(if has_them { Base::Known(Some(copy)) } else { Base::Unknown }))
    }

    fn indexed(&mut self, path: &RepoPath) -> Result<Option<Entry>> {
        let Ground { layout, store, .. } = *self.ground;
        let Some(file) = &self.start.index else { return Ok(None) };
        let reopen = || {
            let mut file = file.try_clone()?;
            file.seek(SeekFrom::Start(0)).map(|_| file)
        };
        if git::is_internal(path, layout) {
            let is_the_index = layout.git.as_ref().is_some_and(|git| layout.relative(&git.own.join("index")) == *path);
            let copy = || reopen().and_then(|file| store.copy_in(file, 0o644)).doing("keep a copy of", path);
            return is_the_index.then(copy).transpose();
        }
        let index = match &mut self.index {
            Some(index) => index,
            unread => unread.insert(StartIndex::new(reopen().doing("read", "git's index")?)),
        };
        index.entry(path, layout, store)
    }
}

/// Git knows only whether a file is executable. The other bits are taken as unchanged by the command.
fn with_mode_of(indexed: Entry, staged: Option<&Entry>, host: &Entry) -> Entry {
    match (indexed, staged.unwrap_or(host)) {
        (Entry::File { digest, size, mode }, &Entry::File { mode: real, .. }) if (mode ^ real) & 0o100 == 0 => {
            Entry::File { digest, size, mode: real }
        }
        (indexed, _) => indexed,
    }
}
