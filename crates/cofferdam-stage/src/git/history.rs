//! Walks commits: which are old, which are new, and what a new one changes.

use std::collections::{BinaryHeap, HashSet};

use bstr::ByteSlice;
use cofferdam_core::{Commit, RepoPath};
use gix::ObjectId;

use super::objects::{CommitInfo, Objects};
use crate::Result;

/// Up to this many commits are searched even if their dates say that it is pointless, since clocks can be wrong.
const SEARCHED_REGARDLESS: usize = 50_000;

/// The commits that some tips reach, found newest first and only as far back as each question needs.
#[derive(Default)]
pub(super) struct Ancestry {
    seen: HashSet<ObjectId>,
    unread: Vec<ObjectId>,
    /// Each with its time and parents.
    frontier: BinaryHeap<(i64, Walked, Vec<ObjectId>)>,
    walked: Vec<Walked>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Walked {
    pub tree: ObjectId,
    pub id: ObjectId,
}

impl Ancestry {
    pub fn of(tips: impl IntoIterator<Item = ObjectId>) -> Self {
        let mut ancestry = Self::default();
        ancestry.add(tips);
        ancestry
    }

    pub fn add(&mut self, tips: impl IntoIterator<Item = ObjectId>) {
        self.unread.extend(tips.into_iter().filter(|&tip| self.seen.insert(tip)));
    }

    pub fn reaches(&mut self, commit: &CommitInfo, objects: &Objects) -> bool {
        while !self.seen.contains(&commit.id) {
            let Some(time) = self.step(objects) else { break };
            if time < commit.time && self.walked.len() > SEARCHED_REGARDLESS {
                break;
            }
        }
        self.seen.contains(&commit.id)
    }

    /// The commit at this place in the order from newest to oldest.
    pub fn at(&mut self, place: usize, objects: &Objects) -> Option<Walked> {
        while self.walked.len() <= place {
            self.step(objects)?;
        }
        Some(self.walked[place])
    }

    /// Walks the newest commit that is left, and gives its time.
    fn step(&mut self, objects: &Objects) -> Option<i64> {
        // What can't be read, as beyond the edge of a shallow clone, vouches for nothing.
        let read = |id| objects.commit(id).ok().or_else(|| objects.commit(objects.peel(id).ok()??).ok());
        for commit in self.unread.drain(..).filter_map(read) {
            self.seen.insert(commit.id);
            let walked = Walked { tree: commit.tree, id: commit.id };
            self.frontier.push((commit.time, walked, commit.parents));
        }
        let (time, walked, parents) = self.frontier.pop()?;
        self.walked.push(walked);
        self.add(parents);
        Some(time)
    }
}

/// Collects the commits that are not old, parents first.
pub(super) struct NewCommits {
    /// The commits whose parents may be missing.
    shallow: HashSet<ObjectId>,
    visited: HashSet<ObjectId>,
    pub found: Vec<CommitInfo>,
}

impl NewCommits {
    pub fn new(shallow_file: Option<&[u8]>) -> Self {
        Self { shallow: ids_in(shallow_file.unwrap_or_default()).collect(), visited: HashSet::new(), found: Vec::new() }
    }

    pub fn add(
        &mut self,
        tip: ObjectId,
        objects: &Objects,
        mut is_old: impl FnMut(&CommitInfo) -> Result<bool>,
    ) -> Result<()> {
        enum Step {
            Enter(ObjectId),
            Leave(CommitInfo),
        }
        let mut steps = vec![Step::Enter(tip)];
        while let Some(step) = steps.pop() {
            match step {
                Step::Leave(commit) => self.found.push(commit),
                Step::Enter(id) if self.visited.insert(id) => {
                    let mut commit = objects.commit(id)?;
                    if is_old(&commit)? {
                        continue;
                    }
                    if self.shallow.contains(&id) {
                        commit.parents.retain(|&parent| objects.holds(parent));
                    }
                    let parents = commit.parents.clone();
                    steps.push(Step::Leave(commit));
                    steps.extend(parents.into_iter().rev().map(Step::Enter));
                }
                Step::Enter(_) => {}
            }
        }
        Ok(())
    }
}

/// The commit's changes, with paths below `top`. Of a merge, only those that differ from every parent.
pub(super) fn describe(commit: &CommitInfo, objects: &Objects, top: &RepoPath) -> Result<Commit> {
    let trees = commit.parents.iter().map(|&parent| Ok(objects.commit(parent)?.tree)).collect::<Result<Vec<_>>>()?;
    let mut changes = Vec::new();
    for difference in objects.differences(trees.first().copied(), Some(commit.tree))? {
        let others = trees.iter().skip(1).map(|&tree| objects.leaf_at(tree, &difference.path));
        let others = others.collect::<Result<Vec<_>>>()?;
        if !others.contains(&difference.after) {
            changes.extend(objects.change(&difference, top)?);
        }
    }
    let (subject, body) = commit.message.split_once('\n').unwrap_or((&commit.message, ""));
    Ok(Commit { id: commit.id.to_string(), subject: subject.trim_end().to_owned(), body: body.to_owned(), changes })
}

/// The object ids with which the lines of a file start.
pub(super) fn ids_in(text: &[u8]) -> impl Iterator<Item = ObjectId> {
    text.lines().filter_map(|line| ObjectId::from_hex(line.fields().next()?).ok())
}
