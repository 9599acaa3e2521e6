//! `evidence`: a command passed on exactly this tree.

use cofferdam_core::{Change, Decision, Finding, Trial};
use cofferdam_policy::{At, Kind, PolicyError, Rule, Table};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Check, Compile, PolicyRule};
use crate::diff::Diff;
use crate::error::Result;
use crate::places::is_gits_own;

/// An agent's shell is served the first way. Inside `cofferdam run`, no command is watched on its own.
pub(super) const RUN_WHAT_IS_MISSING: &str = "`cofferdam check --base TARGET --run-evidence`, where TARGET is the branch \
    that this work is for. For a staged change, a person adds --run-evidence to `cofferdam check` or `apply`";

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Evidence {
    command: String,
}

impl Kind for Evidence {
    const NAME: &'static str = "evidence";
    const ABOUT: &'static str = "A command has passed on exactly this tree. Blocks at handover.";
    const AT: At = At::Handover;

    fn read(table: &mut Table<'_>) -> Result<Self, PolicyError> {
        Ok(Self { command: read_command(table)? })
    }

    fn in_words(&self, _: &Rule) -> String {
        format!("`{}` passes on the final tree", self.command)
    }

    fn command(&self) -> Option<&str> {
        Some(&self.command)
    }
}

impl Compile for Evidence {
    fn compile(&self) -> Result<impl Check> {
        Ok(self)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
struct Command(String);

impl TryFrom<String> for Command {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_valid = !text.trim().is_empty() && !text.contains('\0');
        is_valid.then(|| Self(text.trim().to_owned())).ok_or("expected a shell command, such as \"npm test\"")
    }
}

pub(super) fn read_command(table: &mut Table<'_>) -> Result<String, PolicyError> {
    Ok(table.needed::<Command>(("command", "The shell command that has to pass, run from the workspace root."))?.0)
}

impl Check for &Evidence {
    fn trials(&self, rule: &PolicyRule<'_>, diff: &Diff<'_>) -> Vec<Trial> {
        Vec::from_iter((!rule.changes(diff).is_empty()).then(|| trial(&self.command, diff, |_| false)))
    }

    fn whole<'d>(&self, rule: &PolicyRule<'_>, diff: &'d Diff<'d>) -> Result<Vec<Finding>> {
        let Some(trial) = self.trials(rule, diff).pop() else { return Ok(Vec::new()) };
        Ok(Vec::from_iter(must_pass(rule, &trial, diff)?))
    }
}

/// `command` on the tree after the change, but for the paths that are `undone`.
pub(super) fn trial(command: &str, diff: &Diff<'_>, undone: impl Fn(&Change) -> bool) -> Trial {
    let changes = diff.trackable().filter(|change| change.has_content() && !is_gits_own(&change.path));
    let file = |change: &Change| {
        let entry = if undone(change) { &change.before } else { &change.after };
        (change.path.clone(), entry.clone().filter(|entry| !entry.is_folder()))
    };
    Trial { command: command.to_owned(), should_fail: false, files: changes.map(file).collect() }
}

pub(super) fn must_pass(rule: &PolicyRule<'_>, trial: &Trial, diff: &Diff<'_>) -> Result<Option<Finding>> {
    let command = &trial.command;
    let (message, instead) = match diff.facts.trial_status(trial)? {
        Some(0) => return Ok(None),
        Some(status) => (
            format!("`{command}` failed on this tree, with status {status}"),
            format!("Fix what it reports, then run `{command}` again"),
        ),
        None => (
            format!("`{command}` has not run on exactly this tree"),
            format!(
                "Run `{command}` as a command of its own from the workspace's top, with nothing edited or left uncommitted afterwards; or run {RUN_WHAT_IS_MISSING}"
            ),
        ),
    };
    Ok(Some(Finding::new(rule.id(), Decision::Block, message, instead)))
}
