use std::collections::{BTreeMap, BTreeSet};

use cofferdam_core::{Entry, RepoPath};
use serde::{Deserialize, Serialize};

use crate::{Base, Identity, Moment};

/// What an upper folder can't tell by itself. It is kept beside it, where no sandbox can write.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    pub paths: BTreeMap<RepoPath, Known>,
    /// Git files that give a staged one its meaning, as they were when that was staged.
    pub companions: BTreeMap<RepoPath, Option<Entry>>,
    /// Artefacts of the lower tree that went with a folder above them.
    pub removed_artefacts: BTreeSet<RepoPath>,
    /// Artefacts unchanged since this moment have been copied to the host already.
    pub artefacts_landed: Option<Moment>,
    /// The inodes of the artefact folders that have replaced the host's already, and now only add to them.
    pub replaced_folders: BTreeSet<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Known {
    pub base: Base,
    /// The last sealed version, so that an unchanged file isn't read again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sealed: Option<(Identity, Entry)>,
    /// The host's version that was last written into the stage. As long as it stands, the path is no change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mirrored: Option<Base>,
    /// This path hides what the lower tree has below it, and all that was there at the time is on record.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cleared: bool,
}

impl Known {
    pub fn new(base: Base) -> Self {
        Self { base, sealed: None, mirrored: None, cleared: false }
    }

    /// Whether holding `entry` would be no work of the command's.
    pub fn is_unchanged_by(&self, entry: Option<&Entry>) -> bool {
        matches!(self.mirrored.as_ref().unwrap_or(&self.base), Base::Known(known) if known.as_ref() == entry)
    }
}

impl Record {
    pub fn is_below_cleared(&self, path: &RepoPath) -> bool {
        path.ancestors().any(|folder| self.paths.get(&folder).is_some_and(|known| known.cleared))
    }
}
