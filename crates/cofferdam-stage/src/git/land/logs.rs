//! A reflog gains the lines that the stage added, and loses those that it dropped.

use cofferdam_core::RepoPath;
use gix::ObjectId;

use super::draft::{Draft, Side, Turn};
use crate::Result;
use crate::git::is_stash_list;
use crate::git::past::Past;
use crate::git::reflog::{Line, UNJUDGED, parse, without};

/// The old and the new id of each line that the stage added.
pub(in crate::git) fn added(draft: &Draft, path: &RepoPath) -> Result<Vec<(ObjectId, ObjectId)>> {
    added_as(draft, path, |line| (line.old, line.new))
}

pub(super) fn added_as<T>(draft: &Draft, path: &RepoPath, view: impl Fn(&Line) -> T) -> Result<Vec<T>> {
    if draft.staged(path).is_none() {
        return Ok(Vec::new());
    }
    let (base, after) = (draft.read(Side::Base, path)?, draft.read(Side::Staged, path)?);
    Ok(without(&parse(after.as_deref()), &parse(base.as_deref())).iter().map(view).collect())
}

pub(super) fn land(draft: &mut Draft, path: &RepoPath, past: &Past) -> Result<()> {
    let texts = [draft.read(Side::Base, path)?, draft.read(Side::Staged, path)?, draft.read(Side::Host, path)?];
    let [base, after, host] = [0, 1, 2].map(|side| parse(texts[side].as_deref()));
    let is_base_known = draft.staged(path).is_some_and(|staged| staged.base != crate::Base::Unknown);
    // `refs/stash` has to name the last line, which neither side could know.
    if is_stash_list(path) && [&after, &host].iter().all(|side| !without(&base, side).is_empty()) && host != after {
        draft.conflict(path, "lost other entries outside the sandbox meanwhile");
    }
    let (lines, mut added) = (without(&host, &without(&base, &after)), without(&after, &base));
    let lines = match is_base_known {
        true if host == base => after,
        true => {
            added = without(&added, &without(&host, &base));
            [lines, added.clone()].concat()
        }
        false => [host, added.clone()].concat(),
    };

    let mut added = added.into_iter().peekable();
    let mut text = Vec::new();
    for line in lines {
        match added.next_if_eq(&line) {
            Some(line) => text.extend(vetted(line, past)?),
            None => text.extend([line.text, b"\n"].concat()),
        }
    }
    draft.write(path, Turn::Files, (texts[1].is_some() || !text.is_empty()).then_some(&text))
}

/// A new line as it lands: not at all if it names a missing object, and marked if its commit escapes judgement.
fn vetted(line: Line, past: &Past) -> Result<Vec<u8>> {
    if ![line.old, line.new].into_iter().all(|id| id.is_null() || past.objects.holds(id)) {
        return Ok(Vec::new());
    }
    let commit =
        if line.new.is_null() || line.is_unjudged() { None } else { past.objects.peel(line.new).ok().flatten() };
    let mark = match commit {
        Some(commit) if past.vouched_for(commit)?.is_none() => UNJUDGED,
        _ => b"",
    };
    let tab: &[u8] = if mark.is_empty() || line.text.contains(&b'\t') { b"" } else { b"\t" };
    Ok([line.text, tab, mark, b"\n"].concat())
}
