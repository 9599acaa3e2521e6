//! Evidence: how a rule's command ended, recorded against the digest of the tree that it ran on.
//!
//! Nothing but a run that this program watched adds any, and no sandbox can reach the ledger.

mod fingerprint;
mod trials;
mod witness;

use cofferdam_core::{Digest, Trial};

use self::fingerprint::Fingerprint;
pub use self::trials::TRIAL_COMMAND;
pub(crate) use self::witness::Witness;
use crate::Result;
use crate::judge::Case;

fn key(command: &str, tree: &Digest) -> Digest {
    Digest(blake3::Hasher::new().update(&tree.0).update(command.as_bytes()).finalize().into())
}

impl Case<'_> {
    pub(crate) fn status_of(&self, trial: &Trial) -> Result<Option<i32>> {
        let mut tree = Fingerprint::of(&self.workspace.layout, self.tree)?;
        tree.replace(trial.files.iter().map(|(path, entry)| (path, entry.as_ref())));
        Ok(self.workspace.ledger()?.evidence_status(&key(&trial.command, &tree.digest()))?)
    }
}
