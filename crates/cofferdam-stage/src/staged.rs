use cofferdam_core::{Entry, RepoPath};
use serde::{Deserialize, Serialize};

/// What a path held when the command that first staged it started.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Base {
    Known(Option<Entry>),
    /// The host changed the path during that command, and nothing tells what was there before.
    Unknown,
}

/// One sealed path. Its contents are in the store.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Staged {
    pub path: RepoPath,
    pub base: Base,
    pub after: Option<Entry>,
    pub ignored: bool,
}
