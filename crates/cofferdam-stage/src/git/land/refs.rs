//! Refs are compared by value, loose or packed, and move only from the value that the stage saw.

use std::collections::{BTreeMap, BTreeSet};

use cofferdam_core::{RefMove, RepoPath};
use gix::ObjectId;

use super::draft::{Draft, Side, Turn};
use super::place::Role;
use super::{Item, logs};
use crate::git::history::Ancestry;
use crate::git::past::Past;
use crate::git::refs::{HEAD, PACKED, Value, is_full_name, packed_without, parse_packed, resolve_head};
use crate::{Base, Result};

const WAY_OUT: &str = "`cofferdam apply --branch NAME` puts the work on a branch of its own";

type Packed = BTreeMap<RepoPath, ObjectId>;

pub(in crate::git) struct Move {
    pub folder: RepoPath,
    pub name: RepoPath,
    /// The host's value now.
    pub before: Option<Value>,
    pub after: Option<Value>,
    /// The value that the stage started from, if that is known.
    pub base: Option<Option<Value>>,
}

impl Move {
    pub fn path(&self) -> RepoPath {
        self.folder.join(&self.name)
    }
}

pub(super) fn land(
    draft: &mut Draft,
    own: &RepoPath,
    common: &RepoPath,
    items: &[Item],
    past: &Past,
) -> Result<Vec<Move>> {
    let mut moves = Vec::new();
    for step in wanted(draft, own, items)? {
        past.note_named(step.before.as_ref().and_then(Value::id));
        if loses_nothing(draft, &step, common, past)? {
            moves.push(step);
        } else {
            draft.conflict(&step.path(), format!("was also moved outside the sandbox meanwhile; {WAY_OUT}"));
        }
    }
    if !moves.is_empty() {
        write(draft, own, &moves)?;
    }
    Ok(moves)
}

/// The refs in `folder` that the stage gives a value which neither their base nor the host has.
pub(in crate::git) fn wanted(draft: &mut Draft, folder: &RepoPath, items: &[Item]) -> Result<Vec<Move>> {
    let here = |role| items.iter().filter(move |item| item.role == role && item.place.own == *folder);
    let is_changed = |item: &&Item| item.staged.base != Base::Known(item.staged.after.clone());
    let mut names: BTreeSet<_> = here(Role::Ref).filter(is_changed).map(|item| item.place.name.clone()).collect();
    if names.is_empty() && !here(Role::PackedRefs).any(|item| is_changed(&item)) {
        return Ok(Vec::new());
    }
    let packed_path = folder.join(PACKED);
    let packed = |side| draft.read(side, &packed_path).map(|text| parse_packed(text.as_deref()));
    let host = packed(Side::Host)?;
    let (base, after) = match draft.staged(&packed_path) {
        Some(_) => (packed(Side::Base)?, packed(Side::Staged)?),
        None => Default::default(),
    };
    names.extend(base.keys().chain(after.keys()).filter(|name| base.get(name) != after.get(name)).cloned());

    let is_unknown = |path: &RepoPath| draft.staged(path).is_some_and(|staged| staged.base == Base::Unknown);
    let (mut moves, mut invalid) = (Vec::new(), Vec::new());
    for name in names {
        let path = folder.join(&name);
        if !is_full_name(name.as_bytes()) && name != HEAD.into() {
            invalid.push(path);
            continue;
        }
        let in_stage = |side| draft.staged(&path).map_or(Ok(None), |_| draft.read(side, &path));
        let value = |loose: &Option<Vec<u8>>, packed: &Packed| match loose {
            Some(text) => Value::parse(text),
            None => packed.get(&name).copied().map(Value::Id),
        };
        let (loose_base, loose_after) = (in_stage(Side::Base)?, in_stage(Side::Staged)?);
        let is_base_known = !is_unknown(&path) && (loose_base.is_some() || !is_unknown(&packed_path));
        let (before, after) = (value(&draft.read(Side::Host, &path)?, &host), value(&loose_after, &after));
        let base = is_base_known.then(|| value(&loose_base, &base));
        if loose_after.is_some() && after.is_none() {
            invalid.push(path);
        } else if before != after && base.as_ref() != Some(&after) {
            moves.push(Move { folder: folder.clone(), name, before, after, base });
        }
    }
    invalid.iter().for_each(|path| draft.conflict(path, "is not a valid git ref"));
    Ok(moves)
}

fn loses_nothing(draft: &Draft, step: &Move, common: &RepoPath, past: &Past) -> Result<bool> {
    if step.base.as_ref() == Some(&step.before) {
        return Ok(true);
    }
    let on_host = match &step.before {
        None => return Ok(step.base.is_none()),
        Some(_) if step.name == HEAD.into() => resolve_head(&step.folder, common, |path| draft.read(Side::Host, path))?,
        Some(value) => value.id(),
    };
    let Some(on_host) = on_host else { return Ok(false) };
    // A base can be older than what a later command of the same stage saw. The reflog tells.
    if logs::added(draft, &step.folder.join("logs").join(&step.name))?.iter().any(|&(old, _)| old == on_host) {
        return Ok(true);
    }
    let (None, Some(Value::Id(after))) = (&step.base, &step.after) else { return Ok(false) };
    Ok(past.objects.commit(on_host).is_ok_and(|commit| Ancestry::of([*after]).reaches(&commit, &past.objects)))
}

fn write(draft: &mut Draft, folder: &RepoPath, moves: &[Move]) -> Result<()> {
    let packed_path = folder.join(PACKED);
    let text = draft.read(Side::Host, &packed_path)?;
    let mut packed = parse_packed(text.as_deref());
    let deleted: BTreeSet<_> = moves.iter().filter(|step| step.after.is_none()).map(|step| &step.name).collect();
    if let Some(text) = text.as_ref().filter(|_| deleted.iter().any(|name| packed.contains_key(name))) {
        draft.write(&packed_path, Turn::Refs, Some(&packed_without(text, |name| deleted.contains(name))))?;
        draft.lock(&packed_path)?;
        packed.retain(|name, _| !deleted.contains(name));
    }
    for step in moves {
        let path = step.path();
        if text.is_some() && draft.file(Side::Host, &path)?.is_none() {
            draft.hold(&packed_path)?;
        }
        if step.before.is_none() && clashes(draft, step, &packed)? {
            draft.conflict(
                &path,
                "cannot exist beside another ref, since git has no room for both `a` and `a/b`; rename it",
            );
        }
        if step.name.starts_with(&"refs/replace".into()) || (step.name == HEAD.into() && step.after.is_none()) {
            draft.meaning.unknown.push(path.clone());
        }
        draft.write(&path, Turn::Refs, step.after.as_ref().map(Value::to_file).as_deref())?;
        draft.lock(&path)?;
        draft.meaning.refs.push(RefMove {
            git_dir: folder.clone(),
            name: step.name.to_str_lossy().into_owned(),
            before: step.before.as_ref().map(Value::to_string),
            after: step.after.as_ref().map(Value::to_string),
        });
    }
    Ok(())
}

/// Git has no room for both `a` and `a/b`.
fn clashes(draft: &Draft, step: &Move, packed: &Packed) -> Result<bool> {
    for above in step.name.ancestors().filter(|above| !above.is_root()) {
        if packed.contains_key(&above) || draft.file(Side::Landed, &step.folder.join(above))?.is_some() {
            return Ok(true);
        }
    }
    let first_below = RepoPath::new([step.name.as_bytes(), b"/"].concat());
    Ok(packed.range(first_below..).next().is_some_and(|(name, _)| name.starts_with(&step.name)))
}

/// Refuses to move the checkout at `own` on from a commit or a branch that the host has left meanwhile: its HEAD would
/// no longer fit its index and its files.
pub(super) fn keep_checkout_whole(draft: &mut Draft, own: &RepoPath, common: &RepoPath, moves: &[Move]) -> Result<()> {
    let path = own.join(HEAD);
    let value = |side| draft.read(side, &path).map(|text| Value::parse(&text?));
    let (base, Some(host)) = (value(Side::Base)?, value(Side::Host)?) else { return Ok(()) };
    let move_of = |head: &Value| moves.iter().find(|step| step.folder == *common && Some(&step.name) == head.target());
    let (base_move, host_move) = (base.as_ref().and_then(move_of), move_of(&host));
    let moves_head = moves.iter().any(|step| step.path() == path);
    let visits = logs::added(draft, &own.join("logs/HEAD"))?;
    let ends_there = |step: &Move| visits.last().is_some_and(|&(_, new)| Some(Value::Id(new)) == step.after);
    // HEAD has no base if the host switched while the command ran.
    let moves_other_branch = draft.staged(&path).is_none() && host_move.is_none() && moves.iter().any(ends_there);
    if !moves_head && !moves_other_branch && base_move.is_none() && host_move.is_none() {
        return Ok(());
    }
    if moves_head {
        let on_host = resolve_head(own, common, |path| draft.read(Side::Host, path))?;
        let mut left = visits.iter().map(|&(old, _)| old).filter(|old| !old.is_null()).peekable();
        if left.peek().is_some() && on_host.is_some_and(|on_host| left.all(|old| old != on_host)) {
            draft.conflict(&path, format!("got another commit outside the sandbox meanwhile; {WAY_OUT}"));
        }
    } else if moves_other_branch
        || (base.as_ref() != Some(&host) && (base_move.is_some() || !host_move.is_some_and(ends_there)))
    {
        draft.conflict(&path, format!("was switched to another branch outside the sandbox; switch back, or {WAY_OUT}"));
    }
    draft.hold(&path)
}
