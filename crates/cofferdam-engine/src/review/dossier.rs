//! All that a person needs for a ruling, with no secret in it.

use std::borrow::Cow;
use std::collections::HashSet;

use bytesize::ByteSize;
use cofferdam_core::{Change, ChangeSet, Entry};
use cofferdam_gate::redact;
use cofferdam_ledger::Escalation;
use cofferdam_stage::patch;
use serde::Serialize;

use super::exhibit::Exhibit;
use crate::{Result, Workspace};

const LARGEST_FILE_SHOWN: u64 = 2 << 20;

#[derive(Debug, Serialize)]
pub struct Dossier {
    #[serde(flatten)]
    pub escalation: Escalation,
    /// Set if approving commits to this branch, and leaves the checkout alone.
    pub branch: Option<String>,
    /// The change as it was judged, followed by what only its commits hold.
    pub patch: String,
    /// What the patch can't show.
    pub effects: Vec<String>,
}

impl Workspace {
    pub fn dossier(&self, escalation: Escalation) -> Result<Dossier> {
        let Exhibit { set, branch, in_full, .. } = Exhibit::load(&escalation.exhibit, &self.store)?;
        let mut effects = set.beyond_the_patch();
        effects.extend(in_full);
        let patch = self.patch_to_show(&set, &mut effects)?;
        let effects = effects.iter().map(|line| redact(line).into_owned()).collect();
        Ok(Dossier { escalation, branch, patch, effects })
    }

    /// Without secrets. What it leaves out is added to `effects`.
    pub fn patch_to_show(&self, set: &ChangeSet, effects: &mut Vec<String>) -> Result<String> {
        let mut text = Vec::new();
        for changes in parts(set) {
            let mut shown = Vec::new();
            for change in changes {
                shown.extend(self.fit_to_show(change, effects)?);
            }
            patch::write(&shown, &self.store, &mut text)?;
        }
        Ok(redact(&String::from_utf8_lossy(&text)).into_owned())
    }

    pub(crate) fn judged_change(&self, escalation: &Escalation) -> Result<ChangeSet> {
        Ok(Exhibit::load(&escalation.exhibit, &self.store)?.set)
    }

    fn fit_to_show(&self, change: &Change, effects: &mut Vec<String>) -> Result<Option<Change>> {
        for entry in [&change.after, &change.before] {
            if let Some(Entry::File { size, .. }) = entry
                && *size > LARGEST_FILE_SHOWN
            {
                effects.push(format!("too large to show: {} ({})", change.path, ByteSize(*size)));
                return Ok(None);
            }
        }
        let (before, after) = (self.without_secrets(&change.before)?, self.without_secrets(&change.after)?);
        if before == after {
            effects.push(format!("only a secret changes in {}", change.path));
            return Ok(None);
        }
        Ok(Some(Change { before, after, ..change.clone() }))
    }

    /// A key that spans lines is not recognised once a diff has cut it up, so each side is redacted first.
    fn without_secrets(&self, entry: &Option<Entry>) -> Result<Option<Entry>> {
        let Some(Entry::File { digest, mode, .. }) = entry else { return Ok(entry.clone()) };
        match redact(&String::from_utf8_lossy(&self.store.read(digest)?)) {
            Cow::Owned(redacted) => Ok(Some(self.store.put_file(redacted.as_bytes(), *mode)?)),
            Cow::Borrowed(_) => Ok(entry.clone()),
        }
    }
}

/// The working tree's changes, then each commit's, without what is shown already.
fn parts(set: &ChangeSet) -> Vec<Vec<&Change>> {
    let mut shown = HashSet::new();
    let lists = [&set.changes].into_iter().chain(set.git.commits.iter().map(|commit| &commit.changes));
    lists
        .map(|changes| {
            let is_new =
                changes.iter().filter(|it| shown.insert((&it.path, it.after.as_ref().and_then(Entry::digest))));
            is_new.filter(|change| change.has_content()).collect()
        })
        .collect()
}
