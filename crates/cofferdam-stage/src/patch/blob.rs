use std::io;

use cofferdam_core::Entry;

use crate::{Result, Store};

pub(super) const REGULAR: u32 = 0o100_644;
pub(super) const EXECUTABLE: u32 = 0o100_755;
pub(super) const LINK: u32 = 0o120_000;

/// How far git looks for a NUL byte.
const BINARY_PROBE: usize = 8000;
/// Beyond this, comparing lines takes too much memory, and nobody would read the result.
const MAX_TEXT: usize = 64 << 20;

/// The mode that git would record. `None` for a folder.
pub(super) fn git_mode(entry: &Entry) -> Option<u32> {
    match entry {
        Entry::File { mode, .. } if mode & 0o100 == 0 => Some(REGULAR),
        Entry::File { .. } => Some(EXECUTABLE),
        Entry::Link { .. } => Some(LINK),
        Entry::Folder { .. } => None,
    }
}

/// A file's bytes or a link's target; empty for anything else.
pub(super) fn content(entry: Option<&Entry>, store: &Store) -> Result<Vec<u8>> {
    match entry {
        Some(Entry::File { digest, .. }) => store.read(digest),
        Some(Entry::Link { target }) => Ok(target.as_bytes().to_vec()),
        Some(Entry::Folder { .. }) | None => Ok(Vec::new()),
    }
}

pub(super) fn is_binary(content: &[u8]) -> bool {
    content.len() > MAX_TEXT || content[..content.len().min(BINARY_PROBE)].contains(&0)
}

/// Git's SHA-1 name for this content.
pub(super) fn id(content: &[u8]) -> io::Result<String> {
    let id = gix::objs::compute_hash(gix::hash::Kind::Sha1, gix::objs::Kind::Blob, content);
    id.map(|id| id.to_string()).map_err(|error| io::Error::other(error.to_string()))
}
