use std::io;

use cofferdam_core::printable;
use cofferdam_engine::EngineError;
use cofferdam_engine::task::LedgerError;

pub type Result<T, E = TaskError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum TaskError {
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    #[error("cannot {action}: {cause}")]
    Io { action: &'static str, cause: io::Error },
    #[error("there is no task {}; `cofferdam task list` shows them", printable(.0))]
    NoSuchTask(String),
    #[error("the task has no artefact {name:?}, only {known}")]
    NoSuchArtefact { name: String, known: String },
    /// A request or a setting that can't be used. The text says why.
    #[error("{0}")]
    Invalid(String),
    #[error("git cannot {action}: {said}")]
    Git { action: &'static str, said: String },
    #[error("cannot reach the forge: {0}")]
    ForgeUnreachable(String),
    #[error("the forge answered {status}: {said}")]
    Forge { status: u16, said: String },
    #[error("cannot reach the API: {0}")]
    ApiUnreachable(String),
    #[error("the API answered {status}: {said}")]
    Api { status: u16, said: String },
    #[error("the task has ended, or gone to another worker")]
    ShiftIsOver,
    #[error("cannot use Temporal: {0}")]
    Temporal(String),
}

/// Names the step of a failed system call.
pub(crate) trait Doing<T> {
    fn doing(self, action: &'static str) -> Result<T>;
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, action: &'static str) -> Result<T> {
        self.map_err(|cause| TaskError::Io { action, cause: cause.into() })
    }
}

/// `None` if it is not set, or is empty.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()).filter(|value| !value.is_empty())
}
