//! The versions of a checked-out file that old history has, and that are therefore not the work of a change.
//!
//! The change's own commits are not among them, or each would excuse itself when it is judged.

mod deletions;
mod merges;

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;

use bstr::ByteSlice;
use cofferdam_core::{Entry, RepoPath};
use gix::ObjectId;
use gix::objs::Kind;
use gix::objs::tree::EntryKind;

use super::error::Reading;
use super::history::Walked;
use super::objects::{CommitInfo, Objects};
use super::past::Past;
use super::trees::{Leaf, kind_of};
use crate::Result;

/// How many old commits are searched for one exact version, and for the versions that a merge may have drawn on.
const EXACT_DEPTH: usize = 20_000;
const MERGE_DEPTH: usize = 1_000;
/// How many are searched for all paths together.
const SEARCH_BUDGET: usize = 400_000;
const MOST_HINTS: usize = 256;
const MOST_VERSIONS: usize = 32;

/// What git did in one working tree.
#[derive(Default)]
pub(super) struct Activity {
    /// The commit at HEAD.
    pub before: Option<ObjectId>,
    pub after: Option<ObjectId>,
    /// The linked worktree is removed, while its commits stay.
    pub removed: bool,
    /// Git merged contents, and from a commit that may have left no trace, as in a cherry-pick.
    pub merged: bool,
    /// Commits that files may have come from. They count only if they turn out to be old.
    pub hints: Vec<ObjectId>,
}

pub(super) struct Checkout {
    pub past: Rc<Past>,
    activity: Activity,
    /// The old trees that are looked at first.
    nearby: RefCell<Option<Vec<ObjectId>>>,
    /// The paths that the change takes out of the index.
    pub unlisted: RefCell<HashSet<RepoPath>>,
    budget: Cell<usize>,
}

impl Checkout {
    pub fn new(past: Rc<Past>, activity: Activity) -> Rc<Self> {
        past.note_named(activity.before);
        Rc::new(Self {
            past,
            activity,
            nearby: RefCell::default(),
            unlisted: RefCell::default(),
            budget: Cell::new(SEARCH_BUDGET),
        })
    }

    pub fn known_versions(&self, path: &RepoPath, after: Option<&Entry>) -> Result<Vec<Option<Entry>>> {
        let objects = &self.past.objects;
        if let Some(after) = after
            && self.has_had(path, &spellings(after, objects)?)?
        {
            return Ok(vec![Some(after.clone())]);
        }
        let mut versions = if self.history_drops(path)? { vec![None] } else { Vec::new() };
        let mut trees = self.nearby()?;
        for place in 0..if self.activity.merged && after.is_some() { MERGE_DEPTH } else { 0 } {
            let Some(Walked { tree, .. }) = self.search(place)? else { break };
            trees.push(tree);
        }
        let mut seen = HashSet::new();
        let leaves = trees.into_iter().filter_map(|tree| objects.leaf_at(tree, path).ok()?);
        // A partial clone lacks some contents, and those vouch for nothing.
        for leaf in leaves.filter(|&leaf| seen.insert(leaf) && objects.holds(leaf.id)).take(MOST_VERSIONS) {
            versions.extend(objects.entry(leaf)?.map(Some));
        }
        Ok(versions)
    }

    /// Whether an old commit has one of these at `path`.
    pub fn has_had(&self, path: &RepoPath, wanted: &[Leaf]) -> Result<bool> {
        let objects = &self.past.objects;
        let is_in = |tree| objects.leaf_at(tree, path).is_ok_and(|leaf| leaf.is_some_and(|it| wanted.contains(&it)));
        if self.nearby()?.into_iter().any(is_in) {
            return Ok(true);
        }
        if !wanted.iter().any(|leaf| objects.is_on_host(leaf.id)) {
            return Ok(false);
        }
        for place in 0..EXACT_DEPTH {
            let Some(Walked { tree, .. }) = self.search(place)? else { break };
            if is_in(tree) {
                // The next path is likely to come from the same commit.
                self.nearby.borrow_mut().get_or_insert_default().push(tree);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Every content, under whatever name, in the nearby trees and in the change's own commits.
    pub fn contents_at_hand(&self) -> Result<HashSet<ObjectId>> {
        let objects = &self.past.objects;
        let mut trees = self.nearby()?;
        for &id in self.past.judged.borrow().iter() {
            trees.push(objects.commit(id)?.tree);
        }
        let (mut contents, mut previous) = (HashSet::new(), None);
        for tree in trees {
            let differences = objects.differences(previous.replace(tree), Some(tree))?;
            contents.extend(differences.iter().filter_map(|difference| Some(difference.after?.id)));
        }
        Ok(contents)
    }

    /// The commits at which old history pins a submodule at `path`.
    pub fn pins_at(&self, path: &RepoPath) -> Result<Vec<ObjectId>> {
        let leaves = self.nearby()?.into_iter().filter_map(|tree| self.past.objects.leaf_at(tree, path).ok()?);
        Ok(leaves.filter(|leaf| leaf.kind == EntryKind::Commit).map(|leaf| leaf.id).collect())
    }

    fn search(&self, place: usize) -> Result<Option<Walked>> {
        let Some(left) = self.budget.get().checked_sub(1) else { return Ok(None) };
        self.budget.set(left);
        self.past.old_commit(place)
    }

    fn nearby(&self) -> Result<Vec<ObjectId>> {
        if let Some(trees) = &*self.nearby.borrow() {
            return Ok(trees.clone());
        }
        let Activity { before, after, hints, .. } = &self.activity;
        let mut trees: Vec<_> = self.foundations(after.iter().chain(before))?.iter().map(|it| it.tree).collect();
        for commit in self.foundations(hints.iter().take(MOST_HINTS))? {
            // A revert takes files from a parent, and so does a stash.
            let parents = commit.parents.iter().filter_map(|&parent| self.past.objects.commit(parent).ok());
            trees.extend(std::iter::once(commit.tree).chain(parents.map(|parent| parent.tree)));
        }
        let mut seen = HashSet::new();
        trees.retain(|&tree| seen.insert(tree));
        Ok(self.nearby.borrow_mut().insert(trees).clone())
    }

    /// Those of the commits that are old, and the old ones that the change's own among them build on.
    fn foundations<'a>(&self, commits: impl IntoIterator<Item = &'a ObjectId>) -> Result<Vec<CommitInfo>> {
        let mut pending: Vec<_> = commits.into_iter().copied().collect();
        pending.reverse();
        let (mut seen, mut old) = (HashSet::new(), Vec::new());
        while let Some(id) = pending.pop() {
            match seen.insert(id).then(|| self.past.vouched_for(id)).transpose()?.flatten() {
                Some(commit) if self.past.judged.borrow().contains(&id) => pending.extend(commit.parents),
                commit => old.extend(commit),
            }
        }
        Ok(old)
    }

    /// `commit`, and those before it by first parents.
    fn lineage(&self, commit: ObjectId) -> impl Iterator<Item = CommitInfo> {
        let read = |id| self.past.objects.commit(id).ok();
        std::iter::successors(read(commit), move |commit| read(*commit.parents.first()?)).take(MERGE_DEPTH)
    }
}

/// The ways in which git could have stored what is checked out as `entry`: as it is, with LF for CRLF, or in Git LFS.
pub(super) fn spellings(entry: &Entry, objects: &Objects) -> Result<Vec<Leaf>> {
    let contents = match entry {
        Entry::File { digest, .. } => {
            let content = objects.store.read(digest)?;
            vec![content.replace("\r\n", "\n"), lfs_pointer(&content)?, content]
        }
        Entry::Link { target } => vec![target.as_bytes().to_vec()],
        Entry::Folder { .. } => Vec::new(),
    };
    let ids = contents.iter().map(|content| objects.id_of(Kind::Blob, content)).collect::<Result<Vec<_>>>()?;
    Ok(ids.into_iter().filter_map(|id| Some(Leaf { kind: kind_of(entry)?, id })).collect())
}

fn lfs_pointer(content: &[u8]) -> Result<Vec<u8>> {
    let mut hasher = gix::hash::hasher(gix::hash::Kind::Sha256);
    hasher.update(content);
    let (id, size) = (hasher.try_finalize().reading("a file")?, content.len());
    Ok(format!("version https://git-lfs.github.com/spec/v1\noid sha256:{id}\nsize {size}\n").into_bytes())
}
