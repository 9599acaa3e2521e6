//! The deletions that are old history's doing, and not the change's.

use cofferdam_core::{Entry, RepoPath};
use gix::ObjectId;

use super::{Activity, Checkout, MERGE_DEPTH, spellings};
use crate::Result;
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
            && self.is_deleted_by_an_old_commit(path, standing)?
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
            return Ok(!foundations.iter().all(has) || is_revert());
        }
        // A rebase, an amendment or a squash makes a deletion again that the branch had made before.
        let is_rewritten = |commit: &CommitInfo| merged || foundations.iter().any(|it| it.id == commit.id);
        Ok(foundations.iter().any(has) && self.lineage(before).any(|commit| is_rewritten(&commit) && has(&commit)))
    }

    /// A merge that stops or isn't committed leaves HEAD alone, and a cherry-pick leaves no trace of its source.
    fn is_deleted_by_an_old_commit(&self, path: &RepoPath, standing: Leaf) -> Result<bool> {
        let objects = &self.past.objects;
        let had_it = |id: ObjectId| {
            objects.commit(id).and_then(|it| objects.leaf_at(it.tree, path)).ok() == Some(Some(standing))
        };
        for place in 0..MERGE_DEPTH {
            let Some(commit) = self.search(place)? else { break };
            if objects.leaf_at(commit.tree, path).is_ok_and(|leaf| leaf.is_none())
                && commit.first_parent.is_some_and(had_it)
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
