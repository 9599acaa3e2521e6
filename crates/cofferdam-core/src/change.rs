use serde::{Deserialize, Serialize};

use crate::{Digest, GitChanges, RepoPath};

/// What a path holds. A `mode` is the permission bits alone.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Entry {
    File { digest: Digest, size: u64, mode: u32 },
    Link { target: RepoPath },
    Folder { mode: u32 },
}

impl Entry {
    pub fn digest(&self) -> Option<&Digest> {
        match self {
            Self::File { digest, .. } => Some(digest),
            Self::Link { .. } | Self::Folder { .. } => None,
        }
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }
}

/// One path, before and after. `None` means that nothing is there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub path: RepoPath,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
    /// Git neither tracks this path nor would add it, both before the change and after.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignored: bool,
}

impl Change {
    pub fn new(path: RepoPath, before: Option<Entry>, after: Option<Entry>) -> Self {
        Self { path, before, after, ignored: false }
    }

    /// Whether a file or a link is on either side, as opposed to a folder alone.
    pub fn has_content(&self) -> bool {
        [&self.before, &self.after].into_iter().flatten().any(|entry| !entry.is_folder())
    }

    /// `added`, `deleted` or `modified`.
    pub fn status(&self) -> &'static str {
        let is_content =
            |entry: &Option<Entry>| entry.as_ref().is_some_and(|entry| entry.is_folder() != self.has_content());
        match (is_content(&self.before), is_content(&self.after)) {
            (false, _) => "added",
            (_, false) => "deleted",
            _ => "modified",
        }
    }
}

/// A staged change that doesn't merge with what the tree holds now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conflict {
    pub path: RepoPath,
    /// Completes a sentence that starts with the path: "was edited on the same lines meanwhile".
    pub reason: String,
}

/// Everything that a landing would do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChangeSet {
    /// Sorted by path. Of a git folder, only its hooks are here; the rest is in `git`, by meaning.
    pub changes: Vec<Change>,
    /// How many artefacts land with the changes, unjudged.
    pub artefacts: u64,
    pub git: GitChanges,
    pub conflicts: Vec<Conflict>,
}

impl ChangeSet {
    /// Whether there is anything for the rules to look at.
    pub fn needs_judging(&self) -> bool {
        !self.changes.is_empty() || !self.conflicts.is_empty() || self.git != GitChanges::default()
    }
}
