//! Compares the working tree with an earlier commit.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use bstr::ByteSlice;
use cofferdam_core::{Change, Commit, Entry, RepoPath};
use gix::ObjectId;
use gix::index::State;
use gix::index::entry::{Flags, Stage};
use gix::objs::Kind;
use gix::objs::tree::EntryKind;
use rustix::fs::FileType;

use super::checkout::{Activity, Checkout};
use super::checkouts::Checkouts;
use super::convert::Converter;
use super::error::Reading;
use super::history::{NewCommits, describe};
use super::objects::Objects;
use super::past::Past;
use super::paths::{DOT_GIT, is_internal};
use super::settings::{Settings, read_file};
use super::trees::{Leaf, kind_of};
use super::{GitError, Ignores, index};
use crate::error::Doing;
use crate::{GitDirs, Identity, Layout, Result, Tree};

/// What has happened since a merge base.
#[derive(Debug)]
pub struct Since {
    /// From the merge base to the working tree, with line endings as git would store them.
    pub changes: Vec<Change>,
    /// Parents first.
    pub commits: Vec<Commit>,
    /// `cofferdam.toml` at the merge base.
    pub policy: Option<Vec<u8>>,
}

pub(super) fn compare(git: &GitDirs, revision: &str, checkouts: &Checkouts) -> Result<Since> {
    let Checkouts { layout, store, .. } = *checkouts;
    let (head, other, base) = resolve(git, revision)?;
    let settings = Settings::load(Some(git))?;
    let past = Rc::new(Past::up_to([other, base], Objects::open(&git.common, settings.hash(), store)?));
    let objects = &past.objects;

    let mut new = NewCommits::new(read_file(&git.common.join("shallow"))?.as_deref());
    new.add(head, objects, |commit| past.is_old(commit))?;
    let commits = new.found.iter().map(|commit| describe(commit, objects, &RepoPath::root())).collect::<Result<_>>()?;
    past.judged.borrow_mut().extend(new.found.iter().map(|commit| commit.id));
    let activity = Activity { before: Some(base), after: Some(head), ..Default::default() };
    checkouts.forget();
    checkouts.insert(RepoPath::root(), Checkout::new(past.clone(), activity));

    let files = objects.differences(None, Some(objects.commit(base)?.tree))?;
    let tree = Tree::open(layout)?;
    let comparison = Comparison {
        base: files.into_iter().filter_map(|file| Some((file.path, file.after?))).collect(),
        index_modified: tree.stat(&layout.relative(&git.own).join("index"))?.map_or(0, |s| Identity::from(&s).modified),
        index: index::of_host(git, settings.hash())?,
        trusts_modes: settings.flag("core.fileMode") != Some(false),
        layout,
        tree: &tree,
        objects,
    };
    let mut converter = Converter::new(&settings, git, Box::new(|path| tree.read(path)))?;
    let mut changes = Vec::new();
    for path in comparison.paths()? {
        changes.extend(comparison.change(path, &mut converter)?);
    }
    Ok(Since { changes, commits, policy: comparison.at_base(&"cofferdam.toml".into())? })
}

/// HEAD, the commit that `revision` names, and their merge base.
fn resolve(git: &GitDirs, revision: &str) -> Result<(ObjectId, ObjectId, ObjectId)> {
    let options = gix::open::Options::isolated().open_path_as_is(true);
    let repository = gix::open_opts(&git.own, options).reading(git.own.display())?;
    let commit = |name: &str| {
        let found = repository.rev_parse_single(name).ok().and_then(|id| id.object().ok()?.peel_to_commit().ok());
        found.map(|commit| commit.id).ok_or_else(|| GitError::UnknownRevision(name.to_owned()))
    };
    let (head, other) = (commit("HEAD")?, commit(revision)?);
    match repository.merge_bases_many(head, &[other]).reading("the history")?.first() {
        Some(base) => Ok((head, other, base.detach())),
        None if git.common.join("shallow").exists() => Err(GitError::TooShallow(revision.to_owned()).into()),
        None => Err(GitError::Unrelated(revision.to_owned()).into()),
    }
}

struct Comparison<'a> {
    layout: &'a Layout,
    tree: &'a Tree,
    objects: &'a Objects,
    base: BTreeMap<RepoPath, Leaf>,
    index: State,
    index_modified: i64,
    trusts_modes: bool,
}

impl Comparison<'_> {
    fn at_base(&self, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        let file = self.base.get(path).filter(|leaf| matches!(leaf.kind, EntryKind::Blob | EntryKind::BlobExecutable));
        file.map(|leaf| self.objects.read(leaf.id, Kind::Blob)).transpose()
    }

    fn listed(&self, path: &[u8]) -> Option<&gix::index::Entry> {
        self.index.entry_by_path(path.as_bstr())
    }

    /// All that is tracked or was, and all that the ignore files of the base or of today would let git add.
    fn paths(&self) -> Result<BTreeSet<RepoPath>> {
        let mut paths: BTreeSet<_> = self.base.keys().cloned().collect();
        paths.extend(self.index.entries().iter().map(|entry| RepoPath::new(entry.path(&self.index).to_vec())));
        // An untracked ignore file, such as the one in a virtual environment, is a local setting and not a change.
        let is_tracked = |path: &RepoPath| self.base.contains_key(path) || self.listed(path.as_bytes()).is_some();
        let read_old = |path: &RepoPath| if is_tracked(path) { self.at_base(path) } else { self.tree.read(path) };
        let mut then = Ignores::new(self.layout, Box::new(read_old));
        let mut now = Ignores::new(self.layout, Box::new(|path| self.tree.read(path)));

        let mut pending = vec![RepoPath::root()];
        while let Some(path) = pending.pop() {
            let Some(folder) = self.tree.folder(&path)? else { continue };
            let names = folder.list().doing("list", &path)?;
            if !path.is_root() && names.iter().any(|(name, _)| name == DOT_GIT) {
                continue;
            }
            for (name, file_type) in names {
                let (path, is_folder) = (path.join(name), file_type == FileType::Directory);
                if is_internal(&path, self.layout)
                    || (now.is_ignored(&path, is_folder)? && then.is_ignored(&path, is_folder)?)
                {
                    continue;
                }
                match file_type {
                    FileType::Directory => pending.push(path),
                    FileType::RegularFile | FileType::Symlink => drop(paths.insert(path)),
                    _ => {}
                }
            }
        }
        Ok(paths)
    }

    fn change(&self, path: RepoPath, converter: &mut Converter) -> Result<Option<Change>> {
        let base = self.base.get(&path).copied();
        let entry = |leaf: Option<Leaf>| leaf.map_or(Ok(None), |leaf| self.objects.entry(leaf));
        let after = match self.vouched_for(&path)? {
            Some(leaf) if Some(leaf) == base => return Ok(None),
            Some(leaf) => entry(Some(leaf))?,
            None if self.is_in_sparse_folder(&path) => return Ok(None),
            None => self.as_git_would_store(&path, converter)?,
        };
        let change = Change::new(path, entry(base)?, after);
        Ok((change.before != change.after).then_some(change))
    }

    /// The index's version, if the file has not been touched since it was recorded, or is left out of the checkout.
    fn vouched_for(&self, path: &RepoPath) -> Result<Option<Leaf>> {
        let Some(entry) = self.listed(path.as_bytes()).filter(|entry| entry.stage() == Stage::Unconflicted) else {
            return Ok(None);
        };
        let nanoseconds =
            |time: gix::index::entry::stat::Time| i64::from(time.secs) * 1_000_000_000 + i64::from(time.nsecs);
        let recorded = (nanoseconds(entry.stat.mtime), nanoseconds(entry.stat.ctime), u64::from(entry.stat.size));
        let stands = match self.tree.stat(path)?.as_ref().map(Identity::from) {
            Some(now) => {
                recorded == (now.modified, now.changed, now.size) && !index::is_racy(entry, self.index_modified)
            }
            None => entry.flags.contains(Flags::SKIP_WORKTREE),
        };
        Ok(index::leaf(entry).filter(|_| stands))
    }

    fn is_in_sparse_folder(&self, path: &RepoPath) -> bool {
        self.index.is_sparse()
            && path.ancestors().any(|folder| self.listed(&[folder.as_bytes(), b"/"].concat()).is_some())
    }

    fn as_git_would_store(&self, path: &RepoPath, converter: &mut Converter) -> Result<Option<Entry>> {
        let store = &self.objects.store;
        let Some((entry, _)) = self.tree.capture(path, store)? else { return Ok(None) };
        let Some(digest) = entry.digest() else { return Ok((!entry.is_folder()).then_some(entry)) };
        let recorded = self.listed(path.as_bytes()).and_then(index::leaf).map(|leaf| leaf.kind);
        let kind = if self.trusts_modes { kind_of(&entry) } else { recorded };
        let content = converter.stored(path, &store.read(digest)?, self.at_base(path)?.as_deref())?;
        store.put_file(&content, if kind == Some(EntryKind::BlobExecutable) { 0o755 } else { 0o644 }).map(Some)
    }
}
