//! The user's own git, on the host.

use std::path::Path;
use std::process::{Command, Stdio};

/// The variables by which git would find another repository than the one it is told.
const LOCATING_VARIABLES: [&str; 6] =
    ["GIT_COMMON_DIR", "GIT_DIR", "GIT_INDEX_FILE", "GIT_NAMESPACE", "GIT_OBJECT_DIRECTORY", "GIT_WORK_TREE"];

/// For the repository at `folder`, even if a git hook of another has started this process.
pub(crate) fn at(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).stdin(Stdio::null());
    LOCATING_VARIABLES.iter().for_each(|name| _ = git.env_remove(name));
    git
}
