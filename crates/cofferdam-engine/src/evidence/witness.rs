//! Watches a run that is a rule's command. Any other run costs one look at the policy.

use std::ffi::OsString;
use std::path::Path;

use cofferdam_ledger::Evidence;
use cofferdam_policy::RuleKind;
use cofferdam_sandbox::Ending;

use super::{Fingerprint, key};
use crate::{Result, RunOptions, Sandbox, Staging};

const SHELLS: [&str; 4] = ["sh", "bash", "dash", "zsh"];

pub(crate) struct Witness<'a> {
    sandbox: &'a Sandbox<'a>,
    staging: Option<&'a Staging<'a>>,
    command: &'a str,
    start: View,
    is_trial: bool,
}

struct View {
    host: Fingerprint,
    /// With what is staged.
    shown: Fingerprint,
}

impl<'a> Witness<'a> {
    pub fn before(
        sandbox: &'a Sandbox<'a>,
        staging: Option<&'a Staging<'a>>,
        options: &RunOptions,
    ) -> Result<Option<Self>> {
        let mut commands =
            sandbox.workspace.policy()?.rules.iter().filter_map(|rule| rule.kind.as_ref().and_then(RuleKind::command));
        let command =
            commands.find(|command| is_run_of(command, options) && options.folder == sandbox.workspace.root());
        command.map(|command| Self::of(sandbox, staging, command)).transpose()
    }

    /// What a trial writes is thrown away.
    pub(super) fn of_trial(staging: &'a Staging<'a>, command: &'a str) -> Result<Self> {
        Ok(Self { is_trial: true, ..Self::of(&staging.sandbox, Some(staging), command)? })
    }

    fn of(sandbox: &'a Sandbox<'a>, staging: Option<&'a Staging<'a>>, command: &'a str) -> Result<Self> {
        Ok(Self { sandbox, staging, command, start: View::now(sandbox, staging)?, is_trial: false })
    }

    /// Records how the command ended. Returns a notice if that proves nothing about the tree that it leaves.
    pub fn after(self, ending: &Ending) -> Result<Option<String>> {
        let Ending::Exited(status) = *ending else { return Ok(None) };
        let end = View::now(self.sandbox, self.staging)?;
        // Only the command itself can write to a transaction's stage; what changed anywhere else may be another's edit.
        let is_private = self.staging.is_some_and(|staging| staging.id.is_some());
        let is_host_steady =
            if self.staging.is_some() { end.host == self.start.host } else { end.host.extends(&self.start.host) };
        let command = cofferdam_gate::redact(self.command).into_owned();
        if !is_host_steady || !is_private && !end.shown.extends(&self.start.shown) {
            return Ok(Some(format!("files changed while `{command}` ran, so this run is no evidence")));
        }
        let tree = self.start.shown.digest();
        let written = end.shown.first_difference(&self.start.shown).filter(|_| status == 0 && !self.is_trial);
        let notice = written.map(|path| {
            format!("`{command}` wrote {path}, so it is evidence only for the tree before that. Have git ignore what it writes")
        });
        let evidence = Evidence { command, status, tree, sandbox: self.sandbox.name.clone() };
        self.sandbox.workspace.ledger()?.record_evidence(&key(self.command, &tree), &evidence)?;
        Ok(notice)
    }
}

impl View {
    fn now(sandbox: &Sandbox<'_>, staging: Option<&Staging<'_>>) -> Result<Self> {
        let bed = sandbox.bed()?;
        let host = Fingerprint::of(&bed.layout, &bed.tree)?;
        let mut shown = host.clone();
        if let Some(staging) = staging.filter(|staging| !staging.stage.is_untouched()) {
            let staged = staging.snapshot(&staging.lock()?)?.sealed.staged;
            staged.iter().filter(|it| !it.ignored).for_each(|it| shown.put(&it.path, it.after.as_ref()));
        }
        Ok(Self { host, shown })
    }
}

/// Whether a run is just `command`: as it is, through a shell of the system's, or in a harness's wrapping.
fn is_run_of(command: &str, options: &RunOptions) -> bool {
    let is_it = |script: &str| script.trim().trim_end_matches(" 2>&1") == command;
    if let Some(script) = &options.shown_as {
        return is_it(script);
    }
    let words = options.words.as_slice();
    let is_shell = |program: &OsString| {
        let folder = Path::new(program).parent().and_then(Path::to_str);
        matches!(folder, Some("" | "/bin" | "/usr/bin"))
            && Path::new(program).file_name().is_some_and(|name| SHELLS.iter().any(|shell| name == *shell))
    };
    match words {
        [shell, flag, script]
            if is_shell(shell)
                && ["-c", "-ec", "-lc"].iter().any(|known| flag == known)
                && script.to_str().is_some_and(is_it) =>
        {
            true
        }
        _ => !command.contains(|c| "|&;<>()$`\\\"'*?[#~\n".contains(c)) && words.iter().eq(command.split_whitespace()),
    }
}
