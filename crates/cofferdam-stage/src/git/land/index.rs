//! The index merges entry by entry.

use std::collections::{BTreeMap, BTreeSet};

use bstr::{BStr, BString, ByteSlice};
use cofferdam_core::RepoPath;
use gix::index::entry::{Flags, Stage, Stat};
use gix::index::{Entry, State};

use super::draft::{Draft, Side, Turn};
use super::place::Place;
use crate::git::StaleEntries;
use crate::git::checkout::{Checkout, spellings};
use crate::git::index::{encode, is_racy, leaf, parse};
use crate::git::objects::Objects;
use crate::git::paths::is_safe_name;
use crate::git::settings::Settings;
use crate::git::trees::Leaf;
use crate::merge::Merged;
use crate::{Base, Layout, Result, StageError, Store};

/// The flags that mean something. The others only describe how an entry is stored or cached.
const MEANT: Flags = Flags::STAGE_MASK.union(Flags::ASSUME_VALID).union(EXTENDED);
const EXTENDED: Flags = Flags::INTENT_TO_ADD.union(Flags::SKIP_WORKTREE);

/// A path has several entries while it is unmerged.
type ByPath<'a> = BTreeMap<&'a BStr, &'a [Entry]>;

pub(super) fn land(draft: &mut Draft, own: &RepoPath, top: Option<&RepoPath>, checkout: &Checkout) -> Result<()> {
    let file = own.join("index");
    let objects = &checkout.past.objects;
    let load = |draft: &Draft, side| load(draft, side, own, objects.hash);
    let after = match load(draft, Side::Staged) {
        Err(StageError::Git(cause)) => {
            draft.conflict(&file, format!("cannot land: {cause}"));
            return Ok(());
        }
        after => after?,
    };
    let base = load(draft, Side::Base)?;
    let (base_paths, after_paths) = (by_path(&base), by_path(&after));
    let paths = base_paths.keys().chain(after_paths.keys());
    let changed: BTreeSet<_> = paths.filter(|path| !is_same(&base_paths, &after_paths, path)).copied().collect();
    let shown = |path: &BStr| top.unwrap_or(own).join(path);
    let restated =
        after_paths.iter().filter(|(path, new)| base_paths.get(*path).is_some_and(|old| old[0].stat != new[0].stat));
    let mut stale: BTreeSet<_> =
        restated.map(|(&path, _)| path).chain(changed.iter().copied()).map(BStr::to_owned).collect();
    if changed.is_empty() {
        note_stale(draft, top, stale);
        return report_unmerged(draft, &after_paths, top, checkout);
    }
    if draft.staged(&file).is_some_and(|staged| staged.base == Base::Unknown) {
        draft.conflict(&file, "was also changed outside the sandbox while the command ran; run it again");
        return Ok(());
    }

    let unlisted = changed.iter().filter(|path| !after_paths.contains_key(*path));
    checkout.unlisted.borrow_mut().extend(unlisted.map(|path| RepoPath::new(path.to_vec())));
    for &path in changed.iter().filter(|path| top.is_some() && is_skipped(&after_paths, path)) {
        if let Some(listed) = base_paths.get(path).and_then(|entries| leaf(&entries[0]))
            && is_on_host(draft, &shown(path), listed, objects)?
        {
            draft.meaning.set_aside.insert(shown(path));
        }
    }

    let host = load(draft, Side::Host)?;
    let mut merged = by_path(&host);
    for &path in &changed {
        let entries = after_paths.get(path).copied();
        if !is_same(&merged, &base_paths, path) && !is_same(&merged, &after_paths, path) {
            draft.conflict(&shown(path), "was also changed in git's index outside the sandbox meanwhile");
        } else if let Some(problem) = entries.and_then(|entries| problem_with(path, entries, objects)) {
            draft.conflict(&shown(path), problem);
        } else if let Some(entries) = entries {
            merged.insert(path, entries);
        } else {
            merged.remove(path);
        }
    }
    for path in changed.iter().filter(|path| is_both_file_and_folder(&merged, path)) {
        draft.conflict(&shown(path), "would be both a file and a folder in git's index");
    }
    let host_modified = draft.captured(&file)?.map_or(0, |(_, identity)| identity.modified);
    // Landing gives a file a new inode and time, and the new index is too young to show which old entries were racy.
    let trusts_stat = |path: &BStr, entry: &Entry| !changed.contains(path) && !is_racy(entry, host_modified);
    let content = encode(assemble(&merged, if after.is_sparse() { &after } else { &host }, trusts_stat))?;
    let is_deleted = merged.is_empty() && draft.file(Side::Staged, &file)?.is_none();
    draft.write(&file, Turn::Files, (!is_deleted).then_some(&content))?;
    draft.lock_if_edited(&file)?;
    stale.extend(merged.iter().filter(|(path, entries)| !trusts_stat(path, &entries[0])).map(|(&path, _)| path.into()));
    note_stale(draft, top, stale);
    report_unmerged(draft, &merged, top, checkout)
}

/// Whether the host's index has at most been refreshed since the stage saw it.
pub(super) fn is_as_at_base(draft: &Draft, place: &Place) -> Result<bool> {
    let hash = super::objects::hash(draft, &place.common)?;
    let (base, host) = (load(draft, Side::Base, &place.own, hash)?, load(draft, Side::Host, &place.own, hash)?);
    let (base, host) = (by_path(&base), by_path(&host));
    Ok(base.len() == host.len() && base.keys().all(|path| is_same(&base, &host, path)))
}

/// Repeats on the last of three stored indexes the step from the first to the second.
pub(crate) fn merge_indexes(sides: [&cofferdam_core::Entry; 3], layout: &Layout, store: &Store) -> Result<Merged> {
    let hash = Settings::load(layout.git.as_ref())?.hash();
    let [base, after, host] = sides
        .map(|side| parse(side.digest().map(|digest| store.read(digest)).transpose()?.as_deref(), hash, |_| Ok(None)));
    let (base, after, host) = (base?, after?, host?);
    let (base_paths, after_paths, mut merged) = (by_path(&base), by_path(&after), by_path(&host));
    for path in base_paths.keys().chain(after_paths.keys()).filter(|path| !is_same(&base_paths, &after_paths, path)) {
        if !is_same(&merged, &base_paths, path) && !is_same(&merged, &after_paths, path) {
            return Ok(Merged::Conflict("was also changed in git's index meanwhile"));
        }
        match after_paths.get(path) {
            Some(entries) => merged.insert(path, entries),
            None => merged.remove(path),
        };
    }
    Ok(Merged::Clean(Some(store.put_file(&encode(assemble(&merged, &host, |_, _| false))?, 0o644)?)))
}

fn load(draft: &Draft, side: Side, own: &RepoPath, hash: gix::hash::Kind) -> Result<State> {
    parse(draft.read(side, &own.join("index"))?.as_deref(), hash, |name| draft.read(side, &own.join(name)))
}

fn note_stale(draft: &mut Draft, top: Option<&RepoPath>, paths: BTreeSet<BString>) {
    draft.stale.extend(top.filter(|_| !paths.is_empty()).map(|top| StaleEntries { top: top.clone(), paths }));
}

fn by_path(index: &State) -> ByPath<'_> {
    index.entries().chunk_by(|a, b| a.path(index) == b.path(index)).map(|same| (same[0].path(index), same)).collect()
}

fn is_same(a: &ByPath, b: &ByPath, path: &BStr) -> bool {
    let meaning = |entry: &Entry| (entry.id, entry.mode, entry.flags & MEANT);
    let [a, b] = [a, b].map(|index| index.get(path).copied().unwrap_or_default().iter().map(meaning));
    a.eq(b)
}

/// A sparse index lists a whole folder with its slash.
fn is_skipped(index: &ByPath, path: &BStr) -> bool {
    let mut listings = path.find_iter("/").map(|slash| &path[..=slash]).chain([path]).filter_map(|it| index.get(it));
    listings.any(|entries| entries[0].flags.contains(Flags::SKIP_WORKTREE))
}

fn problem_with(path: &BStr, entries: &[Entry], objects: &Objects) -> Option<&'static str> {
    let names = if entries[0].mode.is_sparse() { path.strip_suffix(b"/").unwrap_or(path) } else { path };
    if !names.split_str("/").all(is_safe_name) {
        return Some("is not a path that git would check out");
    }
    let needs_object = |entry: &&Entry| !entry.mode.is_submodule() && !entry.flags.intersects(EXTENDED);
    let is_whole = entries.iter().filter(needs_object).all(|entry| objects.holds(entry.id));
    (!is_whole).then_some("is in git's index, but its content is missing")
}

/// Unmerged entries may be, which is how git records such a clash.
fn is_both_file_and_folder(index: &ByPath, path: &BStr) -> bool {
    let is_merged = |entries: &&[Entry]| entries[0].stage() == Stage::Unconflicted;
    let folder = [path.strip_suffix(b"/").unwrap_or(path), b"/"].concat();
    let mut below = index.range(folder.as_bstr()..).take_while(|(other, _)| other.starts_with(&folder));
    // A sparse index lists a whole folder with its slash.
    let mut above = path.find_iter("/").flat_map(|slash| [&path[..slash], &path[..=slash]]).filter(|it| *it != path);
    index.get(path).is_some_and(is_merged)
        && (above.any(|other| index.get(other).is_some_and(is_merged))
            || below.any(|(other, entries)| *other != path && is_merged(entries)))
}

fn assemble(entries: &ByPath, like: &State, trusts_stat: impl Fn(&BStr, &Entry) -> bool) -> State {
    // Only a state that was read as sparse is written as sparse.
    let mut state = if like.is_sparse() { like.clone() } else { State::new(like.object_hash()) };
    state.remove_entries(|_, _, _| true);
    for (path, entry) in entries.iter().flat_map(|(path, entries)| entries.iter().map(move |entry| (path, entry))) {
        let mut flags = entry.flags & MEANT;
        flags.set(Flags::EXTENDED, flags.intersects(EXTENDED));
        let stat = if trusts_stat(path, entry) { entry.stat } else { Stat::default() };
        state.dangerously_push_entry(stat, entry.id, flags, entry.mode, path);
    }
    state
}

fn report_unmerged(draft: &mut Draft, index: &ByPath, top: Option<&RepoPath>, checkout: &Checkout) -> Result<()> {
    let Some(top) = top else { return Ok(()) };
    let mut at_hand = None;
    for (path, entries) in index.iter().filter(|(_, entries)| entries[0].stage() != Stage::Unconflicted) {
        let path = RepoPath::new(path.to_vec());
        let mut is_old = true;
        // The common ancestor may be one that git made up for the merge, and none of it stays in the file.
        for side in entries.iter().filter(|entry| entry.stage() != Stage::Base).filter_map(leaf) {
            if is_old && !checkout.has_had(&path, &[side])? {
                // It may be in a commit that a rebase has just made, have had another name, or be what
                // `git switch --merge` found in the working tree.
                let contents = at_hand.take().map_or_else(|| checkout.contents_at_hand(), Ok)?;
                is_old = at_hand.insert(contents).contains(&side.id)
                    || is_on_host(draft, &top.join(&path), side, &checkout.past.objects)?;
            }
        }
        if is_old {
            draft.meaning.unmerged.push(top.join(path));
        }
    }
    Ok(())
}

/// Whether the host's working tree has just this version at `path`.
fn is_on_host(draft: &Draft, path: &RepoPath, version: Leaf, objects: &Objects) -> Result<bool> {
    draft.file(Side::Host, path)?.map_or(Ok(false), |file| Ok(spellings(&file, objects)?.contains(&version)))
}
