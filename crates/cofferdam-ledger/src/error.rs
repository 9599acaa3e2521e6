use std::path::Path;

use cofferdam_core::printable;

pub type Result<T, E = LedgerError> = std::result::Result<T, E>;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The result of a step that doesn't know the ledger's path.
pub(crate) type Step<T> = Result<T, Cause>;

#[derive(Debug, thiserror::Error)]
pub enum LedgerError {
    #[error("cannot use the ledger {file}: {cause}")]
    Storage { file: String, cause: Cause },
    #[error("the ledger {file} is damaged ({cause}); move it aside to start a new one, without the undo history")]
    Damaged { file: String, cause: Cause },
    #[error("the ledger {file} has schema version {found}, and this cofferdam knows up to {known}; please upgrade")]
    TooNew { file: String, found: u32, known: u32 },
    #[error("no landing has the id {}", printable(.0))]
    NoSuchLanding(String),
}

impl LedgerError {
    pub(crate) fn new(path: &Path, cause: Cause) -> Self {
        use rusqlite::ErrorCode::{DatabaseCorrupt, NotADatabase};
        let file = shown(path);
        match cause.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
            Some(DatabaseCorrupt | NotADatabase) => Self::Damaged { file, cause },
            _ => Self::Storage { file, cause },
        }
    }
}

pub(crate) fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy()).into_owned()
}
