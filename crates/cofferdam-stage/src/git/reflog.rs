//! The lines of a reflog.

use std::collections::HashMap;

use bstr::ByteSlice;
use cofferdam_core::RepoPath;
use gix::ObjectId;

/// Ends a line whose commit landed as an object but was never judged, as one that was amended straight away.
/// The commit can still be recovered, but doesn't count as old history.
pub(super) const UNJUDGED: &[u8] = b" (not judged by cofferdam)";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Line<'a> {
    pub old: ObjectId,
    pub new: ObjectId,
    /// Without the line break.
    pub text: &'a [u8],
}

impl<'a> Line<'a> {
    pub fn is_unjudged(&self) -> bool {
        self.text.ends_with(UNJUDGED)
    }

    pub fn message(&self) -> &'a [u8] {
        self.text.split_once_str("\t").unwrap_or_default().1
    }

    /// Leaves out the old id, which git rewrites when the line before is dropped.
    fn identity(&self) -> &'a [u8] {
        &self.text[self.old.kind().len_in_hex()..]
    }
}

pub(super) fn parse(text: Option<&[u8]>) -> Vec<Line<'_>> {
    let line = |text| {
        let mut ids = <[u8]>::split(text, |&byte| byte == b' ').map(|id| ObjectId::from_hex(id).ok());
        Some(Line { old: ids.next()??, new: ids.next()??, text })
    };
    text.unwrap_or_default().lines().filter_map(line).collect()
}

/// `lines` less those in `others`. Of lines that are alike, the last ones stay.
pub(super) fn without<'a>(lines: &[Line<'a>], others: &[Line]) -> Vec<Line<'a>> {
    let mut counts = HashMap::<_, usize>::new();
    for other in others {
        *counts.entry(other.identity()).or_default() += 1;
    }
    let mut is_taken = |line: &Line<'a>| counts.get_mut(line.identity()).filter(|n| **n > 0).map(|n| *n -= 1).is_some();
    lines.iter().filter(|line| !is_taken(line)).copied().collect()
}

/// Whether this file of a git folder is the one reflog whose lines are work, and not history.
pub fn is_stash_list(path: &RepoPath) -> bool {
    path.as_bytes().ends_with(b"/logs/refs/stash")
}
