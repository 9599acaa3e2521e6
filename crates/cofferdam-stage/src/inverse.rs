//! The one change that takes several landings back, without the edits that were made between them.

use std::collections::BTreeMap;

use cofferdam_core::{Change, Conflict, Entry, RepoPath};

use crate::merge::{self, Merged};
use crate::{Base, Layout, Result, Staged, Store, git};

#[derive(Debug, Default)]
pub struct Inverse {
    /// Sorted by path.
    pub staged: Vec<Staged>,
    pub conflicts: Vec<Conflict>,
}

impl Inverse {
    /// `changes` are those of the newest landing first.
    pub fn of<'a>(changes: impl IntoIterator<Item = &'a Change>, layout: &Layout, store: &Store) -> Result<Self> {
        let (mut paths, mut conflicts) = (BTreeMap::<&RepoPath, Staged>::new(), Vec::new());
        for change in changes {
            let Change { path, after, ignored, .. } = change;
            let unchanged = || Staged {
                path: path.clone(),
                base: Base::Known(after.clone()),
                after: after.clone(),
                ignored: *ignored,
            };
            let staged = paths.entry(path).or_insert_with(unchanged);
            match step_back(change, staged.after.as_ref(), layout, store)? {
                Merged::Clean(earlier) => staged.after = earlier,
                Merged::Conflict(_) => {
                    let reason = "was changed by hand between two of these landings, where they changed it too";
                    conflicts.push(Conflict { path: path.clone(), reason: reason.to_owned() });
                }
            }
        }
        Ok(Self { staged: paths.into_values().collect(), conflicts })
    }
}

/// What `held` would be had `change` never happened.
fn step_back(change: &Change, held: Option<&Entry>, layout: &Layout, store: &Store) -> Result<Merged> {
    let Change { path, before, after, .. } = change;
    if held != after.as_ref() && git::is_internal(path, layout) {
        if let (b"index", Some(after), Some(before), Some(held)) = (path.name(), after, before, held) {
            return git::merge_indexes([after, before, held], layout, store);
        }
        // A reflog or a draft of a message that has been written to since can stay as it is.
        if (path.components().any(|name| name == b"logs") && !git::is_stash_list(path))
            || [&b"COMMIT_EDITMSG"[..], b"ORIG_HEAD"].contains(&path.name())
        {
            return Ok(Merged::Clean(held.cloned()));
        }
    }
    merge::entries(after.as_ref(), before.as_ref(), held, store)
}
