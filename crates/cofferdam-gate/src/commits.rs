//! What a change's commits add up to.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};

use cofferdam_core::{Change, ChangeSet, Commit, Digest, Entry, RepoPath};

/// The versions that the commits leave standing, each against what its path held before the first of them.
///
/// A version that a later commit replaces is only a step on the way, unless a ref points at its commit.
#[derive(Default)]
pub(crate) struct Outcome<'a> {
    pub changes: Vec<Change>,
    /// For each change, the commit that made its version.
    pub commits: Vec<&'a Commit>,
}

struct Step<'a> {
    commit: &'a Commit,
    change: &'a Change,
    start: &'a Option<Entry>,
    replaced: bool,
}

impl<'a> Outcome<'a> {
    pub fn of(set: &'a ChangeSet) -> Self {
        let tips: HashSet<_> = set.git.refs.iter().filter_map(|moved| moved.after.as_ref()).collect();
        let shelved = shelved(set);
        let mut outcome = Self::default();
        for Step { commit, change, start, replaced } in steps(&set.git.commits) {
            let stands = !replaced || tips.contains(&commit.id);
            let content = change.after.as_ref().and_then(Entry::digest);
            if stands && *start != change.after && !shelved.contains(&(&change.path, content)) {
                outcome.changes.push(Change { before: start.clone(), ..change.clone() });
                outcome.commits.push(commit);
            }
        }
        outcome
    }

    /// One change for each path, sorted: the working tree's, or else the last that a commit makes.
    pub fn with_working_tree<'w>(&self, working_tree: &'w [Change]) -> Cow<'w, [Change]> {
        if self.changes.is_empty() {
            return working_tree.into();
        }
        let all = self.changes.iter().chain(working_tree);
        let by_path: BTreeMap<_, _> = all.map(|change| (&change.path, change)).collect();
        by_path.into_values().cloned().collect()
    }
}

fn steps(commits: &[Commit]) -> Vec<Step<'_>> {
    let mut steps: Vec<Step<'_>> = Vec::new();
    let mut made_by: HashMap<(&RepoPath, &Option<Entry>), usize> = HashMap::new();
    for commit in commits {
        for change in &commit.changes {
            let mut start = &change.before;
            if let Some(&previous) = made_by.get(&(&change.path, start)) {
                steps[previous].replaced = true;
                start = steps[previous].start;
            }
            made_by.insert((&change.path, &change.after), steps.len());
            steps.push(Step { commit, change, start, replaced: false });
        }
    }
    steps
}

/// What `git stash` took out of the working tree. It was there before, and unfinished work is what a stash is for.
fn shelved(set: &ChangeSet) -> HashSet<(&RepoPath, Option<&Digest>)> {
    let stashes = set.git.refs.iter().any(|moved| moved.name == "refs/stash");
    let changes = if stashes { &set.changes[..] } else { &[] };
    changes.iter().map(|change| (&change.path, change.before.as_ref().and_then(Entry::digest))).collect()
}
