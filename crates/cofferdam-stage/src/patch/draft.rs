use std::collections::BTreeMap;

use cofferdam_core::{Change, Commit, Entry, RepoPath};
use rustix::fs::FileType;

use super::Series;
use crate::error::Doing;
use crate::{Result, StageError, Store, Tree};

/// A tree with a patch partly applied, in memory.
pub(super) struct Draft<'a> {
    tree: &'a Tree,
    pub store: &'a Store,
    changes: BTreeMap<RepoPath, Change>,
    /// What the paths that the current commit has touched held before it.
    before_commit: BTreeMap<RepoPath, Option<Entry>>,
    commits: Vec<Commit>,
}

impl<'a> Draft<'a> {
    pub fn new(tree: &'a Tree, store: &'a Store) -> Self {
        Self { tree, store, changes: BTreeMap::new(), before_commit: BTreeMap::new(), commits: Vec::new() }
    }

    pub fn get(&self, path: &RepoPath) -> Result<Option<Entry>> {
        match self.changes.get(path) {
            Some(change) => Ok(change.after.clone()),
            None => Ok(self.tree.capture(path, self.store)?.map(|(entry, _)| entry)),
        }
    }

    /// A copy is of the file as it was before the commit, whatever that commit does to it.
    pub fn get_for_copy(&self, path: &RepoPath) -> Result<Option<Entry>> {
        self.before_commit.get(path).cloned().flatten().map_or_else(|| self.get(path), |entry| Ok(Some(entry)))
    }

    pub fn set(&mut self, path: &RepoPath, after: Option<Entry>) -> Result<()> {
        let current = self.get(path)?;
        self.before_commit.entry(path.clone()).or_insert_with(|| current.clone());
        self.changes.entry(path.clone()).or_insert_with(|| Change::new(path.clone(), current, None)).after = after;
        Ok(())
    }

    pub fn start_commit(&mut self, id: String, subject: String) {
        self.end_commit();
        self.commits.push(Commit { id, subject, body: String::new(), changes: Vec::new() });
    }

    fn end_commit(&mut self) {
        let step = |(path, before)| {
            let after = self.changes.get(&path)?.after.clone();
            (before != after).then(|| Change::new(path, before, after))
        };
        let changes = std::mem::take(&mut self.before_commit).into_iter().filter_map(step);
        if let Some(commit) = self.commits.last_mut() {
            commit.changes.extend(changes);
        }
    }

    /// Fails if a link or a file stands where `path` needs a folder.
    pub fn check_way_to(&self, path: &RepoPath) -> Result<()> {
        for folder in path.ancestors().filter(|folder| !folder.is_root()) {
            let obstacle = match self.get(&folder)? {
                Some(Entry::Link { .. }) => "link",
                Some(Entry::File { .. }) => "file",
                Some(Entry::Folder { .. }) | None => continue,
            };
            return Err(StageError::unfit(path, format!("passes through the {obstacle} {folder}")));
        }
        Ok(())
    }

    /// Files and folders may swap places in any order, so only the end result is checked.
    pub fn finish(mut self) -> Result<Series> {
        self.end_commit();
        for change in self.changes.values().filter(|change| change.after.is_some()) {
            self.check_way_to(&change.path)?;
            if change.before.as_ref().is_some_and(Entry::is_folder) && self.keeps_files_in(&change.path)? {
                return Err(StageError::unfit(&change.path, "is a folder with files in it"));
            }
        }
        let changes = self.changes.into_values().filter(|change| change.before != change.after).collect();
        Ok(Series { changes, commits: self.commits })
    }

    fn keeps_files_in(&self, folder: &RepoPath) -> Result<bool> {
        let mut waiting = vec![folder.clone()];
        while let Some(path) = waiting.pop() {
            let Some(folder) = self.tree.folder(&path)? else { continue };
            for (name, kind) in folder.list().doing("list", &path)? {
                if kind == FileType::Directory {
                    waiting.push(path.join(name));
                } else if !self.changes.contains_key(&path.join(name)) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
