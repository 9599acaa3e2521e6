//! Listing, stopping, pausing, forking and removing sandboxes.

use std::fs;
use std::time::SystemTime;

use cofferdam_stage::{copy_tree, remove_tree};

use crate::error::Doing;
use crate::keeper::Presence;
use crate::provider;
use crate::{EngineError, Result, Sandbox, Staging};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SandboxState {
    /// A command, or something that one left behind, is running.
    Running,
    /// The keeper is up, with nothing to do.
    Idle,
    Paused,
    Stopped,
    Expired,
}

#[derive(Debug)]
pub struct SandboxStatus {
    pub name: String,
    pub state: SandboxState,
    /// The commands that still have a process.
    pub commands: usize,
    pub is_clone: bool,
    pub expires: Option<SystemTime>,
    /// How many paths its own stage changes.
    pub staged: usize,
    pub kept: Vec<Kept>,
}

/// A transaction that has not landed.
#[derive(Debug)]
pub struct Kept {
    pub id: String,
    pub command: Option<String>,
    pub since: Option<SystemTime>,
}

impl Sandbox<'_> {
    /// Fails if it exists. No process is started yet.
    pub fn create(&self) -> Result<()> {
        fs::create_dir_all(self.folder.parent().unwrap_or(&self.folder)).doing("make the sandboxes' folder")?;
        match fs::create_dir(&self.folder) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
                Err(EngineError::SandboxExists(self.name.clone()))
            }
            made => made.doing("make the sandbox's folder"),
        }
    }

    pub fn status(&self) -> Result<SandboxStatus> {
        let presence = self.keeper()?.map(|keeper| keeper.presence()).transpose()?.flatten();
        let expires = self.settings()?.expires;
        let state = match &presence {
            Some(Presence { is_paused: true, .. }) => SandboxState::Paused,
            Some(Presence { commands: 0, .. }) => SandboxState::Idle,
            Some(_) => SandboxState::Running,
            None if expires.is_some_and(|end| end <= SystemTime::now()) => SandboxState::Expired,
            None => provider::state_elsewhere(self)?,
        };
        let Presence { commands, in_foreground, .. } = presence.unwrap_or_default();
        let mut kept = Vec::new();
        for staging in self.transactions()? {
            if let Some(id) = staging.id.clone().filter(|id| !in_foreground.contains(id) && staging.unlanded() > 0) {
                let since = staging.last_written();
                kept.push(Kept { id, command: staging.about().ok().and_then(|about| about.command), since });
            }
        }
        kept.sort_by_key(|kept| kept.since);
        let staged = self.staging_if_made()?.map_or(0, |staging| staging.unlanded());
        Ok(SandboxStatus { name: self.name.clone(), state, commands, is_clone: self.is_clone(), expires, staged, kept })
    }

    /// Whether any stage of it has been written to.
    pub(crate) fn holds_work(&self) -> Result<bool> {
        Ok(self.transactions()?.iter().chain(&self.staging_if_made()?).any(|staging| !staging.stage.is_untouched()))
    }

    /// Ends its processes. What is staged stays.
    pub fn stop(&self) -> Result<()> {
        self.keeper()?.map_or(Ok(()), |keeper| keeper.stop())?;
        provider::backends().try_for_each(|backend| backend.stop(self))
    }

    /// Freezes its processes until [`resume`](Self::resume) or the next command.
    pub fn pause(&self) -> Result<()> {
        self.keeper()?.map_or(Ok(()), |keeper| keeper.set_paused(true))?;
        provider::backends().try_for_each(|backend| backend.set_paused(self, true))
    }

    pub fn resume(&self) -> Result<()> {
        provider::backends().try_for_each(|backend| backend.set_paused(self, false))?;
        self.keeper()?.map_or(Ok(()), |keeper| keeper.set_paused(false))
    }

    /// Makes a new sandbox with a copy of this one's stage, and of its clone if it has one. No process is copied.
    pub fn fork(&self, name: &str) -> Result<()> {
        self.refuse_if_task()?;
        let fork = self.workspace.sandbox(name)?;
        let staging = self.staging()?;
        let lock = staging.lock()?;
        // Sealing records the bases, which the copy needs.
        staging.snapshot(&lock)?.whole()?;
        fork.create()?;
        let copy = || {
            provider::inherit(self, &fork).doing("make the fork's folder")?;
            copy_tree(&self.clone_folder(), &fork.folder)?;
            Ok(staging.stage.copy_to(&lock, &fork.staging()?.stage)?)
        };
        copy().inspect_err(|_| drop(remove_tree(&fork.folder)))
    }

    /// Ends its processes and deletes all that it holds, unlanded work included.
    pub fn remove(&self) -> Result<()> {
        self.stop()?;
        let _held = self.workspace.lock()?;
        // By one rename, so that a crash can't leave half a stage.
        let doomed = self.folder.with_file_name(format!(".{}", self.name));
        remove_tree(&doomed)?;
        match fs::rename(&self.folder, &doomed) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
            renamed => renamed.doing("remove the sandbox")?,
        }
        remove_tree(&doomed)?;
        if self.name == Self::AGENT {
            self.workspace.remove_shared_temp()?;
        }
        Ok(remove_tree(&self.caches())?)
    }
}

impl Staging<'_> {
    /// How many paths would be lost with this stage. One that can't be read counts as holding something.
    pub(crate) fn unlanded(&self) -> usize {
        if self.stage.is_untouched() {
            return 0;
        }
        let sealed = self.lock_as_it_is().and_then(|lock| self.snapshot(&lock)).map(|snapshot| snapshot.sealed);
        sealed.map_or(1, |sealed| sealed.outcome().len() + sealed.obstacles.len())
    }
}
