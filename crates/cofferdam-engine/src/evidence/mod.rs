//! Evidence: how a rule's command ended, recorded against the digest of the tree that it ran on.
//!
//! Nothing but a run that this program watched adds any, and no sandbox can reach the ledger.

mod fingerprint;
mod trials;
mod witness;

use std::collections::BTreeSet;

use cofferdam_core::{Change, Digest, Trial};
use cofferdam_stage::{Classifier, Edited, Tree};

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
            let edited = changes.iter().map(|change| (&change.path, change.after.as_ref())).collect();
            let tree = self.digest_of(&Tree::open(&self.layout)?, &edited)?;
            for command in commands {
                let status = self.ledger()?.evidence_status(&key(command, &tree))?;
                passed.extend((status == Some(0)).then(|| cofferdam_gate::redact(command).into_owned()));
            }
        }
        Ok(passed)
    }

    /// A branch's changes include the files that it has since had git ignore. No run sees those as part of the tree.
    fn digest_of(&self, tree: &Tree, edited: &Edited<'_>) -> Result<Digest> {
        let mut classifier = Classifier::of_edited(&self.layout, tree, &self.store, edited);
        let mut fingerprint = Fingerprint::of(&self.layout, tree)?;
        for (&path, &entry) in edited {
            if !classifier.is_ignored(path, false)? {
                fingerprint.put(path, entry);
            }
        }
        Ok(fingerprint.digest())
    }
}

impl Case<'_> {
    pub(crate) fn status_of(&self, trial: &Trial) -> Result<Option<i32>> {
        let edited = trial.files.iter().map(|(path, entry)| (path, entry.as_ref())).collect();
        let tree = self.workspace.digest_of(self.tree, &edited)?;
        Ok(self.workspace.ledger()?.evidence_status(&key(&trial.command, &tree))?)
    }
}
