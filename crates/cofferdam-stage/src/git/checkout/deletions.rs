//! The deletions that are old history's doing, and not the change's.

use std::collections::HashSet;

use cofferdam_core::{Entry, RepoPath};

use super::{Activity, Checkout, MERGE_DEPTH, MOST_HINTS, spellings};
use crate::Result;
use crate::git::history::Walked;
use crate::git::objects::CommitInfo;
use crate::git::trees::Leaf;

impl Checkout {
    /// Whether old history, rather than a new commit or a plain `rm`, is why `path` goes.
    pub(super) fn history_drops(&self, path: &RepoPath) -> Result<bool> {
        let objects = &self.past.objects;
        let Activity { before: Some(before), after, removed, merged, .. } = self.activity else { return Ok(false) };
        let has = |commit: &CommitInfo| objects.leaf_at(commit.tree, path).is_ok_and(|leaf| leaf.is_some());
        let standing = objects.leaf_at(objects.commit(before)?.tree, path).ok().flatten();
        let Some(after) = after else { return Ok(removed && standing.is_some()) };
        if let Some(standing) = standing.filter(|_| merged)
            && self.is_deleted_by_a_source(path, standing)?
        {
            return Ok(true);
        }
        let after = objects.commit(after)?;
        if after.id == before || has(&after) {
            return Ok(false);
        }
        let foundations = self.foundations([&after.id])?;
        if standing.is_some() {
            let is_revert = || self.lineage(before).any(|earlier| earlier.tree == after.tree);
            return Ok(!foundations.iter().all(has) || merged && is_revert());
        }
        // A rebase, an amendment or a squash makes a deletion again that the branch had made before.
        let is_rewritten = |commit: &CommitInfo| merged || foundations.iter().any(|it| it.id == commit.id);
        Ok(foundations.iter().any(has) && self.lineage(before).any(|commit| is_rewritten(&commit) && has(&commit)))
    }

    /// Whether a commit that git drew on has deleted that very content. A merge that stops leaves HEAD where it was.
    fn is_deleted_by_a_source(&self, path: &RepoPath, standing: Leaf) -> Result<bool> {
        let objects = &self.past.objects;
        let lacks_it = |tree| objects.leaf_at(tree, path).is_ok_and(|leaf| leaf.is_none());
        let has_it = |commit: CommitInfo| objects.leaf_at(commit.tree, path).ok() == Some(Some(standing));
        let sources = self.foundations(self.activity.hints.iter().take(MOST_HINTS))?;
        if sources.iter().any(|source| lacks_it(source.tree) && self.lineage(source.id).any(has_it)) {
            return Ok(true);
        }
        // A finished cherry-pick leaves no trace of its source but the subject.
        let subject = |id| Some(objects.commit(id).ok()?.message.lines().next()?.to_owned());
        let picked: HashSet<_> = self.past.judged.borrow().iter().copied().filter_map(subject).collect();
        for place in 0..if picked.is_empty() { 0 } else { MERGE_DEPTH } {
            let Some(Walked { id, tree }) = self.search(place)? else { break };
            if lacks_it(tree)
                && subject(id).is_some_and(|it| picked.contains(&it))
                && self.lineage(id).nth(1).is_some_and(has_it)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether deleting `standing` only goes back to HEAD and loses nothing, as when a merge that brought it is aborted.
    pub fn can_take_back(&self, path: &RepoPath, standing: &Entry) -> Result<bool> {
        let objects = &self.past.objects;
        let Some(head) = self.activity.before else { return Ok(false) };
        Ok(objects.leaf_at(objects.commit(head)?.tree, path).is_ok_and(|leaf| leaf.is_none())
            && self.has_had(path, &spellings(standing, objects)?)?)
    }
}
