//! What a person has let into the working tree may also be committed and pushed, without asking them again.

use std::time::Duration;

use cofferdam_core::{Change, ChangeSet, Digest, Entry, Finding, RepoPath, Verdict};
use cofferdam_ledger::{Escalation, now};
use cofferdam_stage::Tree;

use super::exhibit::Exhibit;
use crate::{Result, Workspace};

const OLDEST: Duration = Duration::from_secs(14 * 24 * 60 * 60);

impl Workspace {
    /// Lifts a finding in commits if all that they do at its path is the very change that was approved, and the tree
    /// still has that.
    pub(super) fn apply_precedents(&self, verdict: &mut Verdict, set: &ChangeSet) -> Result<()> {
        if !verdict.objections().any(|finding| finding.commit.is_some()) {
            return Ok(());
        }
        let (approved, tree) =
            (self.ledger()?.approved_since(now() - OLDEST.as_millis() as i64)?, Tree::open(&self.layout)?);
        verdict.lift(|finding| {
            let change = committed(finding, set)?;
            let precedent = approved.iter().rfind(|escalation| self.has_shown(escalation, &finding.rule, change))?;
            let in_tree = tree.capture(&change.path, &self.store).ok()?.map(|(entry, _)| entry);
            precedent.ruling.as_ref().filter(|_| is_same(&in_tree, &change.after)).map(|ruling| ruling.by.as_str())
        });
        Ok(())
    }

    fn has_shown(&self, escalation: &Escalation, rule: &str, change: &Change) -> bool {
        let is_about_it = |seen: &Finding| seen.rule == rule && seen.path.as_ref() == Some(&change.path);
        // The store may have been pruned since.
        let holds_it =
            |Exhibit { set, .. }| at(&set.changes, &change.path).is_some_and(|it| is_same_change(it, change));
        escalation.verdict.objections().any(is_about_it)
            && Exhibit::load(&escalation.exhibit, &self.store).is_ok_and(holds_it)
    }
}

/// A finding is reported once, for the first of the commits that it is true of. So they all have to agree.
fn committed<'s>(finding: &Finding, set: &'s ChangeSet) -> Option<&'s Change> {
    let path = finding.path.as_ref().filter(|_| finding.commit.is_some())?;
    let mut changes = set.git.commits.iter().filter_map(|commit| at(&commit.changes, path));
    changes.next().filter(|first| changes.all(|other| is_same_change(first, other)))
}

fn is_same_change(one: &Change, other: &Change) -> bool {
    is_same(&one.before, &other.before) && is_same(&one.after, &other.after)
}

fn at<'c>(changes: &'c [Change], path: &RepoPath) -> Option<&'c Change> {
    changes.iter().find(|change| change.path == *path)
}

/// As git sees it, which keeps one bit of a mode.
fn is_same(one: &Option<Entry>, other: &Option<Entry>) -> bool {
    let file = |entry: &Option<Entry>| -> Option<(Digest, u32)> {
        if let Some(Entry::File { digest, mode, .. }) = entry { Some((*digest, mode & 0o100)) } else { None }
    };
    one == other || file(one).is_some_and(|one| Some(one) == file(other))
}
