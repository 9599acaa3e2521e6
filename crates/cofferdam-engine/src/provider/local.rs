//! The command runs in the view itself, on the host's kernel.

use std::path::PathBuf;

use cofferdam_sandbox::{Channel, Command, Door, Running, launch};

use super::backend::{Backend, Profile, Venue};
use crate::{Result, RunOptions, Sandbox, Staging};

pub(super) struct Local;

impl Backend for Local {
    fn profile(&self) -> &'static Profile {
        &Profile { name: "local", purpose: "this machine's kernel", settings: &[], folder: None, role: None }
    }

    fn prepare(
        &self,
        _: &Sandbox<'_>,
        _: Option<&Staging<'_>>,
        _: &RunOptions,
        _: &mut Vec<String>,
    ) -> Result<Box<dyn Venue>> {
        Ok(Box::new(Self))
    }
}

impl Venue for Local {
    fn launch(&mut self, door: &Door, keeper: Channel, command: Command, _: &[PathBuf]) -> Result<Running> {
        Ok(launch(door, keeper, &command)?)
    }
}
