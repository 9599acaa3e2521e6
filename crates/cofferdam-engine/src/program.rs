//! This very program, whose file an upgrade may replace while a server runs.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use crate::error::Doing;
use crate::{EngineError, Result};

/// Leads to the running program even once its file is gone.
pub(crate) const RUNNING: &str = "/proc/self/exe";

/// With this process's environment.
pub(crate) fn command() -> Command {
    let mut command = Command::new(RUNNING);
    command.arg0("cofferdam");
    command
}

/// For showing the program in a sandbox, which takes a file that still has its name.
pub(crate) fn file() -> Result<PathBuf> {
    let path = std::env::current_exe().doing("find this program")?;
    let replaced = || EngineError::Refused("cofferdam was replaced or removed while it ran; restart it".to_owned());
    Some(path).filter(|path| path.exists()).ok_or_else(replaced)
}
