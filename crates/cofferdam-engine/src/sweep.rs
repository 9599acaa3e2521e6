//! Clears away what is old and holds no work. A change that is kept stays on the list until `[ledger] retain` ends.

use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use cofferdam_stage::remove_tree;

use crate::provider;
use crate::sandbox::TRANSACTIONS;
use crate::workspace::names_in;
use crate::{Result, Sandbox, SandboxState, Workspace};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const UNUSED_SANDBOX: Duration = DAY.saturating_mul(30);

impl Workspace {
    pub(crate) fn sweep(&self) -> Result<()> {
        self.try_sandboxes()?.iter().try_for_each(Sandbox::sweep)?;
        self.prune_if_due()
    }
}

impl Sandbox<'_> {
    fn sweep(&self) -> Result<()> {
        let is_unused = is_older(&self.folder, UNUSED_SANDBOX);
        for staging in self.transactions()?.iter().filter(|staging| is_older(staging.stage.path(), DAY)) {
            if staging.tenure()?.is_none() && staging.unlanded() == 0 {
                staging.stage.remove()?;
            }
        }
        let transactions = self.folder.join(TRANSACTIONS);
        for alias in names_in(&transactions)?.iter().map(|id| transactions.join(id)) {
            if alias.try_exists().is_ok_and(|leads_somewhere| !leads_somewhere) {
                remove_tree(&alias)?;
            }
        }

        if is_unused || self.settings()?.expires.is_some_and(|end| end + DAY < SystemTime::now()) {
            let status = self.status()?;
            let is_down = matches!(status.state, SandboxState::Stopped | SandboxState::Expired);
            // Ending a remote sandbox takes a key, which only its user's own command has.
            let is_down = is_down && provider::state_elsewhere(self)? == SandboxState::Stopped;
            if is_down && status.staged == 0 && status.kept.is_empty() {
                self.remove()?;
            }
        }
        Ok(())
    }
}

fn is_older(path: &Path, age: Duration) -> bool {
    fs::metadata(path)
        .and_then(|found| found.modified())
        .is_ok_and(|time| time.elapsed().is_ok_and(|passed| passed > age))
}
