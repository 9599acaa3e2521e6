//! What the rest of the program asks of the providers, without naming any.

use std::ffi::OsStr;
use std::str::FromStr;
use std::{fs, io};

use cofferdam_core::{one_of, printable};
use cofferdam_policy::Locations;

use super::Provider;
use super::backend::{Backend, Role, Venue};
use crate::doctor::Check;
use crate::error::Doing;
use crate::{EngineError, Result, RunOptions, Sandbox, SandboxState, Staging};

impl Provider {
    pub fn name(self) -> &'static str {
        self.backend().profile().name
    }

    /// The variables that it can't do without.
    pub fn settings(self) -> &'static [&'static str] {
        self.backend().profile().settings
    }

    /// Every name, for a person to choose from.
    pub fn choices() -> String {
        one_of(&Self::ALL.map(Self::name))
    }

    /// Every name, with what it is for.
    pub fn uses() -> String {
        Self::ALL.map(|provider| format!("{} for {}", provider.name(), provider.backend().profile().purpose)).join(", ")
    }

    /// The sandbox has the provider's folder before any command runs there.
    pub(crate) fn prepare(
        self,
        sandbox: &Sandbox<'_>,
        staging: Option<&Staging<'_>>,
        options: &RunOptions,
        notices: &mut Vec<String>,
    ) -> Result<Box<dyn Venue>> {
        let venue = self.backend().prepare(sandbox, staging, options, notices)?;
        if let Some(name) = self.backend().profile().folder {
            fs::create_dir_all(sandbox.folder.join(name)).doing("make the provider's folder")?;
        }
        Ok(venue)
    }

    /// For what a sandbox staged earlier: code that was kept off the host's kernel then must not run on it now.
    pub(crate) fn strongest_used(sandbox: &Sandbox<'_>) -> Self {
        Self::ALL.into_iter().find(|provider| provider.folder_in(sandbox).is_some()).unwrap_or_default()
    }

    /// The name of its folder, if `sandbox` has one.
    fn folder_in(self, sandbox: &Sandbox<'_>) -> Option<&'static str> {
        self.backend().profile().folder.filter(|name| sandbox.folder.join(name).is_dir())
    }
}

impl FromStr for Provider {
    type Err = EngineError;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|provider| provider.name() == name).ok_or_else(|| {
            let known = Self::ALL.map(Self::name).join(", ");
            EngineError::Refused(format!("`{}` is no provider; the providers are {known}", printable(name)))
        })
    }
}

pub(crate) fn backends() -> impl Iterator<Item = &'static dyn Backend> {
    Provider::ALL.into_iter().map(Provider::backend)
}

/// The process that this hidden subcommand starts, if it is a provider's.
pub fn role(subcommand: &OsStr) -> Option<Role> {
    backends().filter_map(|backend| backend.profile().role).find(|(name, _)| subcommand == *name).map(|(_, role)| role)
}

/// A copy of a stage is no more to be trusted than the stage.
pub(crate) fn inherit(source: &Sandbox<'_>, fork: &Sandbox<'_>) -> io::Result<()> {
    let mut used = Provider::ALL.into_iter().filter_map(|provider| provider.folder_in(source));
    used.try_for_each(|name| fs::create_dir(fork.folder.join(name)))
}

pub(crate) fn settle(sandbox: &Sandbox<'_>) -> Result<()> {
    Provider::strongest_used(sandbox).backend().settle(sandbox)
}

/// Of what runs for `sandbox` out of its keeper's reach.
pub(crate) fn state_elsewhere(sandbox: &Sandbox<'_>) -> Result<SandboxState> {
    let mut states = backends().map(|backend| backend.state(sandbox));
    states.find(|state| !matches!(state, Ok(SandboxState::Stopped))).unwrap_or(Ok(SandboxState::Stopped))
}

pub(crate) fn examine(locations: &Locations) -> Vec<Check> {
    backends().filter_map(|backend| backend.examine(locations)).collect()
}
