//! What a push brings to a remote.

use std::path::Path;

use cofferdam_core::{Commit, RefMove, RepoPath, Tag};
use gix::ObjectId;

use super::GitError;
use super::error::Reading;
use super::history::{Ancestry, NewCommits, describe, ids_in};
use super::objects::Objects;
use crate::{Result, Store};

#[derive(Debug, Default)]
pub struct Pushed {
    /// Those that the remote lacks, parents first.
    pub commits: Vec<Commit>,
    pub tags: Vec<Tag>,
    /// The refs that would be deleted, or moved off their history. A tag is not meant to move at all.
    pub forced: Vec<RefMove>,
}

impl Pushed {
    /// `folder/objects` holds both what the remote has and what is pushed. `remote_tips` has an id on each line.
    pub fn read(folder: &Path, remote_tips: &[u8], moves: &[RefMove], store: &Store) -> Result<Self> {
        let id = |hex: &String| ObjectId::from_hex(hex.as_bytes()).reading("a push");
        let Some(any) = moves.iter().find_map(|moved| moved.after.as_ref().or(moved.before.as_ref())) else {
            return Ok(Self::default());
        };
        let objects = Objects::open(folder, id(any)?.kind(), store)?;
        let commit = |hex: &String| -> Result<ObjectId> {
            let id = id(hex)?;
            Ok(objects.peel(id)?.ok_or(GitError::BadObject { id, problem: "is neither a commit nor a tag of one" })?)
        };
        let (mut remote, mut new, mut forced) = (Ancestry::of(ids_in(remote_tips)), NewCommits::new(None), Vec::new());
        for moved in moves {
            let after = moved.after.as_ref().map(commit).transpose()?;
            if let Some(after) = after {
                new.add(after, &objects, |commit| Ok(remote.reaches(commit, &objects)))?;
            }
            let Some(before) = moved.before.as_ref().map(commit).transpose()? else { continue };
            let is_branch = moved.name.starts_with("refs/heads/");
            if !(is_branch && Ancestry::of(after).reaches(&objects.commit(before)?, &objects)) {
                forced.push(moved.clone());
            }
        }
        let commits = new.found.iter().map(|commit| describe(commit, &objects, &RepoPath::root()));
        let mut tags = Vec::new();
        for after in moves.iter().filter_map(|moved| moved.after.as_ref()) {
            tags.extend(objects.tags(id(after)?, |tag| ids_in(remote_tips).any(|tip| tip == tag))?);
        }
        Ok(Self { commits: commits.collect::<Result<_>>()?, tags, forced })
    }
}
