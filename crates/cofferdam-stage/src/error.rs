use std::fmt::Display;
use std::io;

use cofferdam_core::RepoPath;

pub type Result<T, E = StageError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum StageError {
    #[error(transparent)]
    Git(#[from] crate::git::GitError),
    #[error("cannot {action} {path}: {cause}")]
    Io { action: &'static str, path: String, cause: io::Error },
    #[error("{path} is a {kind}, which cannot be landed; remove it, or make it under /tmp")]
    Special { path: RepoPath, kind: &'static str },
    #[error("{0} is outside the workspace")]
    Outside(RepoPath),
    #[error("cannot read the patch: {0}")]
    BadPatch(String),
    #[error("the patch does not apply: {path} {problem}")]
    UnfitPatch { path: RepoPath, problem: String },
}

impl StageError {
    pub(crate) fn unfit(path: &RepoPath, problem: impl Into<String>) -> Self {
        Self::UnfitPatch { path: path.clone(), problem: problem.into() }
    }
}

/// Names the step and the path of a failed system call.
pub(crate) trait Doing<T> {
    fn doing(self, action: &'static str, path: impl Display) -> Result<T>;
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, action: &'static str, path: impl Display) -> Result<T> {
        self.map_err(|cause| StageError::Io { action, path: path.to_string(), cause: cause.into() })
    }
}
