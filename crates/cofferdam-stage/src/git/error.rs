use std::error::Error;
use std::fmt::Display;

use cofferdam_core::printable;
use gix::ObjectId;

use crate::Result;

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("cannot read {what}: {}", printable(cause))]
    Unreadable { what: String, cause: String },
    #[error("git object {0} is missing")]
    MissingObject(ObjectId),
    #[error("git object {id} {problem}")]
    BadObject { id: ObjectId, problem: &'static str },
    #[error("the workspace is not a git repository")]
    NoRepository,
    #[error("{0} keeps its refs in a reftable, which is not supported; run `git refs migrate --ref-format=files`")]
    Reftable(String),
    #[error("no commit is named `{}`; if it is on a remote, fetch it first", printable(.0))]
    UnknownRevision(String),
    #[error("HEAD and `{}` have no commit in common", printable(.0))]
    Unrelated(String),
    #[error("this clone is too shallow to tell where HEAD left `{}`; run `git fetch --unshallow`", printable(.0))]
    TooShallow(String),
    #[error("`{}` is not a valid name for a branch", printable(.0))]
    BranchName(String),
    #[error("the branch `{}` is checked out; apply without --branch, or name another", printable(.0))]
    CheckedOut(String),
    #[error("git doesn't know who you are; set user.name and user.email with `git config`")]
    NoIdentity,
}

/// Names what gix was reading when it failed.
pub(super) trait Reading<T> {
    fn reading(self, what: impl Display) -> Result<T>;
}

impl<T, E: Error> Reading<T> for Result<T, E> {
    fn reading(self, what: impl Display) -> Result<T> {
        self.map_err(|error| {
            let chain = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
            let cause = chain.map(ToString::to_string).collect::<Vec<_>>().join(": ");
            GitError::Unreadable { what: what.to_string(), cause }.into()
        })
    }
}
