//! Evidence: how a rule's command ended, recorded against the digest of the tree that it ran on.
//!
//! Nothing but a run that this program watched adds any, and no sandbox can reach the ledger.

mod fingerprint;
mod trials;
mod witness;

use std::collections::BTreeSet;

use cofferdam_core::{Change, Digest, Trial};
use cofferdam_stage::Tree;

use self::fingerprint::Fingerprint;
pub use self::trials::TRIAL_COMMAND;
pub(crate) use self::witness::Witness;
use crate::judge::Case;
use crate::{Result, Workspace};

fn key(command: &str, tree: &Digest) -> Digest {
    Digest(blake3::Hasher::new().update(&tree.0).update(command.as_bytes()).finalize().into())
}

impl Workspace {
    /// The rules' commands whose last run on exactly the working tree, with `changes` made, passed.
    pub(crate) fn commands_that_passed(&self, changes: &[Change]) -> Result<BTreeSet<String>> {
        let commands: Vec<&str> =
            self.policy()?.rules.iter().filter_map(|rule| rule.kind.as_ref()?.command()).collect();
        let mut passed = BTreeSet::new();
        if !commands.is_empty() {
            let mut tree = Fingerprint::of(&self.layout, &Tree::open(&self.layout)?)?;
            tree.replace(changes.iter().map(|change| (&change.path, change.after.as_ref())));
            let tree = tree.digest();
            for command in commands {
                let status = self.ledger()?.evidence_status(&key(command, &tree))?;
                passed.extend((status == Some(0)).then(|| cofferdam_gate::redact(command).into_owned()));
            }
        }
        Ok(passed)
    }
}

impl Case<'_> {
    pub(crate) fn status_of(&self, trial: &Trial) -> Result<Option<i32>> {
        let mut tree = Fingerprint::of(&self.workspace.layout, self.tree)?;
        tree.replace(trial.files.iter().map(|(path, entry)| (path, entry.as_ref())));
        Ok(self.workspace.ledger()?.evidence_status(&key(&trial.command, &tree.digest()))?)
    }
}
