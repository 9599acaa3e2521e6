//! Lands one repository's staged files, in the order in which they depend on each other.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use bstr::ByteSlice;
use cofferdam_core::RepoPath;

use super::draft::{Draft, Side};
use super::place::{Place, Role};
use super::refs::Move;
use super::{Item, commits, config, files, index, logs, objects, refs};
use crate::Result;
use crate::git::GitError;
use crate::git::checkout::{Activity, Checkout};
use crate::git::checkouts::Checkouts;
use crate::git::history::ids_in;
use crate::git::past::Past;
use crate::git::paths::{DOT_GIT, follow};
use crate::git::refs::resolve_head;

/// The files that name the commits which an operation takes content from.
const SOURCES: [&str; 7] =
    ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "ORIG_HEAD", "FETCH_HEAD", "SQUASH_MSG"];
const MERGING_COMMANDS: [&str; 5] = ["cherry-pick", "merge", "pull", "rebase", "revert"];

pub(super) fn land_all(
    draft: &mut Draft,
    repositories: BTreeMap<RepoPath, Vec<Item>>,
    removed: &[Place],
    checkouts: &Checkouts,
) -> Result<()> {
    let workspace = draft.layout.git.as_ref().map(|git| draft.layout.relative(&git.common));
    let mut ordered = Vec::new();
    for (common, items) in repositories {
        // Rules speak of paths in the repository, whichever of its worktrees a commit was made in.
        let top = if Some(&common) == workspace.as_ref() { None } else { top_of(draft, &common, &common)? };
        ordered.push((top.unwrap_or_default(), common, items));
    }
    // An outer repository comes first, since it vouches for the commits of its submodules.
    ordered.sort_by_key(|(top, ..)| top.as_bytes().len());
    for (top, common, items) in ordered {
        if items.iter().any(|item| item.role == Role::Reftable) {
            return Err(GitError::Reftable(common.to_string()).into());
        }
        let inherited = if top.is_root() { checkouts.inherited_by_root() } else { checkouts.inherited_by(&top)? };
        let objects = objects::land(draft, &common, &items)?;
        let past = Rc::new(Past::new(draft.layout.absolute(&common), objects, inherited));
        Repo { common, top, items, past, removed }.land(draft, checkouts)?;
    }
    Ok(())
}

struct Repo<'a> {
    common: RepoPath,
    top: RepoPath,
    items: Vec<Item<'a>>,
    past: Rc<Past>,
    removed: &'a [Place],
}

impl Repo<'_> {
    fn land(&self, draft: &mut Draft, checkouts: &Checkouts) -> Result<()> {
        let folders = self.folders(draft);
        let mut moves = Vec::new();
        for own in &folders {
            self.past.note_named(resolve_head(own, &self.common, |path| draft.read(Side::Host, path))?);
            moves.extend(refs::land(draft, own, &self.common, &self.items, &self.past)?);
        }
        for item in &self.items {
            match item.role {
                Role::Config => config::land(draft, item)?,
                Role::Hook | Role::Pointer | Role::State | Role::Scratch | Role::Unknown => files::land(draft, item)?,
                _ => {}
            }
        }
        commits::report(draft, &self.common, &self.top, &moves, &self.items, &self.past)?;
        for item in self.items.iter().filter(|item| item.role == Role::Reflog) {
            logs::land(draft, &item.staged.path, &self.past)?;
        }
        for own in &folders {
            refs::keep_checkout_whole(draft, own, &self.common, &moves)?;
            let checkout = self.checkout(draft, own, &moves)?;
            let top = top_of(draft, own, &self.common)?;
            if self.items.iter().any(|item| item.role == Role::Index && item.place.own == *own) {
                index::land(draft, own, top.as_ref(), &checkout)?;
            }
            if let Some(top) = top {
                checkouts.insert(top, checkout);
            }
        }
        Ok(())
    }

    /// The common folder, and those of the linked worktrees that the change concerns.
    fn folders(&self, draft: &Draft) -> BTreeSet<RepoPath> {
        let workspace = draft.layout.git.iter().filter(|git| draft.layout.relative(&git.common) == self.common);
        let places =
            self.items.iter().map(|item| &item.place).chain(self.removed).filter(|it| it.common == self.common);
        let owns = places.map(|place| place.own.clone()).chain(workspace.map(|git| draft.layout.relative(&git.own)));
        owns.chain([self.common.clone()]).collect()
    }

    fn checkout(&self, draft: &Draft, own: &RepoPath, moves: &[Move]) -> Result<Rc<Checkout>> {
        let head = |side| {
            let id = resolve_head(own, &self.common, |path| draft.read(side, path));
            id.map(|id| id.filter(|&id| self.past.objects.holds(id)))
        };
        let removed = self.removed.iter().any(|place| place.own == *own);
        let (before, after) = (head(Side::Host)?, head(Side::Landed)?);
        let mut hints = Vec::new();
        for path in SOURCES.map(|name| own.join(name)).iter().filter(|path| draft.staged(path).is_some()) {
            // The command that concludes an operation removes its file.
            let text = draft.read(Side::Staged, path)?.or(draft.read(Side::Host, path)?);
            hints.extend(ids_in(&text.unwrap_or_default().replace("\ncommit ", "\n")).take(8));
        }
        hints
            .extend(moves.iter().flat_map(|step| [&step.before, &step.after]).flatten().filter_map(|value| value.id()));
        hints.retain(|&hint| Some(hint) != before && Some(hint) != after);
        let activity = Activity { before, after, removed, merged: has_merged(draft, own)?, hints };
        Ok(Checkout::new(self.past.clone(), activity))
    }
}

/// Whether the stage shows that git merged contents in the working tree of `own`.
fn has_merged(draft: &Draft, own: &RepoPath) -> Result<bool> {
    let is_written = |name| draft.staged(&own.join(name)).is_some_and(|staged| staged.after.is_some());
    let is_merge = |message: &[u8]| MERGING_COMMANDS.iter().any(|command| message.starts_with(command.as_bytes()));
    let merges = logs::added_as(draft, &own.join("logs/HEAD"), |line| is_merge(line.message()))?;
    // A message is also removed, by the commit that concludes the merge.
    let has_message = ["MERGE_MSG", "SQUASH_MSG"].into_iter().any(|name| draft.staged(&own.join(name)).is_some());
    Ok(is_written("AUTO_MERGE") || has_message || merges.contains(&true))
}

/// The top folder of the working tree that belongs to the git folder `own`.
fn top_of(draft: &Draft, own: &RepoPath, common: &RepoPath) -> Result<Option<RepoPath>> {
    let layout = draft.layout;
    if layout.git.as_ref().is_some_and(|git| layout.relative(&git.own) == *own) {
        return Ok(Some(RepoPath::root()));
    }
    if own.name() == DOT_GIT {
        return Ok(own.parent());
    }
    let either = |name| {
        Ok::<_, crate::StageError>(
            draft.read(Side::Host, &own.join(name))?.or(draft.read(Side::Staged, &own.join(name))?),
        )
    };
    if own != common {
        return Ok(either("gitdir")?.and_then(|text| follow(own, &text, layout)?.parent()));
    }
    let named = either("config")?.and_then(|text| config::parse(&text).ok()?.string("core.worktree"));
    Ok(named.and_then(|folder| follow(own, &folder, layout)))
}
