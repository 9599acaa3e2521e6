//! One changed path, and the means to tell what the change introduces there from what it merely carries along.

use std::cell::OnceCell;
use std::collections::HashMap;

use cofferdam_core::{Change, Decision, Entry, Finding, RepoPath};

use crate::diff::{Diff, get_or_try};
use crate::error::Result;
use crate::places;
use crate::version::Version;

/// More than a few findings of one rule in one file tell nothing new.
const MAX_PER_FILE: usize = 5;

pub(crate) struct Subject<'a> {
    pub change: &'a Change,
    pub diff: &'a Diff<'a>,
    pub before: Version<'a>,
    pub after: Version<'a>,
    /// Git has yet to be told how a conflict in this file is resolved.
    pub unmerged: bool,
    history: OnceCell<Vec<Option<Entry>>>,
}

/// Something wrong in one version of a file.
pub(crate) struct Violation<T> {
    /// Equal for the same fault in two versions, wherever it is in them.
    pub identity: u64,
    pub detail: T,
}

impl<'a> Subject<'a> {
    pub fn new(change: &'a Change, diff: &'a Diff<'a>, unmerged: bool) -> Self {
        Self {
            change,
            diff,
            before: diff.before(change),
            after: diff.after(change),
            unmerged,
            history: OnceCell::new(),
        }
    }

    pub fn path(&self) -> &'a RepoPath {
        &self.change.path
    }

    pub fn finding(&self, rule: &str, decision: Decision, message: impl Into<String>, instead: &str) -> Finding {
        Finding { path: Some(self.path().clone()), ..Finding::new(rule, decision, message, instead) }
    }

    /// Whether git tracks the path or would add it.
    pub fn is_trackable(&self) -> bool {
        !self.change.ignored && !places::is_gits_own(self.path())
    }

    /// Whether the path holds a file that git would see, with other content than before.
    pub fn has_new_content(&self) -> bool {
        let digest = |version: &Version<'_>| version.entry.as_ref().and_then(Entry::digest).copied();
        self.is_trackable() && digest(&self.after).is_some_and(|after| Some(after) != digest(&self.before))
    }

    /// The old file at another path that this one was moved or copied from, perhaps with edits.
    pub fn origin(&self) -> Result<Option<&'a Change>> {
        if let Some(identical) = self.diff.old_file(&self.after) {
            return Ok(Some(identical));
        }
        let Some((similar, shared)) = self.diff.most_similar(&self.after)? else { return Ok(None) };
        let kept = self.before.lines()?.intersection(&self.after.lines()?).count();
        Ok((shared > kept).then_some(similar))
    }

    /// The first few of [`all_introduced`](Self::all_introduced).
    pub fn introduced<T>(&self, find: impl Fn(&Version<'_>) -> Result<Vec<Violation<T>>>) -> Result<Vec<T>> {
        Ok(self.all_introduced(find)?.into_iter().take(MAX_PER_FILE).collect())
    }

    /// The violations that neither the old file, nor its origin, nor any one version in history has as often.
    pub fn all_introduced<T>(&self, find: impl Fn(&Version<'_>) -> Result<Vec<Violation<T>>>) -> Result<Vec<T>> {
        let mut suspects = Suspects::new(find(&self.after)?);
        if suspects.remain() {
            suspects.excuse(&find(&self.before)?);
        }
        if suspects.remain()
            && let Some(origin) = self.origin()?
        {
            suspects.excuse(&find(&self.diff.before(origin))?);
        }
        if suspects.remain() && self.is_from_history()? {
            return Ok(Vec::new());
        }
        if suspects.remain() {
            for version in self.history()? {
                suspects.excuse(&find(&version)?);
            }
        }
        Ok(suspects.0.into_iter().map(|(_, violation)| violation.detail).collect())
    }

    /// Whether the path ends up just as some version in history has it.
    pub fn is_from_history(&self) -> Result<bool> {
        // Every commit lacks a file that was never committed, and that is no reason to lose it.
        if self.after.entry.is_none() && self.history()?.all(|version| version.entry.is_none()) {
            return Ok(false);
        }
        for version in self.history()? {
            if version.is_same_as(&self.after)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether a person has no need to see it, since it only brings the tree to a state that history has, or
    /// merges two such states.
    pub fn needs_no_review(&self) -> Result<bool> {
        Ok(!self.diff.facts.is_under_review(self.path()) && (self.is_from_history()? || self.is_clean_merge()?))
    }

    fn is_clean_merge(&self) -> Result<bool> {
        let Some(after) = self.after.entry.as_ref().filter(|_| self.is_trackable()) else { return Ok(false) };
        Ok(self.diff.facts.is_clean_merge(self.path(), after)?)
    }

    /// Whether history, rather than the change, took away what the file lost.
    ///
    /// Nearly every file was once short or had no header, so a version that `lacks` the same is not enough. Git must
    /// be at work, as in a merge, and the result must be all but that version.
    pub fn lost_in_history(&self, lacks: impl Fn(&Version<'_>) -> Result<bool>) -> Result<bool> {
        if self.is_from_history()? {
            return Ok(true);
        }
        if self.diff.git.refs.is_empty() && self.diff.git.unmerged.is_empty() {
            return Ok(false);
        }
        let lines = self.after.lines()?;
        for version in self.history()?.filter(|version| version.entry.is_some()) {
            let theirs = version.lines()?;
            if 5 * theirs.intersection(&lines).count() >= 4 * theirs.len().max(lines.len()) && lacks(&version)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn history(&self) -> Result<impl Iterator<Item = Version<'a>>> {
        let known = get_or_try(&self.history, || {
            if !self.is_trackable() {
                return Ok(Vec::new());
            }
            Ok(self.diff.facts.known_versions(self.path(), self.after.entry.as_ref())?)
        })?;
        Ok(known.iter().map(|entry| Version::new(self.path(), entry.as_ref(), self.diff.facts)))
    }
}

/// Violations, each after the number of like ones above it in the file.
struct Suspects<T>(Vec<(usize, Violation<T>)>);

impl<T> Suspects<T> {
    fn new(violations: Vec<Violation<T>>) -> Self {
        let mut seen: HashMap<u64, usize> = HashMap::new();
        let number = |violation: Violation<T>| {
            let count = seen.entry(violation.identity).or_default();
            (std::mem::replace(count, *count + 1), violation)
        };
        Self(violations.into_iter().map(number).collect())
    }

    fn remain(&self) -> bool {
        !self.0.is_empty()
    }

    fn excuse(&mut self, old: &[Violation<T>]) {
        let mut counts: HashMap<u64, usize> = HashMap::new();
        for violation in old {
            *counts.entry(violation.identity).or_default() += 1;
        }
        self.0.retain(|(earlier, violation)| counts.get(&violation.identity).is_none_or(|count| earlier >= count));
    }
}
