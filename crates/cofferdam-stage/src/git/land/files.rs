//! The files of a git folder that land as they are: hooks, the state of an operation, pointers, and the unknown.

use bstr::ByteSlice;
use cofferdam_core::{Change, Entry, RebaseCommand, RepoPath};

use super::Item;
use super::draft::{Draft, Side, Turn};
use super::place::{Place, Role};
use crate::git::paths::{DOT_GIT, follow, is_internal};
use crate::git::refs::HEAD;
use crate::merge::{self, Merged};
use crate::{Base, Result, StageError};

const BUILT_IN_STRATEGIES: [&[u8]; 6] = [b"ort", b"recursive", b"resolve", b"octopus", b"ours", b"subtree"];

pub(super) fn land(draft: &mut Draft, item: &Item) -> Result<()> {
    let path = &item.staged.path;
    let (base, host) = (draft.file(Side::Base, path)?, draft.file(Side::Host, path)?);
    let mut after = draft.file(Side::Staged, path)?;
    let is_base_known = item.staged.base != Base::Unknown;
    if after == host || (is_base_known && after == base) {
        return Ok(());
    }
    if item.role != Role::Scratch && !(is_base_known && base == host) {
        match merge::entries(base.as_ref(), after.as_ref(), host.as_ref(), draft.store)? {
            Merged::Clean(merged) if is_base_known && item.place.name.starts_with(&"info".into()) => after = merged,
            _ => {
                draft.conflict(path, "was also changed outside the sandbox meanwhile");
                return Ok(());
            }
        }
    }
    draft.set(path, Turn::Files, after.clone())?;
    report(draft, item, Change::new(path.clone(), host, after))
}

fn report(draft: &mut Draft, item: &Item, change: Change) -> Result<()> {
    let path = &item.staged.path;
    let content = draft.read(Side::Landed, path)?;
    let is_understood = match item.role {
        // Git never runs the samples that `git init` copies.
        Role::Hook if path.name().ends_with(b".sample") && change.before.is_none() && content.is_some() => true,
        Role::Hook => {
            draft.hooks.push(change);
            true
        }
        Role::Pointer => points_at_judged_folder(draft, &item.place, content.as_deref())?,
        Role::State => {
            report_commands(draft, item, content.as_deref().unwrap_or_default())?;
            names_no_program(&item.place.name, content.as_deref().unwrap_or_default())
        }
        role => role == Role::Scratch,
    };
    if !is_understood {
        draft.meaning.unknown.push(path.clone());
    }
    Ok(())
}

fn report_commands(draft: &mut Draft, item: &Item, todo: &[u8]) -> Result<()> {
    if !matches!(item.place.name.name(), b"git-rebase-todo" | b"todo") {
        return Ok(());
    }
    let file = &item.staged.path;
    let old_todo = draft.read(Side::Host, file)?.unwrap_or_default();
    let old: Vec<_> = commands(&old_todo).collect();
    for command in commands(todo).filter(|command| !old.contains(command)) {
        let command = RebaseCommand { file: file.clone(), command: command.to_str_lossy().into_owned() };
        if !draft.meaning.rebase_commands.contains(&command) {
            draft.meaning.rebase_commands.push(command);
        }
    }
    Ok(())
}

fn commands(todo: &[u8]) -> impl Iterator<Item = &[u8]> {
    todo.lines().filter_map(|line| {
        let line = line.trim_ascii();
        let (verb, command) = line.split_at(line.iter().position(u8::is_ascii_whitespace)?);
        matches!(verb, b"exec" | b"x").then(|| command.trim_ascii())
    })
}

/// For a merge strategy that it doesn't know, git runs `git-merge-NAME`.
fn names_no_program(name: &RepoPath, content: &[u8]) -> bool {
    let strategy = match name.name() {
        b"strategy" => Some(content.trim_ascii().into()),
        b"opts" => super::config::parse(content).map_or(Some("?".into()), |file| file.string("options.strategy")),
        _ => None,
    };
    strategy.is_none_or(|strategy| content.is_empty() || BUILT_IN_STRATEGIES.contains(&strategy.as_slice()))
}

/// Whether git, following this pointer, arrives where config and hooks land only by being judged.
fn points_at_judged_folder(draft: &Draft, place: &Place, content: Option<&[u8]>) -> Result<bool> {
    let layout = draft.layout;
    let is_linked = place.own != place.common;
    Ok(match (place.name.as_bytes(), content) {
        (b"commondir", Some(target)) => is_linked && follow(&place.own, target, layout).as_ref() == Some(&place.common),
        (b"gitdir", Some(target)) => {
            is_linked && follow(&place.own, target, layout).is_some_and(|it| it.name() == DOT_GIT)
        }
        (b"", None) => place.own != RepoPath::new(DOT_GIT),
        // Another repository would bring other settings to the workspace itself.
        (b"", Some(_)) if place.own == RepoPath::new(DOT_GIT) => false,
        (b"", Some(text)) => {
            let folder = place.own.parent().unwrap_or_default();
            match text.strip_prefix(b"gitdir: ").and_then(|target| follow(&folder, target, layout)) {
                Some(target) if is_internal(&target, layout) => is_git_folder(draft, &target)?,
                _ => false,
            }
        }
        _ => false,
    })
}

fn is_git_folder(draft: &Draft, folder: &RepoPath) -> Result<bool> {
    let has_head = match draft.entry(Side::Staged, &folder.join(HEAD)) {
        Err(StageError::Outside(_)) => false,
        head => matches!(head?, Some(Entry::File { .. })),
    };
    Ok(has_head && Place::of(folder, draft)?.name.is_root())
}
