//! The part of `truncation` that looks at a change as a whole: many files deleted, and neither moved nor set aside by git.

use std::collections::HashSet;

use cofferdam_core::{Change, Decision, Entry, Finding, RepoPath};

use super::truncation::ID;
use crate::diff::{Diff, is_deletion};
use crate::error::Result;
use crate::places::is_gits_own;
use crate::subject::Subject;

const MANY_FILES: usize = 25;

pub(crate) fn check<'a>(diff: &'a Diff<'a>, applies: impl Fn(&Change) -> bool) -> Result<Option<Finding>> {
    let counts = |change: &&Change| is_deletion(change) && !is_gits_own(&change.path) && applies(change);
    let deleted: Vec<_> = diff.trackable().filter(counts).filter(|it| !diff.git.set_aside.contains(&it.path)).collect();
    if deleted.len() < MANY_FILES {
        return Ok(None);
    }
    let arrivals = Arrivals::of(diff);
    let mut lost = Vec::new();
    for change in deleted {
        if !arrivals.include(diff, change)? {
            lost.push(change);
        }
    }
    // History is slow to ask, so stop as soon as the answer is clear either way.
    let (mut confirmed, mut cleared) = (Vec::new(), 0);
    for change in &lost {
        if confirmed.len() == MANY_FILES || lost.len() - cleared < MANY_FILES {
            break;
        }
        if Subject::new(change, diff, false).is_from_history()? {
            cleared += 1;
        } else {
            confirmed.push(&change.path);
        }
    }
    Ok((confirmed.len() == MANY_FILES).then(|| finding(&lost, lost.len() - cleared, confirmed[0])))
}

fn finding(lost: &[&Change], number: usize, example: &RepoPath) -> Finding {
    let holds_all = |folder: &RepoPath| lost.iter().all(|change| change.path.starts_with(folder));
    let message = format!("{number} files are deleted and not moved elsewhere, such as {example}");
    let instead = "Delete only what the task needs. If all of it is meant, have a person approve it";
    let path = example.ancestors().find(holds_all).filter(|folder| !folder.is_root());
    Finding { path, ..Finding::new(ID, Decision::Escalate, message, instead) }
}

/// What the change writes, for telling a move from a deletion.
struct Arrivals<'a> {
    entries: HashSet<&'a Entry>,
    any_file: bool,
}

impl<'a> Arrivals<'a> {
    fn of(diff: &Diff<'a>) -> Self {
        let entries: HashSet<_> = diff.trackable().filter_map(|change| change.after.as_ref()).collect();
        Self { any_file: entries.iter().any(|entry| entry.digest().is_some()), entries }
    }

    /// Whether the deleted file turns up elsewhere, whole or for the most part.
    fn include(&self, diff: &Diff<'a>, deleted: &'a Change) -> Result<bool> {
        if deleted.before.as_ref().is_some_and(|entry| self.entries.contains(entry)) {
            return Ok(true);
        }
        if !self.any_file {
            return Ok(false);
        }
        let lines = diff.before(deleted).lines()?;
        Ok(!lines.is_empty() && 2 * lines.intersection(diff.added_lines()?).count() >= lines.len())
    }
}
