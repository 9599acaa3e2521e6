//! Three-way merges of one path.

use cofferdam_core::Entry;

use crate::{Result, Store};

/// Larger files are not merged by line: an edit on both sides is a conflict.
const LARGEST_MERGED: u64 = 16 << 20;

pub(crate) enum Merged {
    Clean(Option<Entry>),
    /// Completes a sentence that starts with the path.
    Conflict(&'static str),
}

/// `None` if the edits overlap or the content is binary.
pub(crate) fn text(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    if [base, ours, theirs].iter().any(|side| side.contains(&0)) {
        return None;
    }
    diffy::merge_bytes(base, ours, theirs).ok()
}

/// Combines the stage's step from `base` to `staged` with the host's step from `base` to `host`.
pub(crate) fn entries(
    base: Option<&Entry>,
    staged: Option<&Entry>,
    host: Option<&Entry>,
    store: &Store,
) -> Result<Merged> {
    if let Some(winner) = one_sided(base, staged, host) {
        return Ok(Merged::Clean(winner.cloned()));
    }
    Ok(match (base, staged, host) {
        (Some(base @ Entry::File { .. }), Some(staged @ Entry::File { .. }), Some(host @ Entry::File { .. })) => {
            files(base, staged, host, store)?
        }
        (_, Some(Entry::Folder { .. }), Some(Entry::Folder { .. })) => Merged::Clean(host.cloned()),
        (Some(Entry::Folder { .. }), Some(Entry::Folder { .. }), None)
        | (Some(Entry::Folder { .. }), None, Some(Entry::Folder { .. })) => Merged::Clean(None),
        (None, ..) => Merged::Conflict("was also created in the working tree meanwhile, with other content"),
        (_, None, _) => Merged::Conflict("is deleted by this change, but was edited in the working tree meanwhile"),
        (_, _, None) => Merged::Conflict("was deleted from the working tree meanwhile"),
        _ => Merged::Conflict("was replaced in the working tree meanwhile"),
    })
}

fn one_sided<T: PartialEq>(base: T, staged: T, host: T) -> Option<T> {
    if host == base || host == staged { Some(staged) } else { (staged == base).then_some(host) }
}

fn files(base: &Entry, staged: &Entry, host: &Entry, store: &Store) -> Result<Merged> {
    let (base_mode, staged_mode, host_mode) = (mode(base), mode(staged), mode(host));
    let flipped = base_mode ^ staged_mode;
    let mode = host_mode & !flipped | staged_mode & flipped;

    if let Some(winner) = one_sided(base.digest(), staged.digest(), host.digest())
        && let Entry::File { digest, size, .. } = *(if winner == staged.digest() { staged } else { host })
    {
        return Ok(Merged::Clean(Some(Entry::File { digest, size, mode })));
    }
    let (Some(base), Some(staged), Some(host)) = (lines(base, store)?, lines(staged, store)?, lines(host, store)?)
    else {
        return Ok(Merged::Conflict(
            "was also edited in the working tree meanwhile, and is binary or too large to merge",
        ));
    };
    Ok(match text(&base, &staged, &host) {
        Some(merged) => Merged::Clean(Some(store.put_file(&merged, mode)?)),
        None => Merged::Conflict("was edited on the same lines in the working tree meanwhile"),
    })
}

fn mode(entry: &Entry) -> u32 {
    match entry {
        Entry::File { mode, .. } | Entry::Folder { mode } => *mode,
        Entry::Link { .. } => 0,
    }
}

/// The content of a file that can be handled by line.
fn lines(entry: &Entry, store: &Store) -> Result<Option<Vec<u8>>> {
    match entry {
        Entry::File { digest, size, .. } if *size <= LARGEST_MERGED => {
            Ok(Some(store.read(digest)?).filter(|content| !content.contains(&0)))
        }
        _ => Ok(None),
    }
}
