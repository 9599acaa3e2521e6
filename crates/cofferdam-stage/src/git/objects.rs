//! One repository's objects: the host's, and the staged ones that have been verified.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use bstr::ByteSlice;
use cofferdam_core::{Entry, RepoPath, Tag};
use gix::ObjectId;
use gix::objs::tree::EntryKind;
use gix::objs::{CommitRef, Exists, Find, Kind, TagRef, TagRefIter};
use gix::odb::pack::cache::lru::StaticLinkedList;

use super::GitError;
use super::error::Reading;
use super::staged_objects::{LARGEST_OBJECT, StagedObjects};
use super::trees::{Leaf, Listing};
use crate::{Result, Store};

const DELTA_CACHE_BYTES: usize = 32 << 20;

pub(super) struct Objects {
    pub hash: gix::hash::Kind,
    pub store: Store,
    /// `None` in a repository that the host doesn't have yet.
    host: Option<gix::odb::Handle>,
    pub staged: RefCell<StagedObjects>,
    entries: RefCell<HashMap<Leaf, Entry>>,
    pub listings: RefCell<HashMap<ObjectId, Rc<Listing>>>,
}

pub(super) struct CommitInfo {
    pub id: ObjectId,
    pub tree: ObjectId,
    pub parents: Vec<ObjectId>,
    pub time: i64,
    pub message: String,
}

impl Objects {
    pub fn open(git_folder: &Path, hash: gix::hash::Kind, store: &Store) -> Result<Self> {
        let folder = git_folder.join("objects");
        let options = gix::odb::store::init::Options { alloc_limit_bytes: Some(LARGEST_OBJECT), ..Default::default() };
        let host = folder.is_dir().then(|| gix::odb::at_opts(&folder, hash, [], options)).transpose();
        let host = host.reading(folder.display())?;
        Ok(Self {
            hash,
            store: store.clone(),
            host: host.map(|host| host.with_pack_cache(|| Box::new(StaticLinkedList::<64>::new(DELTA_CACHE_BYTES)))),
            staged: RefCell::default(),
            entries: RefCell::default(),
            listings: RefCell::default(),
        })
    }

    fn find(&self, id: ObjectId) -> Result<Option<(Kind, Vec<u8>)>> {
        if id == self.hash.empty_tree() {
            return Ok(Some((Kind::Tree, Vec::new())));
        }
        let mut buffer = Vec::new();
        let on_host = self.host.as_ref().filter(|_| id.kind() == self.hash).map(|host| host.try_find(&id, &mut buffer));
        match on_host.transpose().reading(format_args!("git object {id}"))?.flatten() {
            Some(object) => Ok(Some((object.kind, object.data.to_vec()))),
            None => self.staged.borrow().find(id, &self.store),
        }
    }

    pub fn is_on_host(&self, id: ObjectId) -> bool {
        id.kind() == self.hash && self.host.as_ref().is_some_and(|host| host.exists(&id))
    }

    pub fn holds(&self, id: ObjectId) -> bool {
        self.staged.borrow().holds(id) || self.is_on_host(id)
    }

    pub fn id_of(&self, kind: Kind, content: &[u8]) -> Result<ObjectId> {
        gix::objs::compute_hash(self.hash, kind, content).reading("a git object")
    }

    /// Makes a loose object in the store.
    pub fn write(&self, kind: Kind, content: &[u8]) -> Result<ObjectId> {
        let id = self.id_of(kind, content)?;
        self.staged.borrow_mut().write(id, kind, content, &self.store).map(|()| id)
    }

    pub fn read(&self, id: ObjectId, expected: Kind) -> Result<Vec<u8>> {
        match self.find(id)?.ok_or(GitError::MissingObject(id))? {
            (kind, content) if kind == expected => Ok(content),
            _ => Err(GitError::BadObject { id, problem: "is of the wrong type" }.into()),
        }
    }

    /// The commit that `id` is, or that it names through tags. `None` for a tree or a blob.
    pub fn peel(&self, mut id: ObjectId) -> Result<Option<ObjectId>> {
        loop {
            match self.find(id)?.ok_or(GitError::MissingObject(id))? {
                (Kind::Tag, tag) => {
                    id = TagRefIter::from_bytes(&tag, self.hash).target_id().map_err(|_| malformed(id))?
                }
                (kind, _) => return Ok((kind == Kind::Commit).then_some(id)),
            }
        }
    }

    /// The annotated tags on the way from `id` to what it names, up to the first that `is_old`.
    pub fn tags(&self, mut id: ObjectId, is_old: impl Fn(ObjectId) -> bool) -> Result<Vec<Tag>> {
        let mut tags = Vec::new();
        while !is_old(id)
            && let Some((Kind::Tag, content)) = self.find(id)?
        {
            let tag = TagRef::from_bytes(&content, self.hash).map_err(|_| malformed(id))?;
            tags.push(Tag { name: tag.name.to_string(), message: tag.message.to_string() });
            id = tag.target();
        }
        Ok(tags)
    }

    pub fn commit(&self, id: ObjectId) -> Result<CommitInfo> {
        let content = self.read(id, Kind::Commit)?;
        let commit = CommitRef::from_bytes(&content, self.hash).map_err(|_| malformed(id))?;
        Ok(CommitInfo {
            id,
            tree: commit.tree(),
            parents: commit.parents().collect(),
            time: commit.committer().map_or(0, |committer| committer.seconds()),
            message: commit.message.to_str_lossy().into_owned(),
        })
    }

    /// A file or a link, with its content put in the store. `None` for anything else.
    pub fn entry(&self, leaf: Leaf) -> Result<Option<Entry>> {
        if let Some(entry) = self.entries.borrow().get(&leaf) {
            return Ok(Some(entry.clone()));
        }
        let entry = match leaf.kind {
            EntryKind::Blob => self.store.put_file(&self.read(leaf.id, Kind::Blob)?, 0o644)?,
            EntryKind::BlobExecutable => self.store.put_file(&self.read(leaf.id, Kind::Blob)?, 0o755)?,
            EntryKind::Link => Entry::Link { target: RepoPath::new(self.read(leaf.id, Kind::Blob)?) },
            EntryKind::Tree | EntryKind::Commit => return Ok(None),
        };
        self.entries.borrow_mut().insert(leaf, entry.clone());
        Ok(Some(entry))
    }
}

pub(super) fn malformed(id: ObjectId) -> GitError {
    GitError::BadObject { id, problem: "is malformed" }
}
