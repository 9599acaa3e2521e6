//! SQLite databases that a process has open while a change to them would land.
//!
//! File locks don't reach across a stage, so even a command that only reads takes itself for the last user, and folds in
//! and deletes the log. Landing that would leave the process committing to files that no longer have a name.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::os::fd::AsFd;

use cofferdam_core::{Change, Conflict, Entry, RepoPath};
use cofferdam_stage::Tree;

use crate::{Result, Staging};

const SIGNATURE: [u8; 16] = *b"SQLite format 3\0";
const SMALLEST_PAGE: u64 = 512;
const COMPANIONS: [&str; 3] = ["-journal", "-shm", "-wal"];
const REASON: &str = "is a database that another process has open, and that would lose its later writes; \
    go through that process, or stop it and run this again";

impl Staging<'_> {
    pub(super) fn databases_in_use(&self, edits: &[Change], tree: &Tree) -> Result<Vec<Conflict>> {
        let mut conflicts = Vec::new();
        for path in edits.iter().filter_map(possible_database).collect::<BTreeSet<_>>() {
            let Some(on_host) = open(tree, &path)?.filter(is_database) else { continue };
            let mut others = self.sandbox.transactions()?;
            others.extend(self.sandbox.staging_if_made()?);
            others.retain(|other| other.id != self.id);
            let mut copies = others.iter().filter_map(|other| other.stage.file(&path)).chain([on_host]);
            if copies.any(|file| cofferdam_sandbox::is_open_for_writing(file.as_fd())) {
                conflicts.push(Conflict { path, reason: REASON.to_owned() });
            }
        }
        Ok(conflicts)
    }
}

/// Names and sizes rule out nearly every edit, without opening a file.
fn possible_database(edit: &Change) -> Option<RepoPath> {
    let Some(Entry::File { size, .. }) = edit.before else { return None };
    let database = COMPANIONS.iter().find_map(|ending| edit.path.as_bytes().strip_suffix(ending.as_bytes()));
    database.map(RepoPath::new).or_else(|| (size > 0 && size % SMALLEST_PAGE == 0).then(|| edit.path.clone()))
}

fn open(tree: &Tree, path: &RepoPath) -> Result<Option<File>> {
    Ok(tree.parent(path)?.and_then(|folder| folder.file(path.name()).ok()?).map(|(file, _)| file))
}

fn is_database(mut file: &File) -> bool {
    let mut start = [0; SIGNATURE.len()];
    file.read_exact(&mut start).is_ok() && start == SIGNATURE
}
