//! Reads and writes an index file, whatever its version and whether or not it is split.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use gix::hash::Kind;
use gix::index::write::{Extensions, Options};
use gix::index::{Entry, State, decode};

use super::error::Reading;
use super::settings::read_file;
use super::trees::Leaf;
use crate::error::Doing;
use crate::{GitDirs, Result};

const WHAT: &str = "git's index";

/// `sibling` gives a file beside the index, by name. No content stands for an empty index.
pub(super) fn parse(
    content: Option<&[u8]>,
    hash: Kind,
    sibling: impl FnOnce(&str) -> Result<Option<Vec<u8>>>,
) -> Result<State> {
    let empty = State::new(hash);
    let Some(content) = content else { return Ok(empty) };
    let options = decode::Options { thread_limit: Some(1), alloc_limit_bytes: Some(1 << 30), ..Default::default() };
    let (state, _) = State::from_bytes(content, empty.timestamp(), hash, options).reading(WHAT)?;
    let Some(link) = state.link().filter(|link| !link.shared_index_checksum.is_null()) else { return Ok(state) };

    // gix joins the two halves of a split index only when they lie side by side.
    let name = format!("sharedindex.{}", link.shared_index_checksum);
    let folder = tempfile::tempdir().doing("join the halves of", WHAT)?;
    fs::write(folder.path().join("index"), content).doing("join the halves of", WHAT)?;
    if let Some(shared) = sibling(&name)? {
        fs::write(folder.path().join(name), shared).doing("join the halves of", WHAT)?;
    }
    Ok(gix::index::File::at(folder.path().join("index"), hash, true, options).reading(WHAT)?.into())
}

pub(super) fn of_host(git: &GitDirs, hash: Kind) -> Result<State> {
    parse(read_file(&git.own.join("index"))?.as_deref(), hash, |name| read_file(&git.own.join(name)))
}

/// Leaves the file's offset alone, which the keeper's copy of it shares.
pub(super) fn of_open_file(file: &File, git: &GitDirs, hash: Kind) -> Result<State> {
    let mut content = vec![0; file.metadata().doing("read", WHAT)?.len() as usize];
    file.read_exact_at(&mut content, 0).doing("read", WHAT)?;
    parse(Some(&content), hash, |name| read_file(&git.own.join(name)))
}

/// In one piece, and with no cached trees: a staged one could make the user's next commit hold what the entries don't.
pub(super) fn encode(state: State) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    let options = Options { extensions: Extensions::None, skip_hash: false };
    gix::index::File::from_state(state, "index").write_to(&mut content, options).reading(WHAT)?;
    Ok(content)
}

pub(super) fn leaf(entry: &Entry) -> Option<Leaf> {
    Some(Leaf { kind: entry.mode.to_tree_entry_mode()?.kind(), id: entry.id })
}

/// Whether the file could have changed again in the second in which the index was written, and still look the same.
pub(super) fn is_racy(entry: &Entry, index_modified_ns: i64) -> bool {
    i64::from(entry.stat.mtime.secs) >= index_modified_ns / 1_000_000_000
}
