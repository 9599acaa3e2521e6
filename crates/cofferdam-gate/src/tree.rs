//! The whole tree on either side of a change, for rules that look beyond the changed files.

use std::collections::{BTreeSet, HashMap};

use cofferdam_core::{Change, Entry, Facts, RepoPath};

use crate::diff::Diff;
use crate::error::Result;
use crate::places::is_gits_own;
use crate::version::Version;

pub(crate) struct Tree<'a> {
    facts: &'a dyn Facts,
    /// What each changed path holds on this side.
    changed: HashMap<&'a RepoPath, Option<&'a Entry>>,
}

impl<'a> Tree<'a> {
    pub fn before(diff: &Diff<'a>) -> Self {
        Self::of(diff, |change| change.before.as_ref())
    }

    pub fn after(diff: &Diff<'a>) -> Self {
        Self::of(diff, |change| change.after.as_ref())
    }

    fn of(diff: &Diff<'a>, side: fn(&Change) -> Option<&Entry>) -> Self {
        let changes = diff.trackable().filter(|change| !is_gits_own(&change.path));
        Self { facts: diff.facts, changed: changes.map(|change| (&change.path, side(change))).collect() }
    }

    /// The content of the regular file at `path`.
    pub fn file(&self, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        match self.changed.get(path) {
            None => Ok(self.facts.file(path)?),
            Some(entry @ Some(Entry::File { .. })) => {
                Ok(Some(Version::new(path, *entry, self.facts).bytes()?.to_vec()))
            }
            Some(_) => Ok(None),
        }
    }

    /// The files and links below `folder` that git tracks or would add.
    pub fn files(&self, folder: &RepoPath) -> Result<BTreeSet<RepoPath>> {
        let untouched = self.facts.files(folder)?.into_iter().filter(|path| !self.changed.contains_key(path));
        let present = self.changed.iter().filter(|(_, entry)| entry.is_some_and(|entry| !entry.is_folder()));
        Ok(untouched.chain(present.map(|(&path, _)| path).filter(|path| path.starts_with(folder)).cloned()).collect())
    }
}
