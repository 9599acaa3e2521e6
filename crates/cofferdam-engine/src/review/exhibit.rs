//! What was judged, kept in the store. It can hold secrets, as the files themselves can, so it is not in the ledger.

use std::io;

use cofferdam_core::{ChangeSet, Digest, Entry};
use cofferdam_stage::{Base, Layout, Staged, Store, git};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::Doing;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Exhibit {
    /// Merged with the tree of that moment.
    pub set: ChangeSet,
    /// As it was sealed.
    pub staged: Vec<Staged>,
    pub branch: Option<String>,
    /// Of an action, what its summary leaves out.
    pub in_full: Option<String>,
}

impl Exhibit {
    pub fn save(&self, store: &Store) -> Result<Digest> {
        Ok(store.put(&serde_json::to_vec(self).doing("keep the refused change")?)?)
    }

    pub fn load(digest: &Digest, store: &Store) -> Result<Self> {
        serde_json::from_slice(&store.read(digest)?).doing("read the refused change")
    }
}

/// The paths that are the agent's work. `git status` rewrites the index, and means nothing by it.
pub(super) fn work<'a>(staged: &'a [Staged], layout: &'a Layout) -> impl Iterator<Item = &'a Staged> {
    let is_noise = |it: &Staged| {
        git::is_internal(&it.path, layout)
            && (it.path.name() == b"index" || it.after.as_ref().is_some_and(Entry::is_folder))
    };
    staged.iter().filter(move |it| it.base != Base::Known(it.after.clone()) && !is_noise(it))
}

pub(super) fn fingerprint(subject: &impl Serialize) -> Result<Digest> {
    let mut hasher = blake3::Hasher::new();
    serde_json::to_writer(&mut hasher, subject).map_err(io::Error::from).doing("describe what was refused")?;
    Ok(Digest(hasher.finalize().into()))
}
