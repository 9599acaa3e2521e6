use cofferdam_core::{FactError, RepoPath, printable};
use cofferdam_policy::Located;

pub(crate) type Result<T, E = GateError> = std::result::Result<T, E>;

/// Why there is no verdict.
#[derive(Debug, thiserror::Error)]
pub enum GateError {
    #[error("`{}` is not a valid glob: {}", printable(glob), printable(cause))]
    Glob { glob: String, cause: String },
    #[error("`{}` is not a built-in rule that can be tuned; the nearest is `{nearest}`", printable(id))]
    UnknownRule { id: String, nearest: &'static str },
    #[error("no rule of the kind `{0}` can be judged")]
    UnknownKind(&'static str),
    #[error("{origin}: `{}` is not a valid {what}: {}", printable(text), printable(cause))]
    Key { origin: String, text: String, what: &'static str, cause: String },
    #[error("cannot search {path}: it is {}", printable(cause))]
    Unreadable { path: RepoPath, cause: String },
    #[error(transparent)]
    Fact(#[from] FactError),
}

impl GateError {
    pub(crate) fn key(value: &Located, what: &'static str, cause: impl ToString) -> Self {
        Self::Key { origin: value.origin.clone(), text: value.text.clone(), what, cause: cause.to_string() }
    }
}
