use cofferdam_core::{FactError, printable};

pub(crate) type Result<T> = std::result::Result<T, GateError>;

/// Why there is no verdict.
#[derive(Debug, thiserror::Error)]
pub enum GateError {
    #[error("`{}` is not a valid glob: {}", printable(glob), printable(cause))]
    Glob { glob: String, cause: String },
    #[error("`{}` is not a built-in rule that can be tuned; the nearest is `{nearest}`", printable(id))]
    UnknownRule { id: String, nearest: &'static str },
    #[error(transparent)]
    Fact(#[from] FactError),
}
