use std::io;
use std::path::Path;

use cofferdam_core::printable;

pub type Result<T, E = PolicyError> = std::result::Result<T, E>;

/// Every message is safe to print.
#[derive(Debug, thiserror::Error)]
pub enum PolicyError {
    #[error("cannot find the home folder; set HOME to an absolute path")]
    NoHome,
    #[error("cannot read the policy file {file}: {cause}")]
    Unreadable { file: String, cause: io::Error },
    #[error("{file}:{line}: {message}\n{line:>5} | {text}")]
    Invalid { file: String, line: usize, text: String, message: String },
    #[error("{file} needs {needs}, and this is cofferdam {}; please upgrade", env!("CARGO_PKG_VERSION"))]
    TooNew { file: String, needs: String },
    #[error("the {scope} policy has prose in [auto], and no [classifier] to read it: \"{entry}\"")]
    NoClassifier { scope: crate::Scope, entry: String },
    #[error("cannot record the trust in {file}: {cause}")]
    Trust { file: String, cause: io::Error },
    #[error("cannot record the allowed and denied hosts in {file}: {cause}")]
    Choices { file: String, cause: io::Error },
}

pub(crate) fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy()).into_owned()
}

/// Completes a complaint about `word` with the valid word that was probably meant, or else with all of them.
pub(crate) fn suggestion(word: &str, valid: &[&str]) -> String {
    let word: String = word.chars().take(64).flat_map(char::to_lowercase).collect();
    let nearest = valid
        .iter()
        .map(|candidate| (strsim::normalized_damerau_levenshtein(&word, candidate), candidate))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    match nearest {
        Some((likeness, nearest)) if likeness >= 0.5 => format!("did you mean `{nearest}`?"),
        _ => format!("expected one of `{}`", valid.join("`, `")),
    }
}
