//! Where a command runs. Judging and landing are the same for every provider.
//!
//! A provider is given a view with the workspace in place, and must leave the command's changes in that view, where the
//! stage records them. One that runs commands elsewhere launches a stand-in there, which shares or uploads what it sees
//! and writes back what changed. So whatever comes back is confined, sealed and judged like any command's writes.

pub mod e2b;
mod microvm;

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use cofferdam_core::printable;
use cofferdam_policy::Locations;
pub use cofferdam_sandbox::microvm::{VM_COMMAND, play_role};
use cofferdam_sandbox::{Channel, Command, Door, Outcome, Running, launch};
pub use microvm::{BuiltGuest, build_guest};

use crate::doctor::Check;
use crate::{EngineError, Result, RunOptions, Sandbox, Staging};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Provider {
    #[default]
    Local,
    MicroVm,
    E2b,
}

/// A provider that is ready for one command.
pub(crate) trait Venue {
    /// Starts the command, or its stand-in, in the view behind `door`. `workspace` is the folders that are staged there.
    fn launch(&mut self, door: &Door, keeper: Channel, command: Command, workspace: &[PathBuf]) -> Result<Running>;

    /// How long the process that was launched may run, for a command with this timeout.
    fn allowance(&self, timeout: Option<Duration>) -> Option<Duration> {
        timeout
    }

    /// Given what became of the process that was launched, says what became of the command. By the time this returns,
    /// the command's changes are in the view.
    fn conclude(&mut self, outcome: Outcome) -> Outcome {
        outcome
    }

    /// What it has learned while the command ran, for the user.
    fn take_notices(&mut self) -> Vec<String> {
        Vec::new()
    }
}

struct Local;

impl Venue for Local {
    fn launch(&mut self, door: &Door, keeper: Channel, command: Command, _: &[PathBuf]) -> Result<Running> {
        Ok(launch(door, keeper, &command)?)
    }
}

impl Provider {
    const NAMED: [(&str, Self); 3] = [("local", Self::Local), ("microvm", Self::MicroVm), ("e2b", Self::E2b)];

    /// Does what is slow, such as booting, before the stage is locked and the command's time starts.
    pub(crate) fn prepare(
        self,
        sandbox: &Sandbox<'_>,
        staging: Option<&Staging<'_>>,
        options: &RunOptions,
        notices: &mut Vec<String>,
    ) -> Result<Box<dyn Venue>> {
        Ok(match self {
            Self::Local => Box::new(Local),
            Self::MicroVm => Box::new(microvm::prepare(sandbox, options, notices)?),
            Self::E2b => Box::new(e2b::prepare(sandbox, staging, options, notices)?),
        })
    }

    /// For what a sandbox staged earlier: code that was kept off the host's kernel then must not run on it now.
    pub(crate) fn strongest_used(sandbox: &Sandbox<'_>) -> Self {
        let is_used = |(_, folder): &(Self, PathBuf)| folder.is_dir();
        traces(sandbox).into_iter().find(is_used).map_or(Self::Local, |(provider, _)| provider)
    }
}

/// The folder that each provider keeps in a sandbox that has used it, the strongest first.
fn traces(sandbox: &Sandbox<'_>) -> [(Provider, PathBuf); 2] {
    [(Provider::MicroVm, microvm::folder(sandbox)), (Provider::E2b, e2b::folder(sandbox))]
}

/// A copy of a stage is no more to be trusted than the stage.
pub(crate) fn inherit(source: &Sandbox<'_>, fork: &Sandbox<'_>) -> std::io::Result<()> {
    let mut used = traces(source).into_iter().zip(traces(fork)).filter(|((_, folder), _)| folder.is_dir());
    used.try_for_each(|(_, (_, folder))| std::fs::create_dir(folder))
}

/// Waits until the commands whose stand-ins the keeper has ended write no more.
pub(crate) fn settle(sandbox: &Sandbox<'_>) -> Result<()> {
    match Provider::strongest_used(sandbox) {
        Provider::Local | Provider::E2b => Ok(()),
        Provider::MicroVm => microvm::wake(sandbox).map(drop),
    }
}

pub(crate) fn examine(locations: &Locations) -> [Check; 2] {
    [microvm::examine(locations), e2b::examine()]
}

impl FromStr for Provider {
    type Err = EngineError;

    fn from_str(name: &str) -> Result<Self> {
        Self::NAMED.iter().find(|(known, _)| *known == name).map(|(_, provider)| *provider).ok_or_else(|| {
            let known = Self::NAMED.map(|(name, _)| name).join(", ");
            EngineError::Refused(format!("`{}` is no provider; the providers are {known}", printable(name)))
        })
    }
}
