//! Questions to the user's repository.

use cofferdam_engine::Workspace;

use crate::Result;
use crate::error::Doing;

/// What git prints; `None` if it fails.
pub(crate) fn ask(workspace: &Workspace, words: &[&str]) -> Result<Option<String>> {
    let output = workspace.git_command().args(words).output().doing("run git")?;
    Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned()))
}

pub(crate) fn commit_of(workspace: &Workspace, revision: &str) -> Result<Option<String>> {
    ask(workspace, &["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")])
}
