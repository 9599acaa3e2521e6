//! Finds the commits that a landing would make reachable, and describes them for the rules.

use cofferdam_core::{Change, Entry, RepoPath};
use gix::ObjectId;

use super::draft::{Draft, Side};
use super::refs::Move;
use super::{Item, logs};
use crate::git::history::{NewCommits, describe, ids_in};
use crate::git::past::Past;
use crate::git::refs::Value;
use crate::git::trees::kind_of;
use crate::git::{GitError, Ignores};
use crate::{Result, StageError};

const STASH: &str = "refs/stash";

/// A new name for an object.
struct Tip {
    path: RepoPath,
    id: ObjectId,
    is_stash: bool,
}

pub(super) fn report(
    draft: &mut Draft,
    common: &RepoPath,
    top: &RepoPath,
    moves: &[Move],
    items: &[Item],
    past: &Past,
) -> Result<()> {
    let mut tips = tips(draft, moves, items)?;
    if tips.is_empty() {
        return Ok(());
    }
    // What a branch reaches is no mere part of a stash.
    tips.sort_by_key(|tip| tip.is_stash);
    let mut new = NewCommits::new(draft.read(Side::Landed, &common.join("shallow"))?.as_deref());
    for tip in tips {
        match report_tip(draft, &tip, top, &mut new, past) {
            Err(StageError::Git(cause @ (GitError::MissingObject(_) | GitError::BadObject { .. }))) => {
                draft.conflict(&tip.path, format!("cannot land, because {cause}"));
            }
            reported => reported?,
        }
    }
    past.judged.borrow_mut().extend(new.found.iter().map(|commit| commit.id));
    Ok(())
}

fn tips(draft: &Draft, moves: &[Move], items: &[Item]) -> Result<Vec<Tip>> {
    let mut tips = Vec::new();
    for step in moves {
        let id = step.after.as_ref().and_then(Value::id);
        tips.extend(id.map(|id| Tip { path: step.path(), id, is_stash: step.name == STASH.into() }));
    }
    for Item { staged, place, .. } in items {
        let path = &staged.path;
        if place.name == RepoPath::from("logs").join(STASH) {
            // Every stash but the last lives in the reflog alone.
            tips.extend(logs::added(draft, path)?.iter().map(|&(_, id)| Tip {
                path: path.clone(),
                id,
                is_stash: true,
            }));
        } else if place.name == "MERGE_HEAD".into() {
            // The user's next commit would take these as parents.
            let text = draft.read(Side::Staged, path)?.unwrap_or_default();
            tips.extend(ids_in(&text).map(|id| Tip { path: path.clone(), id, is_stash: false }));
        }
    }
    Ok(tips)
}

fn report_tip(draft: &mut Draft, tip: &Tip, top: &RepoPath, new: &mut NewCommits, past: &Past) -> Result<()> {
    let Some(id) = past.objects.peel(tip.id)? else {
        // A bare tree or blob has no diff to judge.
        draft.meaning.unknown.push(tip.path.clone());
        return Ok(());
    };
    if id != tip.id {
        draft.meaning.tags.extend(past.objects.tags(tip.id, |tag| past.is_old_tag(tag))?);
    }
    let reported = new.found.len();
    new.add(id, &past.objects, |commit| past.is_old(commit))?;
    for commit in &new.found[reported..] {
        let mut described = describe(commit, &past.objects, top)?;
        if tip.is_stash {
            described.changes = not_from_the_host(draft, described.changes)?;
        }
        draft.meaning.commits.push(described);
    }
    Ok(())
}

/// Putting the user's unfinished work aside is not writing it. An ignored file is still news to git.
fn not_from_the_host(draft: &mut Draft, changes: Vec<Change>) -> Result<Vec<Change>> {
    let mut ignores = Ignores::new(draft.layout, Box::new(|path| draft.tree.read(path)));
    let (mut kept, mut stashed) = (Vec::new(), Vec::new());
    for change in changes {
        let is_there = is_same(draft.file(Side::Host, &change.path)?.as_ref(), change.after.as_ref());
        if !is_there || (change.before.is_none() && ignores.is_ignored(&change.path, false)?) {
            kept.push(change);
        } else if change.before.is_none() {
            stashed.push(change.path);
        }
    }
    drop(ignores);
    draft.meaning.set_aside.extend(stashed);
    Ok(kept)
}

fn is_same(on_host: Option<&Entry>, stashed: Option<&Entry>) -> bool {
    match (on_host, stashed) {
        (Some(a @ Entry::File { .. }), Some(b)) => a.digest() == b.digest() && kind_of(a) == kind_of(b),
        (a, b) => a == b,
    }
}
