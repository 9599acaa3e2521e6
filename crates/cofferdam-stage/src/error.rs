use std::fmt::Display;
use std::io;

use cofferdam_core::RepoPath;

use crate::folder::DEEPEST;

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
    #[error("{0} is hidden from the sandbox, so nothing can land there; remove it from the stage")]
    Hidden(RepoPath),
    #[error("the stage has folders nested more than {DEEPEST} deep, in {0}; remove them")]
    TooDeep(RepoPath),
    #[error("{0} kept changing during the landing; try again")]
    Raced(RepoPath),
    #[error("git is busy: {0} exists. Try again, or remove that file if no git command is running")]
    Locked(RepoPath),
    #[error("{path} is damaged: {cause}")]
    Damaged { path: String, cause: serde_json::Error },
    #[error("{0} was written by a newer cofferdam; please upgrade")]
    TooNew(String),
    #[error("cannot read the patch: {0}")]
    BadPatch(String),
    #[error("the patch does not apply: {path} {problem}")]
    UnfitPatch { path: RepoPath, problem: String },
}

impl StageError {
    pub(crate) fn unfit(path: &RepoPath, problem: impl Into<String>) -> Self {
        Self::UnfitPatch { path: path.clone(), problem: problem.into() }
    }

    /// Blames a failed system call on the path that the user knows.
    pub(crate) fn about(self, action: &'static str, path: &RepoPath) -> Self {
        match self {
            Self::Io { cause, .. } => Self::Io { action, path: path.to_string(), cause },
            other => other,
        }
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
