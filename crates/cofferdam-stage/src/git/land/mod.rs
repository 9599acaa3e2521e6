//! Turns the staged files of git folders into edits that keep whatever the host has done meanwhile.

mod commits;
mod config;
pub(super) mod draft;
mod files;
mod folders;
pub(super) mod index;
pub(super) mod logs;
pub(super) mod objects;
pub(super) mod place;
pub(super) mod refs;
mod repo;

use std::collections::BTreeMap;

use cofferdam_core::{Change, Conflict, Entry, GitChanges, RepoPath};

use self::draft::Draft;
use self::place::{Place, Role};
use super::StaleEntries;
use super::checkouts::Checkouts;
use crate::{Base, Result, Staged, Tree};

/// What landing would do to git's folders.
#[derive(Debug, Default)]
pub struct GitPlan {
    /// In the order in which to apply them. One that changes nothing asks that the file still be as it is.
    pub edits: Vec<Change>,
    /// Git's own lock files, to be held while the edits are checked and applied.
    pub locks: Vec<RepoPath>,
    /// To be refreshed once everything has landed.
    pub stale: Vec<StaleEntries>,
    /// Those of the edits that touch hooks.
    pub hooks: Vec<Change>,
    pub meaning: GitChanges,
    pub conflicts: Vec<Conflict>,
}

/// A staged file or link in a git folder.
pub(super) struct Item<'a> {
    pub staged: &'a Staged,
    pub place: Place,
    pub role: Role,
}

pub(super) fn plan(staged: &[Staged], tree: &Tree, checkouts: &Checkouts) -> Result<GitPlan> {
    checkouts.forget();
    let mut draft = Draft::new(checkouts.layout, checkouts.store, tree, staged);
    let removed = folders::removed_git_folders(&draft, staged)?;
    let mut repositories = BTreeMap::<_, Vec<_>>::new();
    for item in items(&draft, staged)? {
        match item.role {
            _ if removed
                .iter()
                .any(|place| item.staged.path != place.own && item.staged.path.starts_with(&place.own)) => {}
            Role::Pointer if item.place.name.is_root() => files::land(&mut draft, &item)?,
            _ => repositories.entry(item.place.common.clone()).or_default().push(item),
        }
    }
    for place in &removed {
        folders::remove_git_folder(&mut draft, place)?;
        if place.own != place.common {
            repositories.entry(place.common.clone()).or_default();
        }
    }
    repo::land_all(&mut draft, repositories, &removed, checkouts)?;
    folders::land(&mut draft, staged)?;
    draft.finish()
}

/// Leaves out folders, and what is not worth landing.
pub(super) fn items<'a>(draft: &Draft, staged: &'a [Staged]) -> Result<Vec<Item<'a>>> {
    let mut items = Vec::new();
    for staged in staged {
        let base = match &staged.base {
            Base::Known(base) => base.clone(),
            Base::Unknown => draft.entry(draft::Side::Host, &staged.path)?,
        };
        let sides = || base.iter().chain(&staged.after);
        let place = Place::of(&staged.path, draft)?;
        let role = match place.role() {
            _ if sides().all(Entry::is_folder) => continue,
            Role::Derived => continue,
            Role::Hook => Role::Hook,
            _ if sides().any(|entry| matches!(entry, Entry::Link { .. })) => Role::Unknown,
            role => role,
        };
        items.push(Item { staged, place, role });
    }
    Ok(items)
}
