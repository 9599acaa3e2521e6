//! Reads history by revision, apart from the working tree.

use std::cell::{Cell, OnceCell};
use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use cofferdam_core::{Change, Commit, RepoPath};
use gix::ObjectId;

use super::GitError;
use super::error::Reading;
use super::history::{Ancestry, NewCommits, describe};
use super::objects::{CommitInfo, Objects};
use super::refs::{self, Value};
use super::settings::{Settings, read_file};
use crate::place::place;
use crate::{GitDirs, Layout, Result, StageError, Store, Tree};

pub struct Revisions {
    /// Without it, a revision is an object id.
    names: Option<Names>,
    objects: Objects,
    shallow: Option<Vec<u8>>,
    /// The tree that [`check_out`](Self::check_out) wrote last.
    checked_out: Cell<Option<ObjectId>>,
}

struct Names {
    git: GitDirs,
    /// Slow to open, and needed only for a revision that is more than a branch's full name.
    repository: OnceCell<gix::Repository>,
}

impl Names {
    fn find(&self, revision: &str) -> Result<Option<ObjectId>> {
        let GitDirs { own, common, .. } = &self.git;
        let is_branch = ["refs/heads/", "refs/remotes/"].iter().any(|folder| revision.starts_with(folder));
        let loose = match revision {
            refs::HEAD => read_file(&own.join(refs::HEAD))?,
            _ if is_branch && refs::is_full_name(revision.as_bytes()) => {
                Some(Value::Symbolic(revision.into()).to_file())
            }
            _ => return Ok(self.repository()?.rev_parse_single(revision).ok().map(gix::Id::detach)),
        };
        refs::follow(loose, &RepoPath::root(), |name| read_file(&common.join(OsStr::from_bytes(name.as_bytes()))))
    }

    fn repository(&self) -> Result<&gix::Repository> {
        if let Some(repository) = self.repository.get() {
            return Ok(repository);
        }
        let options = gix::open::Options::isolated().open_path_as_is(true);
        let repository = gix::open_opts(&self.git.own, options).reading(self.git.own.display())?;
        Ok(self.repository.get_or_init(|| repository))
    }
}

impl Revisions {
    pub fn open(layout: &Layout, store: &Store) -> Result<Self> {
        let git = layout.git.as_ref().ok_or(GitError::NoRepository)?;
        let names = Some(Names { git: git.clone(), repository: OnceCell::new() });
        Ok(Self { names, ..Self::of_objects(&git.common, layout, store)? })
    }

    /// Reads the objects in `folder`, a git folder other than the workspace's but with the same kind of hash.
    pub fn of_objects(folder: &Path, layout: &Layout, store: &Store) -> Result<Self> {
        let objects = Objects::open(folder, Settings::load(layout.git.as_ref())?.hash(), store)?;
        Ok(Self { names: None, objects, shallow: read_file(&folder.join("shallow"))?, checked_out: Cell::new(None) })
    }

    /// The first of these revisions that exists.
    pub fn first_of(&self, revisions: impl IntoIterator<Item = String>) -> Result<Option<String>> {
        for revision in revisions {
            match self.resolve(&revision) {
                Err(StageError::Git(GitError::UnknownRevision(_))) => {}
                found => return found.map(|_| Some(revision)),
            }
        }
        Ok(None)
    }

    pub fn exists(&self, revision: &str) -> bool {
        self.resolve(revision).is_ok()
    }

    fn resolve(&self, revision: &str) -> Result<ObjectId> {
        let id = match &self.names {
            Some(names) => names.find(revision)?,
            None => ObjectId::from_hex(revision.as_bytes()).ok(),
        };
        let commit = id.and_then(|id| self.objects.peel(id).ok()?);
        Ok(commit.ok_or_else(|| GitError::UnknownRevision(revision.to_owned()))?)
    }

    /// What `head` changes since its merge base with `target`. With no history in common, that is all that it holds.
    pub fn changes(&self, target: &str, head: &str) -> Result<Vec<Change>> {
        let new = self.new_commits(target, head)?;
        let Some(tip) = new.last() else { return Ok(Vec::new()) };
        let base = self.merge_base(&new)?.map(|base| base.tree);
        let differences = self.objects.differences(base, Some(tip.tree))?;
        differences.iter().filter_map(|it| self.objects.change(it, &RepoPath::root()).transpose()).collect()
    }

    /// Of the old commits that `new` builds on, one that none of the others reaches.
    fn merge_base(&self, new: &[CommitInfo]) -> Result<Option<CommitInfo>> {
        let own: HashSet<_> = new.iter().map(|commit| commit.id).collect();
        let mut best: Option<CommitInfo> = None;
        for &parent in new.iter().flat_map(|commit| &commit.parents).filter(|parent| !own.contains(*parent)) {
            if best.as_ref().is_none_or(|best| Ancestry::of([parent]).reaches(best, &self.objects)) {
                best = Some(self.objects.commit(parent)?);
            }
        }
        Ok(best)
    }

    /// The commits that `head` reaches and `old` doesn't, parents first.
    pub fn commits(&self, old: &str, head: &str) -> Result<impl Iterator<Item = Result<Commit>>> {
        Ok(self.new_commits(old, head)?.into_iter().map(|commit| describe(&commit, &self.objects, &RepoPath::root())))
    }

    fn new_commits(&self, old: &str, head: &str) -> Result<Vec<CommitInfo>> {
        let (mut old, mut new) = (Ancestry::of([self.resolve(old)?]), NewCommits::new(self.shallow.as_deref()));
        new.add(self.resolve(head)?, &self.objects, |commit| Ok(old.reaches(commit, &self.objects)))?;
        Ok(new.found)
    }

    /// Makes `scratch` hold a revision's files. It is empty the first time, and the same folder each time after.
    pub fn check_out(&self, revision: &str, scratch: &Tree) -> Result<()> {
        let wanted = self.objects.commit(self.resolve(revision)?)?.tree;
        let mut differences = self.objects.differences(self.checked_out.replace(Some(wanted)), Some(wanted))?;
        differences.sort_by_key(|difference| difference.after.is_some());
        for difference in differences {
            let entry = difference.after.map_or(Ok(None), |leaf| self.objects.entry(leaf))?;
            place(scratch, &difference.path, entry.as_ref(), &self.objects.store)?;
        }
        Ok(())
    }
}
