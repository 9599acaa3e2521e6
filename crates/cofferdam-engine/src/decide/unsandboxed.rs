//! Lets a transaction that `sandbox.unsandboxed` lists run on the host.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use cofferdam_core::{Action, Proposal, Proposed, Verdict};
use cofferdam_gate::action::Ruling;

use crate::workspace::new_id;
use crate::{EngineError, Result, RunOptions, Workspace};

/// The `kind` of a verdict on running something on the host.
pub(crate) const UNSANDBOXED: &str = "unsandboxed";

/// What becomes of a command that `sandbox.unsandboxed` lists.
pub(crate) enum OnHost {
    Runs(Vec<OsString>),
    Blocked(Box<Verdict>),
}

impl Workspace {
    /// `None` if the transaction belongs in the sandbox.
    pub(crate) fn unsandboxed(&self, options: &RunOptions) -> Result<Option<OnHost>> {
        if self.policy()?.sandbox.unsandboxed.is_empty() {
            return Ok(None);
        }
        let quote = |word: &OsString| word.to_str().map(|word| format!("'{}'", word.replace('\'', r"'\''")));
        let Some(words) = options.words.iter().map(quote).collect::<Option<Vec<_>>>() else { return Ok(None) };
        self.unsandboxed_line(&words.join(" "), options)
    }

    /// The same, for a command that a shell would run.
    pub(crate) fn unsandboxed_line(&self, command: &str, options: &RunOptions) -> Result<Option<OnHost>> {
        if self.policy()?.sandbox.unsandboxed.is_empty() {
            return Ok(None);
        }
        let action = Proposed::Shell { command: command.to_owned() };
        let proposal = Proposal { cwd: Some(options.folder.clone()), ..action.clone().into() };
        let mut ruling = Ruling::default();
        let words =
            self.hear(&proposal, |hearing| Ok(hearing.gate.unsandboxed(&hearing.gate.read(action, &[]), &mut ruling)))?;
        if words.is_none() && ruling.findings.is_empty() {
            return Ok(None);
        }
        let verdict = Verdict::new(new_id(), Action::new(UNSANDBOXED, options.command_line()), ruling.findings);
        self.record(&verdict, None, Some(&verdict.action.summary))?;
        Ok(Some(match words {
            Some(words) => OnHost::Runs(self.with_host_program(words)?),
            None => OnHost::Blocked(verdict.into()),
        }))
    }

    /// Looks the program up on `PATH`, passing over folders that an agent can write, such as `node_modules/.bin`.
    pub(super) fn with_host_program(&self, words: Vec<String>) -> Result<Vec<OsString>> {
        let mut words: Vec<OsString> = words.into_iter().map(Into::into).collect();
        if let Some(name) = words.first_mut().filter(|name| !name.as_encoded_bytes().contains(&b'/')) {
            let path = env::var_os("PATH").unwrap_or_default();
            let is_the_hosts = |program: &Path| {
                program.canonicalize().is_ok_and(|real| real.is_file() && !real.starts_with(self.root()))
            };
            let mut programs = env::split_paths(&path)
                .filter(|folder| folder.is_absolute() && !folder.starts_with(self.root()))
                .map(|folder| folder.join(&name));
            let found = programs.find(|program| is_the_hosts(program));
            *name = found
                .ok_or_else(|| {
                    EngineError::Refused(format!("{name:?} is not on the host's PATH, outside the workspace"))
                })?
                .into();
        }
        Ok(words)
    }
}
