//! What a stage has changed in the working tree and not committed.

use std::collections::BTreeMap;

use cofferdam_core::{Conflict, Entry, RepoPath};
use gix::objs::Kind;
use gix::objs::tree::EntryKind;

use crate::git::convert::Converter;
use crate::git::is_internal;
use crate::git::land::draft::{Draft, Side};
use crate::git::objects::Objects;
use crate::git::paths::{DOT_GIT, is_outside, is_safe_name};
use crate::git::settings::Settings;
use crate::git::trees::{Difference, Leaf, kind_of};
use crate::{Base, GitDirs, Result, Staged};

/// `committed` leads from the commit at which the stage started to the one at which it stands.
pub(super) fn of(
    draft: &Draft,
    staged: &[Staged],
    committed: Vec<Difference>,
    objects: &Objects,
    (git, settings): (&GitDirs, &Settings),
) -> Result<(Vec<Difference>, Vec<Conflict>)> {
    let mut converter = Converter::new(settings, git, Box::new(|path| draft.read(Side::Staged, path)))?;
    let mut committed: BTreeMap<_, _> = committed.into_iter().map(|it| (it.path.clone(), it)).collect();
    let (mut changes, mut conflicts) = (Vec::new(), Vec::new());
    for staged in staged.iter().filter(|staged| !is_internal(&staged.path, draft.layout)) {
        let (path, committed) = (&staged.path, committed.remove(&staged.path));
        if (staged.ignored && committed.is_none()) || draft.file(Side::Base, path)? == draft.file(Side::Staged, path)? {
            continue;
        }
        if let Some(reason) = obstacle(draft, staged, &converter, settings)? {
            conflicts.push(Conflict { path: path.clone(), reason });
            continue;
        }
        let mut leaf = |side| as_leaf(draft, side, path, &mut converter, objects);
        let before = committed.map_or_else(|| leaf(Side::Base), |committed| Ok(committed.after))?;
        changes.push(Difference { path: path.clone(), before, after: leaf(Side::Staged)? });
    }
    // These were committed, yet are as they were: either the user's own edits, or changed back since.
    for Difference { path, before, after } in committed.into_values() {
        let is_submodule = [before, after].iter().flatten().any(|leaf| leaf.kind == EntryKind::Commit);
        if !is_submodule && as_leaf(draft, Side::Host, &path, &mut converter, objects)? == before {
            changes.push(Difference { path, before: after, after: before });
        }
    }
    changes.retain(|change| change.before != change.after);
    Ok((changes, conflicts))
}

fn obstacle(draft: &Draft, staged: &Staged, converter: &Converter, settings: &Settings) -> Result<Option<String>> {
    let path = &staged.path;
    if staged.base == Base::Unknown {
        return Ok(Some("was also changed outside the sandbox while the command ran".into()));
    }
    let mut is_foreign = is_outside(path) || !path.components().all(is_safe_name);
    for folder in path.ancestors().filter(|folder| !folder.is_root()) {
        is_foreign = is_foreign || draft.entry(Side::Staged, &folder.join(DOT_GIT))?.is_some();
    }
    if is_foreign {
        return Ok(Some(super::ELSEWHERE.into()));
    }
    let is_set_up =
        |name: &String| ["clean", "process"].iter().any(|key| settings.text(&format!("filter.{name}.{key}")).is_some());
    let filter = converter.filter(path)?.filter(|name| staged.after.is_some() && is_set_up(name));
    Ok(filter.map(|name| format!("must pass through git's `{name}` filter; commit it inside the sandbox first")))
}

fn as_leaf(
    draft: &Draft,
    side: Side,
    path: &RepoPath,
    converter: &mut Converter,
    objects: &Objects,
) -> Result<Option<Leaf>> {
    let Some(entry) = draft.file(side, path)? else { return Ok(None) };
    let content = match &entry {
        Entry::Link { target } => target.as_bytes().to_vec(),
        _ => {
            let raw = draft.read(side, path)?.unwrap_or_default();
            // A file that git has stored with its carriage returns keeps them.
            let base = draft.read(Side::Base, path)?;
            let is_stored = |base: &Vec<u8>| objects.id_of(Kind::Blob, base).is_ok_and(|id| objects.is_on_host(id));
            converter.stored(path, &raw, base.filter(is_stored).as_deref())?
        }
    };
    let id = objects.write(Kind::Blob, &content)?;
    Ok(kind_of(&entry).map(|kind| Leaf { kind, id }))
}
