use std::sync::Arc;

use crate::{Digest, Disk, Entry, RepoPath, Trial};

/// A fact could not be had, so there is no verdict.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct FactError(Box<dyn std::error::Error + Send + Sync>);

impl FactError {
    pub fn new(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self(cause.into())
    }
}

/// What a rule may ask about the world. Each answer is fetched on demand, so a rule pays only for what it uses.
pub trait Facts {
    /// The bytes of a file that a change names.
    fn content(&self, digest: &Digest) -> Result<Vec<u8>, FactError>;

    /// The content of the regular file at `path` in the tree before the change.
    ///
    /// Here and in [`files`](Self::files), a path that the change touches may be seen from either side, as when the
    /// change is in the working tree already. The gate takes such a path from the change itself.
    fn file(&self, path: &RepoPath) -> Result<Option<Vec<u8>>, FactError>;

    /// The files and links below `folder` that git tracks or would add, in the tree before the change. It takes a walk.
    fn files(&self, folder: &RepoPath) -> Result<Vec<RepoPath>, FactError>;

    /// A faster way into the same tree, where that is on disk. Without it, the import graph reads all of `files`.
    fn disk(&self) -> Result<Option<Arc<dyn Disk>>, FactError> {
        Ok(None)
    }

    /// The exit status of the last run of exactly this trial, if cofferdam has run it. It takes reading the whole tree.
    fn trial_status(&self, trial: &Trial) -> Result<Option<i32>, FactError>;

    /// The licence that an installed copy of a package states, for a package that `manifest` names.
    fn installed_license(&self, manifest: &RepoPath, package: &str) -> Result<Option<String>, FactError>;

    /// The target of the link at `path` in the tree before the change, if a link is there.
    fn link_target(&self, path: &RepoPath) -> Result<Option<RepoPath>, FactError>;

    /// The workspace's absolute path, for telling where an absolute link leads.
    fn workspace_root(&self) -> RepoPath;

    /// The folder that git's `core.hooksPath` names, if that is set and lies in the workspace.
    fn hooks_folder(&self) -> Result<Option<RepoPath>, FactError>;

    /// Other versions of `path` that are not this change's work: those in history that the host's refs reach. The
    /// change's own commits don't count, or each would excuse itself. `None` stands for a version without the path.
    ///
    /// `after` is the version being judged, which is worth a longer search. This is slow: ask only about a finding.
    fn known_versions(&self, path: &RepoPath, after: Option<&Entry>) -> Result<Vec<Option<Entry>>, FactError>;

    /// Whether git made `after` by merging versions of `path` that old history has, with nothing else done to it.
    fn is_clean_merge(&self, _path: &RepoPath, _after: &Entry) -> Result<bool, FactError> {
        Ok(false)
    }

    /// Whether a pull request changes `path`. Its reviewers must see that, even if it goes back to an old version.
    fn is_under_review(&self, _path: &RepoPath) -> bool {
        false
    }
}
