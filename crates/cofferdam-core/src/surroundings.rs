use std::path::{Path, PathBuf};

use crate::{FactError, RepoPath};

/// Where the workspace's repository pushes to. Empty outside a repository.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Branches {
    /// `None` while HEAD is detached.
    pub current: Option<String>,
    /// The branches that the remotes' HEADs name.
    pub defaults: Vec<String>,
    /// Each remote's name and URL. A name repeats if it has several.
    pub remotes: Vec<(String, String)>,
}

/// A file whose content is in no commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Uncommitted {
    pub path: RepoPath,
    /// HEAD has another version of it.
    pub is_tracked: bool,
}

/// What the judgement of a proposed action may ask about the world. Each answer is fetched on demand.
pub trait Surroundings {
    fn branches(&self) -> Result<&Branches, FactError>;

    /// Ignored files are left out. This is slow: ask only about a command that could lose work.
    fn uncommitted(&self) -> Result<&[Uncommitted], FactError>;

    /// The branches of the checkout at `folder`, if that is another than the workspace's own, such as a linked worktree.
    fn branches_apart(&self, _folder: &Path) -> Result<Option<Branches>, FactError> {
        Ok(None)
    }

    /// The same for its uncommitted files. Their paths start at the workspace root.
    fn uncommitted_apart(&self, _folder: &Path) -> Result<Option<Vec<Uncommitted>>, FactError> {
        Ok(None)
    }

    /// Whether git tracks `path` or something below it.
    fn is_tracked(&self, path: &RepoPath) -> Result<bool, FactError>;

    fn is_ignored(&self, path: &RepoPath) -> Result<bool, FactError>;

    /// Whether an absolute path is one that sandboxes don't show.
    fn is_hidden(&self, path: &Path) -> bool;

    /// An absolute path with its links followed, as far as it exists.
    fn real_path(&self, path: &Path) -> PathBuf;
}
