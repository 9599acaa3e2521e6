//! Which of a repository's commits need no judging.

use std::cell::{OnceCell, RefCell, RefMut};
use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use gix::ObjectId;

use super::history::{Ancestry, Walked, ids_in};
use super::objects::{CommitInfo, Objects};
use super::reflog;
use super::refs::{HEAD, PACKED};
use super::settings::read_file;
use crate::Result;

pub(super) struct Past {
    pub objects: Objects,
    /// The commits that the change brings, which are judged themselves.
    pub judged: RefCell<HashSet<ObjectId>>,
    folder: PathBuf,
    /// Some commits that the host's refs name. They settle the usual case without a look at the others.
    named: RefCell<HashSet<ObjectId>>,
    inherited: Inherited,
    /// The relayed commits that the change brings.
    fetched: OnceCell<Vec<ObjectId>>,
    ancestry: RefCell<Option<Ancestry>>,
}

/// What vouches for the commits of a repository, besides its own refs.
#[derive(Default)]
pub(super) struct Inherited {
    /// The commits at which the old history of the repository around it pins it as a submodule.
    pub pins: Vec<ObjectId>,
    /// The repository around it, of which it may be a clone.
    pub outer: Option<Rc<Past>>,
    /// A file of the commits that the git relay has seen on a remote.
    pub relayed: Option<PathBuf>,
}

impl Past {
    pub fn new(folder: PathBuf, objects: Objects, inherited: Inherited) -> Self {
        let (judged, named, fetched, ancestry) = Default::default();
        Self { objects, judged, folder, named, inherited, fetched, ancestry }
    }

    /// With only what `tips` reach as old, whatever the host's refs say.
    pub fn up_to(tips: [ObjectId; 2], objects: Objects) -> Self {
        Self { ancestry: Some(Ancestry::of(tips)).into(), ..Self::new(PathBuf::new(), objects, Inherited::default()) }
    }

    /// Records that a ref of the host's has this value.
    pub fn note_named(&self, id: Option<ObjectId>) {
        self.named.borrow_mut().extend(id);
    }

    /// Whether the host's refs or reflogs reach the commit.
    pub fn is_old(&self, commit: &CommitInfo) -> Result<bool> {
        let may_be_reached =
            || !self.inherited.pins.is_empty() || self.objects.is_on_host(commit.id) || !self.fetched().is_empty();
        if self.named.borrow().contains(&commit.id)
            || (may_be_reached() && self.ancestry()?.reaches(commit, &self.objects))
        {
            return Ok(true);
        }
        self.inherited.outer.as_ref().map_or(Ok(false), |outer| outer.is_old(commit))
    }

    /// Whether the host has this tag already, or the relay has seen it on a remote.
    pub fn is_old_tag(&self, id: ObjectId) -> bool {
        let outer = self.inherited.outer.as_ref();
        self.objects.is_on_host(id) || self.fetched().contains(&id) || outer.is_some_and(|outer| outer.is_old_tag(id))
    }

    /// The commit `id`, if it is old or is being judged.
    pub fn vouched_for(&self, id: ObjectId) -> Result<Option<CommitInfo>> {
        let Ok(commit) = self.objects.commit(id) else { return Ok(None) };
        Ok((self.judged.borrow().contains(&id) || self.is_old(&commit)?).then_some(commit))
    }

    /// The old commit at this place in the order from newest to oldest.
    pub fn old_commit(&self, place: usize) -> Result<Option<Walked>> {
        Ok(self.ancestry()?.at(place, &self.objects))
    }

    /// A list that can't be read vouches for nothing.
    fn fetched(&self) -> &[ObjectId] {
        self.fetched.get_or_init(|| {
            let listed = self.inherited.relayed.as_ref().and_then(|file| fs::read(file).ok()).unwrap_or_default();
            ids_in(&listed).filter(|&id| self.objects.staged.borrow().holds(id)).collect()
        })
    }

    fn ancestry(&self) -> Result<RefMut<'_, Ancestry>> {
        let mut slot = self.ancestry.borrow_mut();
        if slot.is_none() {
            let mut tips = [&self.inherited.pins, self.fetched()].concat();
            for folder in with_linked_worktrees(&self.folder) {
                collect_tips(&folder, &mut tips)?;
            }
            *slot = Some(Ancestry::of(tips));
        }
        Ok(RefMut::map(slot, Option::get_or_insert_default))
    }
}

/// A common git folder, and the folders of its linked worktrees.
pub(super) fn with_linked_worktrees(common: &Path) -> impl Iterator<Item = PathBuf> {
    std::iter::once(common.to_owned()).chain(names_in(&common.join("worktrees")).map(|name| name.path()))
}

fn collect_tips(folder: &Path, tips: &mut Vec<ObjectId>) -> Result<()> {
    // Loose before packed, the order in which `git pack-refs` moves them.
    for file in files_below(folder.join("refs")).into_iter().chain([folder.join(HEAD), folder.join(PACKED)]) {
        tips.extend(ids_in(&read_file(&file)?.unwrap_or_default()));
    }
    for file in files_below(folder.join("logs")) {
        let log = read_file(&file)?;
        tips.extend(reflog::parse(log.as_deref()).iter().filter(|line| !line.is_unjudged()).map(|line| line.new));
    }
    Ok(())
}

fn files_below(folder: PathBuf) -> Vec<PathBuf> {
    let (mut files, mut folders) = (Vec::new(), vec![folder]);
    while let Some(folder) = folders.pop() {
        for name in names_in(&folder) {
            if name.file_type().is_ok_and(|kind| kind.is_dir()) { &mut folders } else { &mut files }.push(name.path());
        }
    }
    files
}

/// A folder that can't be listed vouches for nothing.
fn names_in(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}
