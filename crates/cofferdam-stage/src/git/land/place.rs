//! Which git folder a path belongs to, and what part it plays there.

use cofferdam_core::RepoPath;

use super::draft::{Draft, Side};
use crate::Result;
use crate::git::paths::{DOT_GIT, is_hexadecimal};
use crate::git::refs::HEAD;

pub(in crate::git) struct Place {
    /// The repository's folder.
    pub common: RepoPath,
    /// The same, or the folder of one of its linked worktrees.
    pub own: RepoPath,
    /// The path within `own`.
    pub name: RepoPath,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::git) enum Role {
    Object,
    Ref,
    PackedRefs,
    Reftable,
    Reflog,
    Index,
    Config,
    Hook,
    /// Tells git where another folder is.
    Pointer,
    /// Lands if the host has not changed it.
    State,
    /// Lands over whatever the host has.
    Scratch,
    /// Git makes it again when it needs it, or it only meant something while a process ran.
    Derived,
    Unknown,
}

impl Place {
    pub fn of(path: &RepoPath, draft: &Draft) -> Result<Self> {
        let workspace = draft.layout.git.as_ref().map(|git| draft.layout.relative(&git.common));
        let outermost =
            || std::iter::once(path.clone()).chain(path.ancestors()).filter(|it| it.name() == DOT_GIT).last();
        let mut common = workspace.filter(|common| path.starts_with(common)).or_else(outermost).unwrap_or_default();
        let mut own = common.clone();
        loop {
            let name = path.strip_prefix(&own).unwrap_or_default();
            match &name.components().collect::<Vec<_>>()[..] {
                [b"worktrees", worktree, ..] if own == common => own = own.join("worktrees").join(worktree),
                [b"modules", names @ ..] if let Some(module) = submodule(own.join("modules"), names, draft)? => {
                    (common, own) = (module.clone(), module);
                }
                _ => return Ok(Self { common, own, name }),
            }
        }
    }

    pub fn role(&self) -> Role {
        let names: Vec<_> = self.name.components().collect();
        match names[..] {
            [] | [b"commondir" | b"gitdir"] => Role::Pointer,
            [.., last] if last.ends_with(b".lock") => Role::Derived,
            [b"hooks", ..] => Role::Hook,
            [b"objects", ref rest @ ..] if self.own == self.common => in_objects(rest),
            [b"HEAD"] | [b"refs", _, ..] => Role::Ref,
            [b"packed-refs"] => Role::PackedRefs,
            [b"reftable", ..] => Role::Reftable,
            [b"logs", b"HEAD"] | [b"logs", b"refs", _, ..] => Role::Reflog,
            [b"index"] => Role::Index,
            [b"config" | b"config.worktree"] => Role::Config,
            [b"info", b"refs"] | [b"subtree-cache", ..] | [b"lfs", b"tmp" | b"incomplete", ..] => Role::Derived,
            [b"info", b"exclude" | b"attributes" | b"sparse-checkout"] => Role::State,
            [name] => at_top(name),
            // Such names could dress a folder of free form up as a repository, whose settings nobody judged.
            _ if names.iter().any(|name| matches!(*name, b"HEAD" | b"config" | b"commondir" | b"hooks")) => {
                Role::Unknown
            }
            [b"rebase-merge" | b"rebase-apply" | b"sequencer" | b"NOTES_MERGE_WORKTREE", ..] => Role::State,
            [b"rr-cache" | b"lost-found" | b"lfs", ..] => Role::Scratch,
            _ => Role::Unknown,
        }
    }
}

/// A submodule's name may hold slashes, so its folder is the first on the way that has a `HEAD`.
fn submodule(mut folder: RepoPath, names: &[&[u8]], draft: &Draft) -> Result<Option<RepoPath>> {
    for name in names {
        folder = folder.join(name);
        for side in [Side::Staged, Side::Host] {
            if draft.file(side, &folder.join(HEAD))?.is_some() {
                return Ok(Some(folder));
            }
        }
    }
    Ok(None)
}

fn in_objects(names: &[&[u8]]) -> Role {
    let ends_in = |name: &[u8], endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending.as_bytes()));
    match *names {
        _ if names.iter().any(|name| name.starts_with(b"tmp_") || name.starts_with(b".tmp-")) => Role::Derived,
        [start, rest] if start.len() == 2 && is_hexadecimal(start) && is_hexadecimal(rest) => Role::Object,
        [b"pack", name] if ends_in(name, &[".pack", ".idx", ".promisor", ".keep", ".mtimes"]) => Role::Object,
        [b"pack", name, ..] if name.starts_with(b"multi-pack-index") || ends_in(name, &[".rev", ".bitmap"]) => {
            Role::Derived
        }
        [b"info", b"packs" | b"commit-graph" | b"commit-graphs", ..] => Role::Derived,
        _ => Role::Unknown,
    }
}

fn at_top(name: &[u8]) -> Role {
    match name {
        b"ORIG_HEAD" | b"FETCH_HEAD" | b"AUTO_MERGE" | b"MERGE_MSG" | b"SQUASH_MSG" | b"MERGE_RR" => Role::Scratch,
        b"EDIT_DESCRIPTION" | b"ADD_EDIT.patch" | b"addp-hunk-edit.diff" | b"rebased-patches" => Role::Scratch,
        b"MERGE_HEAD" | b"MERGE_MODE" | b"MERGE_AUTOSTASH" | b"CHERRY_PICK_HEAD" | b"REVERT_HEAD" => Role::State,
        b"REBASE_HEAD" | b"NOTES_MERGE_PARTIAL" | b"NOTES_MERGE_REF" => Role::State,
        b"shallow" | b"description" | b"locked" => Role::State,
        b"gc.log" | b"gc.pid" | b"packed-refs.new" | b"gitk.cache" => Role::Derived,
        _ if name.ends_with(b"_EDITMSG") => Role::Scratch,
        _ if name.starts_with(b"BISECT_") => Role::State,
        _ if ["sharedindex.", "index.stash.", "fsmonitor--daemon"].iter().any(|it| name.starts_with(it.as_bytes())) => {
            Role::Derived
        }
        _ => Role::Unknown,
    }
}
