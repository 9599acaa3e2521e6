//! The versions of a checked-out file that are not the work of the change being judged.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use bstr::ByteSlice;
use cofferdam_core::{Entry, RepoPath};
use gix::ObjectId;
use gix::objs::Kind;
use gix::objs::tree::EntryKind;

use super::error::Reading;
use super::objects::Objects;
use super::past::{Inherited, Past};
use super::paths::is_outside;
use super::refs::resolve_head;
use super::settings::{Settings, read_file};
use super::trees::{Leaf, kind_of};
use crate::{GitDirs, Layout, Result, Store};

/// How many old commits are searched for one exact version, and for all of them together.
const SEARCH_DEPTH: usize = 20_000;
const SEARCH_BUDGET: usize = 400_000;
const MOST_NEARBY: usize = 256;

/// The working trees in the workspace, by their top folder: as the last plan leaves them, else as the host has them.
pub(super) struct Checkouts<'a> {
    pub layout: &'a Layout,
    pub store: &'a Store,
    by_top: RefCell<HashMap<RepoPath, Option<Rc<Checkout>>>>,
}

pub(super) struct Checkout {
    pub past: Rc<Past>,
    head: Head,
    /// Commits that the change may have taken files from. They count only if they turn out to be vouched for.
    hints: RefCell<Vec<ObjectId>>,
    /// The trees that are looked at first.
    nearby: RefCell<Vec<ObjectId>>,
    budget: Cell<usize>,
}

pub(super) struct Head {
    pub before: Option<ObjectId>,
    pub after: Option<ObjectId>,
    /// The linked worktree is removed, while its commits stay.
    pub removed: bool,
}

impl<'a> Checkouts<'a> {
    pub fn new(layout: &'a Layout, store: &'a Store) -> Self {
        Self { layout, store, by_top: RefCell::default() }
    }

    pub fn forget(&self) {
        self.by_top.borrow_mut().clear();
    }

    pub fn insert(&self, top: RepoPath, checkout: Rc<Checkout>) {
        self.by_top.borrow_mut().insert(top, Some(checkout));
    }

    /// The innermost checkout above `path`, and the path within it.
    pub fn holding(&self, path: &RepoPath) -> Result<Option<(Rc<Checkout>, RepoPath)>> {
        for top in path.ancestors().filter(|top| is_outside(top) == is_outside(path)) {
            let known = self.by_top.borrow().get(&top).cloned();
            let checkout = known.map_or_else(|| self.on_host(&top), Ok)?;
            self.by_top.borrow_mut().insert(top.clone(), checkout.clone());
            if checkout.is_some() {
                return Ok(checkout.zip(path.strip_prefix(&top)));
            }
        }
        Ok(None)
    }

    /// What the checkout around `top` says for a repository there.
    pub fn inherited_by(&self, top: &RepoPath) -> Result<Inherited> {
        let Some((outer, rest)) = self.holding(top)? else { return Ok(Inherited::default()) };
        let mut pins = Vec::new();
        for head in [outer.head.before, outer.head.after].into_iter().flatten() {
            let commit = outer.past.objects.commit(head)?;
            if outer.past.is_old(&commit)? {
                let leaf = outer.past.objects.leaf_at(commit.tree, &rest)?;
                pins.extend(leaf.filter(|leaf| leaf.kind == EntryKind::Commit).map(|leaf| leaf.id));
            }
        }
        Ok(Inherited { pins, outer: Some(outer.past.clone()) })
    }

    fn on_host(&self, top: &RepoPath) -> Result<Option<Rc<Checkout>>> {
        let layout = self.layout;
        let Some(git) = GitDirs::of(&layout.absolute(top)) else { return Ok(None) };
        let (own, common) = (layout.relative(&git.own), layout.relative(&git.common));
        let head = resolve_head(&own, &common, |path| read_file(&layout.absolute(path)))?;
        let objects = Objects::open(&git.common, Settings::load(Some(&git))?.hash(), self.store)?;
        let past = Rc::new(Past::new(git.common, objects, Inherited::default()));
        Ok(Some(Checkout::new(past, Head { before: head, after: head, removed: false }, Vec::new())))
    }
}

impl Checkout {
    pub fn new(past: Rc<Past>, head: Head, hints: Vec<ObjectId>) -> Rc<Self> {
        past.note_named(head.before);
        let hints = RefCell::new([head.after, head.before].into_iter().flatten().chain(hints).collect());
        Rc::new(Self { past, head, hints, nearby: RefCell::default(), budget: Cell::new(SEARCH_BUDGET) })
    }

    pub fn known_versions(&self, path: &RepoPath, after: Option<&Entry>) -> Result<Vec<Option<Entry>>> {
        let objects = &self.past.objects;
        let mut versions = if self.head_drops(path)? { vec![None] } else { Vec::new() };
        if let Some(after) = after
            && self.has_had(path, &spellings(after, objects)?)?
        {
            versions.push(Some(after.clone()));
            return Ok(versions);
        }
        for tree in self.nearby()? {
            // A partial clone lacks some contents, and those vouch for nothing.
            let leaf = objects.leaf_at(tree, path)?.filter(|leaf| objects.holds(leaf.id));
            let version = leaf.map_or(Ok(None), |leaf| objects.entry(leaf))?;
            if version.is_some() && !versions.contains(&version) {
                versions.push(version);
            }
        }
        Ok(versions)
    }

    /// Whether a commit that is vouched for has one of these at `path`.
    pub fn has_had(&self, path: &RepoPath, wanted: &[Leaf]) -> Result<bool> {
        let objects = &self.past.objects;
        let is_in =
            |tree| objects.leaf_at(tree, path).is_ok_and(|leaf| leaf.is_some_and(|leaf| wanted.contains(&leaf)));
        if self.nearby()?.into_iter().any(is_in) {
            return Ok(true);
        }
        if !wanted.iter().any(|leaf| objects.is_on_host(leaf.id)) {
            return Ok(false);
        }
        for place in 0..SEARCH_DEPTH.min(self.budget.get()) {
            self.budget.update(|left| left - 1);
            let Some(tree) = self.past.old_tree(place)? else { break };
            if is_in(tree) {
                // The next path is likely to come from the same commit.
                self.nearby.borrow_mut().push(tree);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The trees of the hints that are vouched for, and of their parents: a revert or a stash takes files from those.
    pub fn nearby(&self) -> Result<Vec<ObjectId>> {
        let mut nearby = self.nearby.borrow_mut();
        for hint in self.hints.take().into_iter().take(MOST_NEARBY) {
            let Some(commit) = self.past.vouched_for(hint)? else { continue };
            let parents = commit.parents.iter().filter_map(|&parent| self.past.objects.commit(parent).ok());
            let takes_from_parents = Some(hint) != self.head.before && Some(hint) != self.head.after;
            for tree in std::iter::once(commit.tree).chain(parents.filter(|_| takes_from_parents).map(|it| it.tree)) {
                if !nearby.contains(&tree) {
                    nearby.push(tree);
                }
            }
        }
        Ok(nearby.clone())
    }

    /// Whether HEAD moves from a commit that has `path` to one that doesn't.
    fn head_drops(&self, path: &RepoPath) -> Result<bool> {
        let objects = &self.past.objects;
        let Some(before) = self.head.before.filter(|&before| Some(before) != self.head.after) else { return Ok(false) };
        let is_absent_after = match self.head.after.map_or(Ok(None), |after| self.past.vouched_for(after))? {
            Some(after) => objects.leaf_at(after.tree, path)?.is_none(),
            None => self.head.removed,
        };
        Ok(is_absent_after && objects.leaf_at(objects.commit(before)?.tree, path)?.is_some())
    }
}

/// The ways in which git could have stored what is checked out as `entry`: as it is, with LF for CRLF, or in Git LFS.
fn spellings(entry: &Entry, objects: &Objects) -> Result<Vec<Leaf>> {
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
