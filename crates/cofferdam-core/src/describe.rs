//! The parts of a change set that only words can show.

use std::fmt;

use crate::{ChangeSet, Conflict, RefMove, count, printable};

const SHORT_ID: usize = 10;

impl ChangeSet {
    /// What a change does that no patch can say.
    pub fn beyond_the_patch(&self) -> Vec<String> {
        let git = &self.git;
        let mut lines: Vec<String> = git.refs.iter().map(RefMove::to_string).collect();
        lines.extend(git.commits.iter().map(|commit| format!("commit   {:.SHORT_ID$} {}", commit.id, commit.subject)));
        lines.extend(git.config.iter().map(|change| format!("config   {} = {}", change.key, change.after.join(", "))));
        lines.extend(git.rebase_commands.iter().map(|exec| format!("rebase   exec {}", exec.command)));
        lines.extend(git.unknown.iter().map(|path| format!("unknown  {path}")));
        lines.extend(self.conflicts.iter().map(|Conflict { path, reason }| format!("conflict {path} {reason}")));
        lines.extend((self.artefacts > 0).then(|| format!("also staged: {}", count(self.artefacts, "artefact"))));
        lines
    }
}

/// Safe to print on a terminal.
impl fmt::Display for RefMove {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let short = |value: &Option<String>| match value.as_deref() {
            Some(value) => value.strip_prefix("ref: ").map_or_else(|| format!("{value:.SHORT_ID$}"), str::to_owned),
            None => "none".to_owned(),
        };
        f.write_str(&printable(&format!("ref      {}: {} -> {}", self.name, short(&self.before), short(&self.after))))
    }
}
