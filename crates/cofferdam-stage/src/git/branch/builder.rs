//! Makes commits on top of one another, out of changes that are merged three ways.

use std::collections::BTreeMap;

use cofferdam_core::{Entry, RepoPath};
use gix::ObjectId;
use gix::objs::tree::{self, EntryKind};
use gix::objs::{CommitRef, Kind, WriteTo};

use crate::Result;
use crate::error::Doing;
use crate::git::objects::{CommitInfo, Objects, malformed};
use crate::git::trees::{Difference, Leaf, kind_of, not_tree, subtree};
use crate::merge::{self, Merged};

pub(super) struct Builder<'a> {
    objects: &'a Objects,
    /// Name, address and time, as a commit holds them.
    signature: &'a str,
    pub tip: Option<ObjectId>,
    /// Every object that the new commits may need.
    pub used: Vec<ObjectId>,
    /// The paths whose changes don't merge.
    pub clashes: Vec<RepoPath>,
}

/// The names still to go down, and what to put there.
type Edit<'a> = (&'a [&'a [u8]], &'a RepoPath, Option<Leaf>);

impl<'a> Builder<'a> {
    pub fn new(objects: &'a Objects, signature: &'a str, tip: Option<ObjectId>) -> Self {
        Self { objects, signature, tip, used: Vec::new(), clashes: Vec::new() }
    }

    /// Makes the same change as `commit` did, under its author and message.
    pub fn replay(&mut self, commit: &CommitInfo) -> Result<()> {
        let parent = commit.parents.first().map(|&parent| self.objects.commit(parent)).transpose()?;
        let changes = self.objects.differences(parent.map(|parent| parent.tree), Some(commit.tree))?;
        let content = self.objects.read(commit.id, Kind::Commit)?;
        let original = CommitRef::from_bytes(&content, self.objects.hash).map_err(|_| malformed(commit.id))?;
        self.commit(&changes, original.author, original.message)
    }

    /// Makes no commit if the changes are there already.
    pub fn commit(&mut self, changes: &[Difference], author: &[u8], message: &[u8]) -> Result<()> {
        let old_tree = self.tip.map(|tip| self.objects.commit(tip)).transpose()?.map(|tip| tip.tree);
        let mut merged = Vec::new();
        for change in changes {
            let ours = old_tree.map_or(Ok(None), |tree| self.objects.leaf_at(tree, &change.path))?;
            match self.merge(change, ours)? {
                Some(leaf) if leaf == ours => {}
                Some(leaf) => merged.push((change.path.components().collect::<Vec<_>>(), &change.path, leaf)),
                None => self.clashes.push(change.path.clone()),
            }
        }
        if merged.is_empty() {
            return Ok(());
        }
        let edits: Vec<_> = merged.iter().map(|(names, path, leaf)| (&names[..], *path, *leaf)).collect();
        let tree = self.edit(old_tree, &edits)?;
        let parent = self.tip.map(|tip| format!("parent {tip}\n")).unwrap_or_default();
        let (start, end) = (format!("tree {tree}\n{parent}author "), format!("\ncommitter {}\n\n", self.signature));
        self.tip = Some(self.write(Kind::Commit, &[start.as_bytes(), author, end.as_bytes(), message].concat())?);
        Ok(())
    }

    /// `None` if the two don't merge.
    fn merge(&self, change: &Difference, ours: Option<Leaf>) -> Result<Option<Option<Leaf>>> {
        if ours == change.before || ours == change.after {
            return Ok(Some(change.after));
        }
        let entry = |leaf: Option<Leaf>| leaf.map_or(Ok(None), |leaf| self.objects.entry(leaf));
        let (Some(base), Some(theirs), Some(ours)) = (entry(change.before)?, entry(change.after)?, entry(ours)?) else {
            return Ok(None);
        };
        let store = &self.objects.store;
        let Merged::Clean(Some(merged @ Entry::File { digest, .. })) =
            merge::entries(Some(&base), Some(&theirs), Some(&ours), store)?
        else {
            return Ok(None);
        };
        let id = self.objects.write(Kind::Blob, &store.read(&digest)?)?;
        Ok(Some(kind_of(&merged).map(|kind| Leaf { kind, id })))
    }

    fn edit(&mut self, tree: Option<ObjectId>, edits: &[Edit]) -> Result<ObjectId> {
        let mut listing = (*self.objects.listing(tree)?).clone();
        let mut by_name = BTreeMap::<_, Vec<Edit>>::new();
        for &(names, path, leaf) in edits {
            by_name.entry(names[0]).or_default().push((&names[1..], path, leaf));
        }
        for (name, edits) in by_name {
            let old = listing.remove(name);
            let (here, below): (Vec<Edit>, Vec<Edit>) = edits.iter().partition(|(names, ..)| names.is_empty());
            let file = here.first().map_or(not_tree(old), |&(.., leaf)| leaf);
            let folder = if below.is_empty() { subtree(old) } else { Some(self.edit(subtree(old), &below)?) };
            let folder = folder.filter(|&id| id != self.objects.hash.empty_tree());
            if file.is_some() && folder.is_some() {
                self.clashes.push(edits[0].1.clone());
            }
            self.used.extend(file.map(|file| file.id));
            listing
                .extend(file.or(folder.map(|id| Leaf { kind: EntryKind::Tree, id })).map(|leaf| (name.to_vec(), leaf)));
        }
        let entry =
            |(name, leaf): (Vec<u8>, Leaf)| tree::Entry { mode: leaf.kind.into(), filename: name.into(), oid: leaf.id };
        let mut entries: Vec<_> = listing.into_iter().map(entry).collect();
        entries.sort();
        let mut content = Vec::new();
        gix::objs::Tree { entries }.write_to(&mut content).doing("write", "a git tree")?;
        self.write(Kind::Tree, &content)
    }

    fn write(&mut self, kind: Kind, content: &[u8]) -> Result<ObjectId> {
        self.objects.write(kind, content).inspect(|&id| self.used.push(id))
    }
}
