//! A plan while it is being made: every side of every path, and the edits so far.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use cofferdam_core::{Change, Conflict, Entry, GitChanges, RepoPath};

use super::GitPlan;
use crate::git::StaleEntries;
use crate::git::refs::HEAD;
use crate::{Base, Identity, Layout, Result, Staged, Store, Tree};

/// Where a side says nothing about a path, the host's version stands in.
#[derive(Clone, Copy)]
pub(in crate::git) enum Side {
    Base,
    Staged,
    Host,
    /// The host's, with the edits so far.
    Landed,
}

/// The order of writing, so that git never meets a name of something that is not there yet.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Turn {
    Folders,
    Objects,
    PackIndexes,
    Files,
    Refs,
}

pub(in crate::git) struct Draft<'a> {
    pub layout: &'a Layout,
    pub store: &'a Store,
    pub tree: &'a Tree,
    staged: HashMap<&'a RepoPath, &'a Staged>,
    /// Each path is captured once, so what the plan rests on is what the journal checks again.
    host: RefCell<HashMap<RepoPath, Option<(Entry, Identity)>>>,
    edits: BTreeMap<RepoPath, (Turn, Option<Entry>)>,
    locks: BTreeSet<RepoPath>,
    pub stale: Vec<StaleEntries>,
    pub hooks: Vec<Change>,
    pub meaning: GitChanges,
    pub conflicts: Vec<Conflict>,
}

impl<'a> Draft<'a> {
    pub fn new(layout: &'a Layout, store: &'a Store, tree: &'a Tree, staged: &'a [Staged]) -> Self {
        let staged = staged.iter().map(|staged| (&staged.path, staged)).collect();
        let (host, edits, locks, stale, hooks, meaning, conflicts) = Default::default();
        Self { layout, store, tree, staged, host, edits, locks, stale, hooks, meaning, conflicts }
    }

    pub fn staged(&self, path: &RepoPath) -> Option<&'a Staged> {
        self.staged.get(path).copied()
    }

    pub(super) fn captured(&self, path: &RepoPath) -> Result<Option<(Entry, Identity)>> {
        if let Some(known) = self.host.borrow().get(path) {
            return Ok(known.clone());
        }
        let captured = self.tree.capture(path, self.store)?;
        self.host.borrow_mut().insert(path.clone(), captured.clone());
        Ok(captured)
    }

    pub fn entry(&self, side: Side, path: &RepoPath) -> Result<Option<Entry>> {
        match (side, self.staged(path), self.edits.get(path)) {
            (Side::Base, Some(Staged { base: Base::Known(entry), .. }), _)
            | (Side::Staged, Some(Staged { after: entry, .. }), _)
            | (Side::Landed, _, Some((_, entry))) => Ok(entry.clone()),
            _ => Ok(self.captured(path)?.map(|(entry, _)| entry)),
        }
    }

    /// The entry, unless it is a folder.
    pub fn file(&self, side: Side, path: &RepoPath) -> Result<Option<Entry>> {
        Ok(self.entry(side, path)?.filter(|entry| !entry.is_folder()))
    }

    pub fn read(&self, side: Side, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        self.entry(side, path)?.as_ref().and_then(Entry::digest).map(|digest| self.store.read(digest)).transpose()
    }

    pub(super) fn set(&mut self, path: &RepoPath, turn: Turn, after: Option<Entry>) -> Result<()> {
        if self.entry(Side::Host, path)? == after {
            self.edits.remove(path);
        } else {
            self.edits.insert(path.clone(), (turn, after));
        }
        Ok(())
    }

    /// Gives `path` this content, or deletes the file there.
    pub(super) fn write(&mut self, path: &RepoPath, turn: Turn, content: Option<&[u8]>) -> Result<()> {
        let mode = match self.file(Side::Host, path)?.or(self.file(Side::Staged, path)?) {
            Some(Entry::File { mode, .. }) => mode,
            _ => 0o644,
        };
        match content {
            Some(content) => self.set(path, turn, Some(self.store.put_file(content, mode)?)),
            None if self.file(Side::Host, path)?.is_some() => self.set(path, turn, None),
            None => Ok(()),
        }
    }

    /// Takes git's lock on `path`, and has the landing check that the file stays as it is unless it is edited.
    pub(super) fn hold(&mut self, path: &RepoPath) -> Result<()> {
        if let Some(file) = self.file(Side::Host, path)? {
            self.edits.entry(path.clone()).or_insert((Turn::Files, Some(file)));
        }
        self.lock(path)
    }

    /// Takes git's lock on `path`. Where the host has no folder for the lock, no git of the host's holds it.
    pub(super) fn lock(&mut self, path: &RepoPath) -> Result<()> {
        if self.tree.parent(path)?.is_some() {
            self.locks.insert(RepoPath::new([path.as_bytes(), b".lock"].concat()));
        }
        Ok(())
    }

    pub(super) fn lock_if_edited(&mut self, path: &RepoPath) -> Result<()> {
        if self.edits.contains_key(path) { self.lock(path) } else { Ok(()) }
    }

    pub fn conflict(&mut self, path: &RepoPath, reason: impl Into<String>) {
        self.conflicts.push(Conflict { path: path.clone(), reason: reason.into() });
    }

    pub(super) fn deletes(&self, path: &RepoPath) -> bool {
        matches!(self.edits.get(path), Some((_, None)))
    }

    pub(super) fn writes_below(&self, folder: &RepoPath) -> bool {
        let from = self.edits.range(RepoPath::new([folder.as_bytes(), b"/"].concat())..);
        from.take_while(|(path, _)| path.starts_with(folder)).any(|(_, (_, after))| after.is_some())
    }

    /// The files that are to be written where the host has a folder.
    pub(super) fn files_over_folders(&self) -> Result<Vec<RepoPath>> {
        let mut paths = Vec::new();
        for (path, (_, after)) in &self.edits {
            let is_file = after.as_ref().is_some_and(|after| !after.is_folder());
            if is_file && self.entry(Side::Host, path)?.is_some_and(|host| host.is_folder()) {
                paths.push(path.clone());
            }
        }
        Ok(paths)
    }

    pub(super) fn finish(mut self) -> Result<GitPlan> {
        let (mut edits, mut writes): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.edits).into_iter().partition(|(_, (_, after))| after.is_none());
        edits.reverse();
        writes.sort_by_key(|(path, (turn, _))| (*turn, path.name() == HEAD.as_bytes()));
        let change =
            |(path, (_, after)): (RepoPath, _)| Ok(Change::new(path.clone(), self.entry(Side::Host, &path)?, after));
        let edits: Vec<_> = edits.into_iter().chain(writes).map(change).collect::<Result<_>>()?;
        // A lock would keep its folder from being removed.
        let is_removed = |folder: &RepoPath| {
            let mut over_folders = edits.iter().filter(|edit| edit.before.as_ref().is_some_and(Entry::is_folder));
            over_folders.any(|edit| edit.path == *folder)
        };
        let locks = self.locks.into_iter().filter(|lock| !lock.parent().is_some_and(|it| is_removed(&it))).collect();
        Ok(GitPlan {
            edits,
            locks,
            stale: self.stale,
            hooks: self.hooks,
            meaning: self.meaning,
            conflicts: self.conflicts,
        })
    }
}
