//! Looks into git's trees, and compares them.

use std::collections::BTreeMap;
use std::rc::Rc;

use cofferdam_core::{Change, Entry, RepoPath};
use gix::ObjectId;
use gix::objs::tree::EntryKind;
use gix::objs::{Kind, TreeRefIter};

use super::GitError;
use super::objects::{Objects, malformed};
use super::paths::is_safe_name;
use crate::Result;

const CACHED_LISTINGS: usize = 4096;
/// A few small trees that name each other many times can stand for billions of files.
const MOST_DIFFERENCES: usize = 2_000_000;
const LONGEST_PATH: usize = 4096;

/// What a name in a tree stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Leaf {
    pub kind: EntryKind,
    pub id: ObjectId,
}

pub(super) type Listing = BTreeMap<Vec<u8>, Leaf>;

/// A path at which two trees differ. Neither side is a tree.
pub(super) struct Difference {
    pub path: RepoPath,
    pub before: Option<Leaf>,
    pub after: Option<Leaf>,
}

impl Objects {
    pub fn listing(&self, tree: Option<ObjectId>) -> Result<Rc<Listing>> {
        let Some(id) = tree else { return Ok(Rc::default()) };
        if let Some(listing) = self.listings.borrow().get(&id) {
            return Ok(listing.clone());
        }
        let mut listing = Listing::new();
        for entry in TreeRefIter::from_bytes(&self.read(id, Kind::Tree)?, self.hash) {
            let entry = entry.map_err(|_| malformed(id))?;
            if listing.insert(entry.filename.to_vec(), Leaf { kind: entry.mode.kind(), id: entry.oid.into() }).is_some()
            {
                return Err(GitError::BadObject { id, problem: "lists a name twice" }.into());
            }
        }
        let mut cache = self.listings.borrow_mut();
        if cache.len() == CACHED_LISTINGS {
            cache.clear();
        }
        Ok(cache.entry(id).or_insert(Rc::new(listing)).clone())
    }

    /// What `tree` has at `path`, unless that is a folder.
    pub fn leaf_at(&self, tree: ObjectId, path: &RepoPath) -> Result<Option<Leaf>> {
        let mut reached = Some(Leaf { kind: EntryKind::Tree, id: tree });
        for name in path.components() {
            reached = self.listing(subtree(reached))?.get(name).copied();
        }
        Ok(not_tree(reached))
    }

    /// Sorted by path.
    pub fn differences(&self, before: Option<ObjectId>, after: Option<ObjectId>) -> Result<Vec<Difference>> {
        let mut found = Vec::new();
        let mut pending = vec![(RepoPath::root(), before, after)];
        let mut steps = 0;
        while let Some((folder, old_id, new_id)) = pending.pop() {
            let (old, new) = (self.listing(old_id)?, self.listing(new_id)?);
            for name in new.keys().chain(old.keys().filter(|name| !new.contains_key(*name))) {
                let (before, after) = (old.get(name).copied(), new.get(name).copied());
                if before == after {
                    continue;
                }
                steps += 1;
                let path = folder.join(name);
                if let Some((id, problem)) = new_id.filter(|_| after.is_some()).zip(problem_with(name, &path, steps)) {
                    return Err(GitError::BadObject { id, problem }.into());
                }
                if subtree(before).or(subtree(after)).is_some() {
                    pending.push((path.clone(), subtree(before), subtree(after)));
                }
                if not_tree(before).or(not_tree(after)).is_some() {
                    found.push(Difference { path, before: not_tree(before), after: not_tree(after) });
                }
            }
        }
        found.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(found)
    }

    /// With both sides in the store. `None` if only a submodule's commit differs.
    pub fn change(&self, difference: &Difference, top: &RepoPath) -> Result<Option<Change>> {
        let entry = |leaf: Option<Leaf>| leaf.map_or(Ok(None), |leaf| self.entry(leaf));
        let change = Change::new(top.join(&difference.path), entry(difference.before)?, entry(difference.after)?);
        Ok(change.has_content().then_some(change))
    }
}

/// How git would record this entry. `None` for a folder.
pub(super) fn kind_of(entry: &Entry) -> Option<EntryKind> {
    match entry {
        Entry::File { mode, .. } if mode & 0o100 != 0 => Some(EntryKind::BlobExecutable),
        Entry::File { .. } => Some(EntryKind::Blob),
        Entry::Link { .. } => Some(EntryKind::Link),
        Entry::Folder { .. } => None,
    }
}

fn problem_with(name: &[u8], path: &RepoPath, steps: usize) -> Option<&'static str> {
    if !is_safe_name(name) || path.as_bytes().len() > LONGEST_PATH {
        return Some("holds a path that git would not check out");
    }
    (steps > MOST_DIFFERENCES).then_some("changes more than two million paths")
}

pub(super) fn subtree(leaf: Option<Leaf>) -> Option<ObjectId> {
    leaf.filter(|leaf| leaf.kind == EntryKind::Tree).map(|leaf| leaf.id)
}

pub(super) fn not_tree(leaf: Option<Leaf>) -> Option<Leaf> {
    leaf.filter(|leaf| leaf.kind != EntryKind::Tree)
}
