use std::io;
use std::path::{Path, PathBuf};

pub type Result<T, E = HarnessError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum HarnessError {
    #[error("the hook's payload is unreadable: {0}")]
    Payload(String),
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot use {}: {problem}", path.display())]
    Settings { path: PathBuf, problem: String },
}

impl HarnessError {
    pub(crate) fn settings(path: &Path, problem: impl ToString) -> Self {
        Self::Settings { path: path.to_owned(), problem: problem.to_string() }
    }
}

/// `None` if there is no such file.
pub(crate) fn read_text(path: &Path) -> Result<Option<String>> {
    match std::fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(|cause| HarnessError::Read { path: path.to_owned(), cause }),
    }
}
