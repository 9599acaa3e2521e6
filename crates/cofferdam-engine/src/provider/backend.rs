//! What a provider's module has to offer.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use cofferdam_policy::Locations;
use cofferdam_sandbox::{Channel, Command, Door, Outcome, Running};

use crate::doctor::Check;
use crate::{Result, RunOptions, Sandbox, SandboxState, Staging};

/// A process of a provider's own, such as a stand-in. It is given the words after its hidden subcommand.
pub type Role = fn(&[OsString]) -> Result<()>;

/// What can be said of a provider in a table.
pub(crate) struct Profile {
    pub name: &'static str,
    /// Completes "NAME for".
    pub purpose: &'static str,
    /// The variables that it can't do without.
    pub settings: &'static [&'static str],
    /// The folder that it keeps in a sandbox that has used it. Only one that shares the host's kernel has none.
    pub folder: Option<&'static str>,
    /// The hidden subcommand that starts its own processes.
    pub role: Option<(&'static str, Role)>,
}

/// The methods with a body are called whichever provider a sandbox has used, but for `settle`.
pub(crate) trait Backend {
    fn profile(&self) -> &'static Profile;

    /// Does what is slow, such as booting, before the stage is locked and the command's time starts.
    fn prepare(
        &self,
        sandbox: &Sandbox<'_>,
        staging: Option<&Staging<'_>>,
        options: &RunOptions,
        notices: &mut Vec<String>,
    ) -> Result<Box<dyn Venue>>;

    /// Its line in `doctor`.
    fn examine(&self, _locations: &Locations) -> Option<Check> {
        None
    }

    /// Waits until the commands whose stand-ins the keeper has ended write no more.
    fn settle(&self, _sandbox: &Sandbox<'_>) -> Result<()> {
        Ok(())
    }

    /// Ends what a stage that has been discarded left running out of the keeper's reach.
    fn end_leftovers(&self, _staging: &Staging<'_>) -> Result<()> {
        Ok(())
    }

    /// Of what it runs for the sandbox out of the keeper's reach. The same goes for the methods below.
    fn state(&self, _sandbox: &Sandbox<'_>) -> Result<SandboxState> {
        Ok(SandboxState::Stopped)
    }

    fn stop(&self, _sandbox: &Sandbox<'_>) -> Result<()> {
        Ok(())
    }

    fn set_paused(&self, _sandbox: &Sandbox<'_>, _is_paused: bool) -> Result<()> {
        Ok(())
    }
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
