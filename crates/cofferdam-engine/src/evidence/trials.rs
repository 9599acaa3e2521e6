//! Runs the evidence that a change lacks, each trial in a transaction that is then thrown away.

use std::io;
use std::process::{Child, Stdio};
use std::time::Duration;

use cofferdam_core::{ChangeSet, Trial};
use cofferdam_gate::{Gate, Occasion};
use cofferdam_policy::Policy;
use cofferdam_stage::Tree;
use cofferdam_stage::git::Repository;

use crate::error::Doing;
use crate::judge::Case;
use crate::{EngineError, Result, Sandbox, Staging};

/// The hidden subcommand that runs one trial. A process that has judged may still have a parser's thread, and one with
/// threads cannot enter a sandbox.
pub const TRIAL_COMMAND: &str = "__trial";
const BETWEEN_LOOKS: Duration = Duration::from_millis(10);

/// Whether anyone still waits for the outcome.
pub(crate) type IsWanted<'a> = &'a dyn Fn() -> bool;

impl Staging<'_> {
    /// Runs the commands that have not passed on the tree that landing this would make.
    pub fn run_evidence(&self) -> Result<()> {
        self.run_evidence_while(&|| true)
    }

    pub(crate) fn run_evidence_while(&self, is_wanted: IsWanted<'_>) -> Result<()> {
        let set = self.preview(&self.snapshot(&self.lock()?)?.whole()?)?;
        self.sandbox.run_evidence(&set, self.sandbox.workspace.policy()?, Some(self), is_wanted)
    }

    /// The other side of [`TRIAL_COMMAND`].
    pub fn run_trial(&self, command: &str) -> Result<Vec<String>> {
        let witness = super::Witness::of_trial(self, command)?;
        let ending = self.run_aside(command)?;
        Ok(Vec::from_iter(witness.after(&ending)?))
    }
}

impl Sandbox<'_> {
    /// `staged` lends each trial its artefacts and ignored files.
    pub(crate) fn run_evidence(
        &self,
        set: &ChangeSet,
        policy: &Policy,
        staged: Option<&Staging<'_>>,
        is_wanted: IsWanted<'_>,
    ) -> Result<()> {
        let checkout = self.task_checkout()?;
        let workspace = checkout.as_ref().unwrap_or(self.workspace);
        let (tree, repository) = (Tree::open(&workspace.layout)?, Repository::new(&workspace.layout, &workspace.store));
        let case = Case::new(workspace, policy, &tree, &repository, Occasion::Handover);
        let mut done: Vec<Trial> = Vec::new();
        for trial in Gate::new(policy, &[])?.trials(set, &case).into_iter().filter(|_| set.conflicts.is_empty()) {
            // A failure is worth another try: its cause may lie outside the tree.
            if !done.contains(&trial) && case.status_of(&trial)? != Some(0) {
                let scratch = self.begin_transaction()?;
                let outcome = self.hold(&trial, &scratch, staged, is_wanted);
                scratch.discard()?;
                outcome?;
                done.push(trial);
            }
        }
        Ok(())
    }

    fn hold(
        &self,
        trial: &Trial,
        scratch: &Staging<'_>,
        staged: Option<&Staging<'_>>,
        is_wanted: IsWanted<'_>,
    ) -> Result<()> {
        if let Some(staged) = staged {
            staged.stage.copy_to(&staged.lock()?, &scratch.stage)?;
        }
        scratch.stage.impose(&scratch.lock()?, &self.bed()?.tree, &self.workspace.store, &trial.files)?;
        let child = crate::program::command()
            .arg(TRIAL_COMMAND)
            .args(trial.should_fail.then_some("--should-fail"))
            .args(["--", scratch.id.as_deref().unwrap_or_default(), &trial.command])
            .current_dir(self.workspace.root())
            .stdin(Stdio::null())
            .stdout(io::stderr())
            .spawn()
            .doing("start a trial")?;
        let command = cofferdam_gate::redact(&trial.command);
        let has_run = succeeds_while(child, is_wanted).doing("wait for a trial")?;
        has_run.then_some(()).ok_or_else(|| EngineError::Refused(format!("`{command}` could not be run")))
    }
}

fn succeeds_while(mut child: Child, is_wanted: IsWanted<'_>) -> io::Result<bool> {
    while child.try_wait()?.is_none() {
        if !is_wanted() {
            child.kill()?;
        }
        std::thread::sleep(BETWEEN_LOOKS);
    }
    Ok(child.wait()?.success())
}
