//! A stage, with the sandbox that it belongs to.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::SystemTime;

use cofferdam_core::ChangeSet;
use cofferdam_stage::git::Census;
use cofferdam_stage::{Sealed, Stage, StageLock, Start, document};
use serde::{Deserialize, Serialize};

use crate::bed::Bed;
use crate::keeper::Tenure;
use crate::sandbox::TRANSACTIONS;
use crate::{EngineError, Result, Sandbox};

const ABOUT: &str = "about.json";

/// A sandbox's own stage, or one transaction's.
pub struct Staging<'w> {
    pub(crate) sandbox: Sandbox<'w>,
    pub(crate) stage: Stage,
    /// Set for a transaction.
    pub(crate) id: Option<String>,
    /// From the last command that this process has run on it.
    pub(crate) census: RefCell<Option<Arc<Census>>>,
}

/// What was asked of a stage. It goes when the stage lands or is discarded.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct About {
    pub scope: Vec<String>,
    /// The command that last wrote to it, without secrets.
    pub command: Option<String>,
    /// How that command exited, if it did.
    pub status: Option<i32>,
    /// The machine went down while it was mounted, and what had not reached the disk may be damaged.
    pub is_suspect: bool,
}

/// A stage's content at one moment.
pub(crate) struct Snapshot {
    pub bed: Bed,
    pub sealed: Sealed,
    /// Processes still use the stage.
    pub is_live: bool,
    /// It is an earlier, approved state. The stage holds more, which must not land with it.
    pub is_partial: bool,
}

impl Staging<'_> {
    /// How a command line names this stage.
    pub fn flag(&self) -> String {
        match &self.id {
            Some(id) => format!(" --id {id}"),
            None if self.sandbox.name == Sandbox::DEFAULT => String::new(),
            None => format!(" --sandbox {}", self.sandbox.name),
        }
    }

    /// What landing would do now.
    pub fn changes(&self) -> Result<(ChangeSet, Vec<String>)> {
        let snapshot = self.snapshot(&self.lock()?)?.whole()?;
        Ok((self.preview(&snapshot)?, self.warnings()?))
    }

    /// Drops what is staged, and ends the processes that use it. Returns whether there was anything.
    pub fn discard(&self) -> Result<bool> {
        let _lock = self.lock()?;
        if let Some(keeper) = self.sandbox.keeper()? {
            let was_in_use = keeper.tenure(self.stage.path())?.is_some_and(|tenure| tenure.is_live);
            keeper.evict(self.stage.path())?;
            if was_in_use {
                crate::provider::settle(&self.sandbox)?;
            }
        }
        let had_content = !self.stage.is_untouched();
        if self.id.is_some() { self.stage.remove() } else { self.stage.clear() }?;
        crate::provider::backends().try_for_each(|backend| backend.end_leftovers(self))?;
        Ok(had_content)
    }

    /// For a caller that does not hold the workspace's lock.
    pub(crate) fn lock(&self) -> Result<StageLock> {
        loop {
            let lock = self.lock_as_it_is()?;
            if !self.sandbox.workspace.landing().is_unfinished() {
                return Ok(lock);
            }
            // If that landing has crashed, its recovery may be about to clear this very stage.
            drop(lock);
            self.sandbox.workspace.lock()?;
        }
    }

    pub(crate) fn lock_as_it_is(&self) -> Result<StageLock> {
        self.stage.lock()?.ok_or_else(|| match &self.id {
            Some(id) => EngineError::NoSuchChange(id.clone()),
            None => EngineError::NoSuchSandbox(self.sandbox.name.clone()),
        })
    }

    /// `None` unless a keeper has the stage mounted.
    pub(crate) fn tenure(&self) -> Result<Option<Tenure>> {
        self.sandbox.keeper()?.map_or(Ok(None), |keeper| keeper.tenure(self.stage.path()))
    }

    pub(crate) fn snapshot(&self, lock: &StageLock) -> Result<Snapshot> {
        let Tenure { start, is_live } =
            self.tenure()?.unwrap_or_else(|| Tenure { start: self.stage.fallback_start(), is_live: false });
        let start = Start { census: self.census.borrow().clone(), ..start };
        if let Some(limit) = self.sandbox.workspace.policy()?.sandbox.max_staged {
            let held = self.stage.activity(true).bytes;
            if held > limit {
                return Err(EngineError::StageTooLarge { held, limit });
            }
        }
        let bed = self.sandbox.bed()?;
        let sealed = self.sandbox.on_ground(&bed, |ground| Ok(self.stage.seal(lock, ground, &start)?))?;
        Ok(Snapshot { bed, sealed, is_live, is_partial: false })
    }

    pub(crate) fn about(&self) -> Result<About> {
        Ok(document::read(&self.stage.path().join(ABOUT))?.unwrap_or_default())
    }

    /// When a command last ended on it. Sealing touches the folder itself, so that is the second choice.
    pub(crate) fn last_written(&self) -> Option<SystemTime> {
        let folder = self.stage.path();
        folder.join(ABOUT).metadata().or_else(|_| folder.metadata()).ok()?.modified().ok()
    }

    pub(crate) fn amend_about(&self, _: &StageLock, change: impl FnOnce(&mut About)) -> Result<()> {
        let mut about = self.about()?;
        change(&mut about);
        self.save_about(&about)
    }

    /// Takes no lock, because the caller may hold it. Nothing else writes here before the first keeper of a boot.
    pub(crate) fn mark_suspect(&self) -> Result<()> {
        if self.stage.is_untouched() {
            return Ok(());
        }
        self.save_about(&About { is_suspect: true, ..self.about().unwrap_or_default() })
    }

    fn save_about(&self, about: &About) -> Result<()> {
        Ok(document::write(&self.stage.path().join(ABOUT), about)?)
    }

    /// Lets a later verdict's id name this transaction too.
    pub(crate) fn answer_to(&self, alias: &str) {
        if let Some(id) = self.id.as_ref().filter(|id| *id != alias) {
            // The first id still works, and is the one that messages give.
            let _ = std::os::unix::fs::symlink(id, self.sandbox.folder.join(TRANSACTIONS).join(alias));
        }
    }

    pub(crate) fn warnings(&self) -> Result<Vec<String>> {
        self.sandbox.note_crash_of_machine()?;
        let suspect = "the machine went down while this change was being staged, so files in it may be cut short";
        Ok(self.about()?.is_suspect.then(|| suspect.to_owned()).into_iter().collect())
    }
}

impl Snapshot {
    /// Fails if any part of the stage could not be sealed.
    pub fn whole(mut self) -> Result<Self> {
        if self.sealed.obstacles.is_empty() { Ok(self) } else { Err(self.sealed.obstacles.swap_remove(0).into()) }
    }
}
