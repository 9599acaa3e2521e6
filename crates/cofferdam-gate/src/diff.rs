//! One list of changes as a whole: where a file came from, and where removed lines went.
//!
//! Each index is built on first use, in one pass, so most changes pay for none of them.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use cofferdam_core::{Change, Digest, Entry, Facts, GitChanges};

use crate::credentials;
use crate::error::Result;
use crate::imports::Imports;
use crate::version::Version;

/// A line that more files than this share says little about where a file came from.
const MAX_HOLDERS: usize = 8;

pub(crate) struct Diff<'a> {
    pub changes: &'a [Change],
    pub git: &'a GitChanges,
    pub facts: &'a dyn Facts,
    /// Whether any file that git would see is deleted.
    pub deletes: bool,
    old_files: OnceCell<HashMap<Digest, &'a Change>>,
    old_lines: OnceCell<OldLines<'a>>,
    old_secrets: OnceCell<HashSet<u64>>,
    added_lines: OnceCell<HashSet<u64>>,
    imports: OnceCell<Option<Imports>>,
}

#[derive(Default)]
struct OldLines<'a> {
    /// Each file, and its number of distinct lines.
    files: Vec<(&'a Change, usize)>,
    /// For each line, positions in `files`.
    holders: HashMap<u64, Vec<usize>>,
}

impl<'a> Diff<'a> {
    pub fn new(changes: &'a [Change], git: &'a GitChanges, facts: &'a dyn Facts) -> Self {
        Self {
            changes,
            git,
            facts,
            deletes: changes.iter().any(|change| !change.ignored && is_deletion(change)),
            old_files: OnceCell::new(),
            old_lines: OnceCell::new(),
            old_secrets: OnceCell::new(),
            added_lines: OnceCell::new(),
            imports: OnceCell::new(),
        }
    }

    pub fn before(&self, change: &'a Change) -> Version<'a> {
        Version::new(&change.path, change.before.as_ref(), self.facts)
    }

    pub fn after(&self, change: &'a Change) -> Version<'a> {
        Version::new(&change.path, change.after.as_ref(), self.facts)
    }

    /// What an ignored file held was never in the repository, so it excuses nothing.
    pub fn trackable(&self) -> impl Iterator<Item = &'a Change> + use<'a> {
        self.changes.iter().filter(|change| !change.ignored)
    }

    /// The change whose old file had exactly this content.
    pub fn old_file(&self, version: &Version<'_>) -> Option<&'a Change> {
        let index =
            || self.trackable().filter_map(|change| Some((*change.before.as_ref()?.digest()?, change))).collect();
        let digest = version.entry.as_ref()?.digest()?;
        self.old_files.get_or_init(index).get(digest).copied()
    }

    /// The old file that shares most lines with `version`, and how many, if they are half of the shorter one or more.
    pub fn most_similar(&self, version: &Version<'_>) -> Result<Option<(&'a Change, usize)>> {
        let old = get_or_try(&self.old_lines, || self.index_old_lines())?;
        let lines = version.lines()?;
        let mut votes: HashMap<usize, usize> = HashMap::new();
        for &holder in lines.iter().filter_map(|line| old.holders.get(line)).flatten() {
            *votes.entry(holder).or_default() += 1;
        }
        let is_namesake = |holder: usize| old.files[holder].0.path.name() == version.path.name();
        let best = votes.into_iter().max_by_key(|&(holder, shared)| (shared, is_namesake(holder), holder));
        let similar = best.filter(|&(holder, shared)| 2 * shared >= lines.len().min(old.files[holder].1));
        Ok(similar.map(|(holder, shared)| (old.files[holder].0, shared)))
    }

    fn index_old_lines(&self) -> Result<OldLines<'a>> {
        let mut old = OldLines::default();
        for change in self.trackable() {
            let lines = self.before(change).lines()?;
            for &line in &lines {
                let holders = old.holders.entry(line).or_default();
                if holders.len() < MAX_HOLDERS {
                    holders.push(old.files.len());
                }
            }
            old.files.push((change, lines.len()));
        }
        Ok(old)
    }

    /// `None` if no import can have changed.
    pub fn imports(&'a self) -> Result<Option<&'a Imports>> {
        get_or_try(&self.imports, || Imports::new(self)).map(Option::as_ref)
    }

    /// The credentials that the changed files held before, as fingerprints.
    pub fn old_secrets(&self) -> Result<&HashSet<u64>> {
        get_or_try(&self.old_secrets, || {
            let mut secrets = HashSet::new();
            for change in self.trackable() {
                let before = self.before(change);
                secrets.extend(credentials::find(before.searchable()?).map(|found| found.identity));
            }
            Ok(secrets)
        })
    }

    /// The lines that some file has now and did not have before.
    pub fn added_lines(&self) -> Result<&HashSet<u64>> {
        get_or_try(&self.added_lines, || {
            let mut added = HashSet::new();
            for change in self.trackable().filter(|change| matches!(change.after, Some(Entry::File { .. }))) {
                added.extend(self.after(change).lines()?.difference(&self.before(change).lines()?));
            }
            Ok(added)
        })
    }
}

/// Whether a file or link is gone, with nothing or a folder in its place.
pub(crate) fn is_deletion(change: &Change) -> bool {
    change.has_content() && change.after.as_ref().is_none_or(Entry::is_folder)
}

pub(crate) fn get_or_try<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    let value = make()?;
    Ok(cell.get_or_init(|| value))
}
