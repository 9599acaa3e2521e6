//! Shell commands.

use std::collections::BTreeMap;
use std::time::Duration;

use cofferdam_core::Proposed;
use serde::{Deserialize, Serialize};

use super::errand::{Job, Work};
use super::{Errand, Outcome, Workbench};
use crate::Result;

/// How a command is run, beyond its text.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Setting {
    /// Set inside the sandbox only, and never recorded.
    pub variables: BTreeMap<String, String>,
    /// Whatever the user's own shell is.
    pub needs_bash: bool,
}

/// A command that may run.
pub struct Permitted {
    /// A hook may have rewritten it.
    pub command: String,
    pub errand: Errand,
}

impl Workbench<'_> {
    /// The command starts at the workspace's top. It is always sandboxed, since the host can't see the stage.
    pub fn permit(&self, command: &str, timeout: Option<Duration>, setting: Setting) -> Result<Outcome<Permitted>> {
        let mut decided = self.decide(shell(command))?;
        let command = match decided.rewritten.take() {
            Some(Proposed::Shell { command }) => command,
            _ => command.to_owned(),
        };
        self.follow(decided, || {
            let errand = self.errand(&Job { timeout, ..self.job(Work::Shell(command.clone(), setting), &command) })?;
            Ok(Permitted { command, errand })
        })
    }

    /// Runs the post-tool hooks on a command that has ended, and returns what they want the agent to know.
    pub fn after_command(&self, command: &str, stdout: &str, stderr: &str) -> Result<Vec<String>> {
        let response = serde_json::json!({ "stdout": stdout, "stderr": stderr });
        self.sandbox.workspace.after_action(&self.proposal(shell(command)), &response)
    }
}

fn shell(command: &str) -> Proposed {
    Proposed::Shell { command: command.to_owned() }
}
