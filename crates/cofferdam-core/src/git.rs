use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::{Change, RepoPath};

/// What a change does to git's own state, by meaning and not by file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct GitChanges {
    pub refs: Vec<RefMove>,
    /// The commits that the moves make newly reachable, parents first.
    pub commits: Vec<Commit>,
    /// The annotated tags that the moves bring. Their messages are judged, and never shown or stored.
    #[serde(skip)]
    pub tags: Vec<Tag>,
    /// Files that git takes out of the working tree and keeps: new ones for a stash, and those that a sparse checkout skips.
    #[serde(skip)]
    pub set_aside: HashSet<RepoPath>,
    pub config: Vec<ConfigChange>,
    /// `exec` lines that are new in a rebase's to-do list.
    pub rebase_commands: Vec<RebaseCommand>,
    /// Paths in a git folder whose meaning is not known.
    pub unknown: Vec<RepoPath>,
    /// Paths that the index lists as unmerged, and whose every side is old history or was in the working tree.
    pub unmerged: Vec<RepoPath>,
}

/// A value is an object id in hexadecimal, or `ref: ` and a name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RefMove {
    pub git_dir: RepoPath,
    pub name: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    pub subject: String,
    /// The rest of the message. It is judged, and never shown or stored.
    #[serde(skip)]
    pub body: String,
    /// Against the first parent. A merge lists only the paths that differ from every parent.
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tag {
    pub name: String,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConfigChange {
    pub file: RepoPath,
    /// `section.name` or `section.subsection.name`, with the section and the name in lower case.
    pub key: String,
    pub before: Vec<String>,
    pub after: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RebaseCommand {
    pub file: RepoPath,
    pub command: String,
}
