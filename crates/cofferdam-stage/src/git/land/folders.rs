//! Folders in git folders, and git folders that go altogether.

use cofferdam_core::{Entry, RepoPath};
use rustix::fs::FileType;

use super::draft::{Draft, Side, Turn};
use super::place::{Place, Role};
use crate::error::Doing;
use crate::{Base, Result, Staged};

/// Makes the stage's new folders, and removes those that it removed and that end up empty.
pub(super) fn land(draft: &mut Draft, staged: &[Staged]) -> Result<()> {
    let mut deepest_first: Vec<_> = staged.iter().collect();
    deepest_first.sort_unstable_by(|a, b| b.path.cmp(&a.path));
    for Staged { path, after, .. } in deepest_first {
        if is_folder(after) {
            if draft.entry(Side::Landed, path)?.is_none() && Place::of(path, draft)?.role() != Role::Derived {
                draft.set(path, Turn::Folders, after.clone())?;
            }
        } else if is_folder(&draft.entry(Side::Base, path)?) {
            remove_if_empty(draft, path)?;
        }
    }
    for path in draft.files_over_folders()? {
        if !ends_empty(draft, &path)? {
            draft.conflict(&path, "is a folder outside the sandbox, and is not empty");
        }
    }
    Ok(())
}

/// The outermost git folders that the stage removes: of repositories, submodules and linked worktrees.
pub(super) fn removed_git_folders(draft: &Draft, staged: &[Staged]) -> Result<Vec<Place>> {
    let mut removed = Vec::new();
    for Staged { path, base, after, .. } in staged {
        if matches!(base, Base::Known(base) if is_folder(base)) && !is_folder(after) {
            removed.extend(Some(Place::of(path, draft)?).filter(|place| place.name.is_root()));
        }
    }
    removed.sort_by(|a, b| a.own.components().cmp(b.own.components()));
    removed.dedup_by(|inner, outer| inner.own.starts_with(&outer.own));
    Ok(removed)
}

/// Only here are objects deleted, and only if the host has done nothing in the folder that the stage didn't see.
pub(super) fn remove_git_folder(draft: &mut Draft, place: &Place) -> Result<()> {
    let layout = draft.layout;
    if layout.git.as_ref().is_some_and(|git| layout.relative(&git.own).starts_with(&place.own)) {
        draft.meaning.unknown.push(place.own.clone());
    }
    let mut pending = vec![place.own.clone()];
    while let Some(folder) = pending.pop() {
        for (path, file_type) in names_in(draft, &folder)? {
            if file_type == FileType::Directory {
                pending.push(path.clone());
            } else if !may_go(draft, &path)? {
                draft.conflict(&place.own, format!("is removed by this change, but {path} was changed meanwhile"));
                return Ok(());
            }
            draft.set(&path, Turn::Files, None)?;
        }
    }
    remove_if_empty(draft, &place.own)
}

fn may_go(draft: &Draft, path: &RepoPath) -> Result<bool> {
    let place = Place::of(path, draft)?;
    match (place.role(), draft.staged(path).map(|staged| &staged.base)) {
        (Role::Object | Role::Derived | Role::Scratch, _) => Ok(true),
        (Role::Index, Some(Base::Known(_))) => super::index::is_as_at_base(draft, &place),
        (_, Some(Base::Known(base))) => Ok(*base == draft.entry(Side::Host, path)?),
        _ => Ok(false),
    }
}

fn remove_if_empty(draft: &mut Draft, path: &RepoPath) -> Result<()> {
    if is_folder(&draft.entry(Side::Landed, path)?) && ends_empty(draft, path)? && !draft.writes_below(path) {
        draft.set(path, Turn::Folders, None)?;
    }
    Ok(())
}

fn ends_empty(draft: &Draft, folder: &RepoPath) -> Result<bool> {
    Ok(names_in(draft, folder)?.iter().all(|(path, _)| draft.deletes(path)))
}

fn names_in(draft: &Draft, folder: &RepoPath) -> Result<Vec<(RepoPath, FileType)>> {
    let names = draft.tree.folder(folder)?.map(|open| open.list()).transpose().doing("list", folder)?;
    Ok(names.into_iter().flatten().map(|(name, file_type)| (folder.join(name), file_type)).collect())
}

fn is_folder(entry: &Option<Entry>) -> bool {
    entry.as_ref().is_some_and(Entry::is_folder)
}
