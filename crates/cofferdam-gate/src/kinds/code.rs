//! What several kinds ask about a source file.

use cofferdam_code::{Language, Problem, Symbol};
use cofferdam_core::RepoPath;

use crate::GateError;
use crate::error::Result;
use crate::version::Version;

pub(crate) fn language_of(path: &RepoPath) -> Option<Language> {
    Language::of(&path.to_str_lossy())
}

/// `None` if the file is in no language whose declarations are read, or does not parse.
pub(crate) fn outline(version: &Version<'_>) -> Result<Option<Vec<Symbol>>> {
    let Some(language) = language_of(version.path) else { return Ok(None) };
    match language.outline(version.text()?) {
        Ok(symbols) => Ok(symbols),
        Err(Problem::Invalid(_)) => Ok(None),
        Err(limit) => Err(unreadable(version.path, &limit)),
    }
}

pub(super) fn unreadable(path: &RepoPath, cause: &Problem) -> GateError {
    GateError::Unreadable { path: path.clone(), cause: cause.to_string() }
}
