//! Objects are added once they are verified, and never replaced or deleted.

use bstr::ByteSlice;
use cofferdam_core::{Entry, RepoPath};
use gix::ObjectId;
use gix::odb::pack::{data, index};

use super::draft::{Draft, Side, Turn};
use super::place::Role;
use super::{Item, config};
use crate::Result;
use crate::git::objects::Objects;
use crate::git::settings::hash_of;

const BESIDE_A_PACK: [&str; 3] = [".promisor", ".keep", ".mtimes"];

/// Gives the repository's objects as they will be after landing.
pub(in crate::git) fn land(draft: &mut Draft, common: &RepoPath, items: &[Item]) -> Result<Objects> {
    let objects = Objects::open(&draft.layout.absolute(common), hash(draft, common)?, draft.store)?;
    for item in items.iter().filter(|item| item.role == Role::Object) {
        let (path, Some(file @ Entry::File { .. })) = (&item.staged.path, &item.staged.after) else { continue };
        match item.place.name.components().collect::<Vec<_>>()[..] {
            [_, b"pack", name] if name.ends_with(b".pack") => add_pack(draft, path, file, &objects)?,
            [_, b"pack", _] => {}
            [_, start, rest] => add_loose(draft, path, &[start, rest].concat(), file, &objects)?,
            _ => {}
        }
    }
    Ok(objects)
}

pub(super) fn hash(draft: &Draft, common: &RepoPath) -> Result<gix::hash::Kind> {
    let file = common.join("config");
    let text = draft.read(Side::Host, &file)?.or(draft.read(Side::Staged, &file)?).unwrap_or_default();
    Ok(hash_of(&config::parse(&text).unwrap_or_default()))
}

fn add_loose(draft: &mut Draft, path: &RepoPath, name: &[u8], file: &Entry, objects: &Objects) -> Result<()> {
    match ObjectId::from_hex(name).ok().filter(|id| id.kind() == objects.hash) {
        Some(id) if objects.is_on_host(id) => {}
        Some(id) if objects.staged.borrow_mut().admit_loose(id, file, draft.store)? => {
            draft.set(path, Turn::Objects, Some(file.clone()))?;
        }
        _ => draft.conflict(path, "does not hold the git object that its name promises, or holds one over 2 GiB"),
    }
    Ok(())
}

fn add_pack(draft: &mut Draft, path: &RepoPath, file: &Entry, objects: &Objects) -> Result<()> {
    let stem = path.as_bytes().rsplit_once_str(".").unwrap_or_default().0;
    let beside = |ending: &str| draft.staged(&RepoPath::new([stem, ending.as_bytes()].concat()));
    let stored = |entry: &Option<Entry>| Some(draft.store.path(entry.as_ref()?.digest()?));
    // Git takes no notice of a pack without an index.
    let Some(staged_index) = beside(".idx").filter(|index| index.after.is_some()) else { return Ok(()) };
    let extras: Vec<_> = BESIDE_A_PACK.into_iter().filter_map(beside).collect();
    if draft.tree.stat(path)?.is_some() || draft.tree.stat(&staged_index.path)?.is_some() {
        return Ok(());
    }
    let index = stored(&staged_index.after).and_then(|path| index::File::at(path, objects.hash).ok());
    // This is what `git gc` leaves. Since no object is deleted, it would only be a second copy.
    if index.as_ref().is_some_and(|index| index.iter().all(|entry| objects.is_on_host(entry.oid))) {
        return Ok(());
    }
    let pack = stored(&Some(file.clone())).and_then(|path| data::File::at(path, objects.hash).ok());
    if !pack.zip(index).is_some_and(|(pack, index)| objects.staged.borrow_mut().admit_pack(pack, index)) {
        draft.conflict(path, "is damaged, or does not match its index");
        return Ok(());
    }
    for extra in extras.into_iter().filter(|extra| matches!(extra.after, Some(Entry::File { .. }))) {
        draft.set(&extra.path, Turn::Objects, extra.after.clone())?;
    }
    draft.set(path, Turn::Objects, Some(file.clone()))?;
    draft.set(&staged_index.path, Turn::PackIndexes, staged_index.after.clone())
}
