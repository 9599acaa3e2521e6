//! `scope`: a path outside `--scope` or a policy's standing scope, and a link that leads out of the workspace.

use std::cell::OnceCell;
use std::collections::HashSet;

use cofferdam_core::{Decision, Entry, Finding, RepoPath};
use cofferdam_policy::Rule;

use crate::Globs;
use crate::diff::{Diff, get_or_try};
use crate::error::Result;
use crate::links::{Destination, Tree};
use crate::places::is_gits_own;
use crate::subject::Subject;

pub(crate) const ID: &str = "scope";
const FOR_LINKS: &str = "Link to something in the workspace, or copy what is needed into it";
const FOR_ENVIRONMENTS: &str = "Call a virtual environment `.venv`, and add that to .gitignore first, in a command of its \
    own. Any other name must also be listed in the policy, under `artefacts` in `[sandbox]`";

/// `--scope` bounds what this one job may touch, so even a checkout of old history has to stay within it.
pub(crate) fn check_flag(subject: &Subject<'_>, scope: &Globs, as_written: &[String]) -> Option<Finding> {
    (!scope.is_empty() && is_outside(subject, scope)).then(|| outside(subject, ID, as_written))
}

pub(crate) fn check_standing(subject: &Subject<'_>, rule: &Rule, scope: &Globs) -> Result<Option<Finding>> {
    Ok((is_outside(subject, scope) && !subject.is_from_history()?).then(|| outside(subject, &rule.id, &rule.paths)))
}

fn is_outside(subject: &Subject<'_>, scope: &Globs) -> bool {
    !is_gits_own(subject.path()) && !scope.matches(subject.path())
}

fn outside(subject: &Subject<'_>, rule: &str, scope: &[String]) -> Finding {
    let message = format!("{} is outside the scope: {}", subject.path(), scope.join(", "));
    subject.finding(rule, Decision::Block, message, "Leave this path as it was, or ask a person to widen the scope")
}

/// Judges the links of one diff.
pub(crate) struct Links<'a> {
    diff: &'a Diff<'a>,
    tree: OnceCell<Tree<'a>>,
    old_ways_out: OnceCell<HashSet<&'a RepoPath>>,
}

impl<'a> Links<'a> {
    pub fn new(diff: &'a Diff<'a>) -> Self {
        Self { diff, tree: OnceCell::new(), old_ways_out: OnceCell::new() }
    }

    pub fn check(&self, subject: &Subject<'_>) -> Result<Option<Finding>> {
        let Some(Entry::Link { target }) = &subject.after.entry else { return Ok(None) };
        let tree = self.tree.get_or_init(|| Tree::after(self.diff.changes, self.diff.facts));
        if is_gits_own(subject.path())
            || tree.follow(subject.path(), target)? != Destination::Outside
            || self.old_ways_out()?.contains(target)
            || subject.is_from_history()?
        {
            return Ok(None);
        }
        let message = format!("the link to {target} leads out of the workspace");
        let is_interpreter = subject.path().name().starts_with(b"python")
            && subject.path().parent().is_some_and(|folder| folder.name() == b"bin");
        let instead = if is_interpreter { FOR_ENVIRONMENTS } else { FOR_LINKS };
        Ok(Some(subject.finding(ID, Decision::Block, message, instead)))
    }

    /// The targets of changed links that led out already, so that moving such a link passes.
    fn old_ways_out(&self) -> Result<&HashSet<&'a RepoPath>> {
        get_or_try(&self.old_ways_out, || {
            let tree = Tree::before(self.diff.changes, self.diff.facts);
            let mut targets = HashSet::new();
            for change in self.diff.changes {
                if let Some(Entry::Link { target }) = &change.before
                    && tree.follow(&change.path, target)? == Destination::Outside
                {
                    targets.insert(target);
                }
            }
            Ok(targets)
        })
    }
}
