//! Starts a process that serves the whole sandbox, and belongs to no stage.

use std::fs;
use std::path::PathBuf;

use cofferdam_sandbox::{Channel, Door, Ending, Running};
use cofferdam_stage::{Folder, Start};

use super::RunOptions;
use crate::error::Doing;
use crate::keeper::{Entry, Limits, Parting};
use crate::{EngineError, Result, Sandbox};

impl Sandbox<'_> {
    /// Sets the sandbox up as the command in `options` needs it. `launch` gets a view with no workspace, and is told
    /// where that would be. What it starts must end well, and leave the service running. Returns the keeper's notices.
    pub(crate) fn start_service(
        &self,
        options: &RunOptions,
        launch: impl FnOnce(&Door, Channel, &[PathBuf]) -> Result<Running>,
    ) -> Result<Vec<String>> {
        let policy = &self.workspace.policy()?.sandbox;
        let dial = fs::create_dir_all(&self.folder).and_then(|()| Folder::open(&self.folder));
        let (dial, bed) = (dial.doing("open the sandbox's folder")?, self.bed()?);
        let targets = self.targets(&bed);
        let network = self.workspace.plan_network(options, self.task_terms()?.as_ref())?;
        let setup = self.setup(&targets, &network, options)?;
        let entry = Entry {
            setup,
            access: network.access,
            stage: None,
            transaction: None,
            mounts: Vec::new(),
            moment: Start::now(&bed.layout, &dial).doing("read the clock")?.moment,
            limits: Limits::of(policy),
            idle: policy.idle,
            expires: None,
        };
        let (lifeline, wardens_end) = Channel::pair().doing("make a socket")?;
        let (keeper, admission, keys) = self.admit(&entry, &lifeline, None)?;
        drop(lifeline);
        let mut sealed = admission.sealed;
        sealed.extend(targets.iter().cloned());
        let ending = launch(&Door::new(keys, sealed)?, wardens_end, &targets)?.wait(None)?.ending;
        keeper.part(Parting::default());
        match ending {
            Ending::Exited(0) => Ok(admission.notices),
            _ => Err(EngineError::Refused(format!("the provider did not start: {ending:?}"))),
        }
    }
}
