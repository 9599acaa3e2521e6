//! Files of another owner or group.
//!
//! An ordinary user can map only one uid and one gid into a sandbox, and the overlay can't copy up a file or folder that
//! has any other: a write fails with "Value too large for defined data type". A few such paths are copied up in advance.
//! Too many to copy for each command get an explanation when a command fails.

use std::collections::{BTreeSet, VecDeque};
use std::path::Path;
use std::time::{Duration, Instant};

use cofferdam_core::{RepoPath, count};
use cofferdam_stage::{Tree, document, is_artefact_name};
use rustix::fs::{FileType, Stat};
use rustix::process::{getegid, geteuid};
use serde::{Deserialize, Serialize};

use crate::Result;

const MOST_COPIED: usize = 500;
const MOST_COPIED_BYTES: u64 = 32 << 20;
const THOROUGH: Duration = Duration::from_secs(2);
/// After a failed command, which may be just `grep` finding nothing.
const QUICK: Duration = Duration::from_millis(4);
const FILE: &str = "foreign.json";

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Survey {
    paths: BTreeSet<RepoPath>,
    bytes: u64,
    /// The user's group when this was made.
    gid: u32,
}

impl Survey {
    /// The saved survey, made now if there is none.
    pub fn load(state: &Path, tree: &Tree) -> Result<Self> {
        match document::read::<Self>(&state.join(FILE)) {
            _ if geteuid().is_root() => Ok(Self::default()),
            Ok(Some(saved)) if saved.gid == getegid().as_raw() => Ok(saved),
            _ => Ok(Self::renew(state, tree)),
        }
    }

    pub fn renew(state: &Path, tree: &Tree) -> Self {
        let survey = if geteuid().is_root() { Self::default() } else { Self::take(tree, THOROUGH) };
        survey.save(state);
        survey
    }

    /// It can always be made again.
    fn save(&self, state: &Path) {
        let _ = document::write(&state.join(FILE), self);
    }

    fn take(tree: &Tree, budget: Duration) -> Self {
        let deadline = Instant::now() + budget;
        let mut survey = Self { gid: getegid().as_raw(), ..Self::default() };
        let mut pending: VecDeque<RepoPath> = tree.roots().iter().map(|(root, _)| root.clone()).collect();
        while let Some(path) = pending.pop_front().filter(|_| Instant::now() < deadline && survey.can_be_copied()) {
            let Ok(Some(folder)) = tree.folder(&path) else { continue };
            for (name, file_type) in folder.list().unwrap_or_default() {
                if let Some(stat) =
                    folder.stat(&name).ok().flatten().filter(|stat| is_foreign(stat) && is_writable(stat))
                {
                    survey.paths.insert(path.join(&name));
                    survey.bytes += stat.st_size.unsigned_abs();
                }
                if file_type == FileType::Directory && !is_artefact_name(&name) && name != b"objects" {
                    pending.push_back(path.join(name));
                }
            }
        }
        survey
    }

    fn can_be_copied(&self) -> bool {
        self.paths.len() <= MOST_COPIED && self.bytes <= MOST_COPIED_BYTES
    }

    pub fn to_copy(&self) -> Vec<RepoPath> {
        self.paths.iter().filter(|_| self.can_be_copied()).cloned().collect()
    }

    /// What to say after a command has failed, if ownership may be why.
    pub fn explain_failure(&self, state: &Path, tree: &Tree) -> Option<String> {
        if geteuid().is_root() {
            let owner = rustix::fs::fstat(&tree.roots().first()?.1).ok()?.st_uid;
            return (owner != 0).then(|| {
                format!("this workspace belongs to uid {owner}, and in a sandbox root has no special rights: run as that user")
            });
        }
        let mut fresh = Self::take(tree, QUICK);
        let news = fresh.paths.difference(&self.paths).next().cloned();
        if news.is_some() {
            fresh.paths.extend(self.paths.iter().cloned());
            fresh.save(state);
        }
        let latest = if news.is_some() { &fresh } else { self };
        let example = news.as_ref().or(self.paths.first().filter(|_| !self.can_be_copied()))?;
        let stat = tree.stat(example).ok()??;
        let cause = format!("{example} has another owner or group (uid {}, gid {})", stat.st_uid, stat.st_gid);
        Some(if latest.can_be_copied() {
            format!("{cause}, so this command could not write it. The next one can: try again")
        } else {
            format!(
                "{cause}, as do at least {}. A sandbox cannot write those: make their group your own with `newgrp`, or \
                 change it with `chgrp -R`",
                count(latest.paths.len() as u64 - 1, "other path")
            )
        })
    }
}

fn is_foreign(stat: &Stat) -> bool {
    stat.st_uid != geteuid().as_raw() || stat.st_gid != getegid().as_raw()
}

/// A copy belongs to the user, so it must not be made of what the user could not write outside.
fn is_writable(stat: &Stat) -> bool {
    let is_member = || {
        stat.st_gid == getegid().as_raw()
            || rustix::process::getgroups().is_ok_and(|groups| groups.iter().any(|group| group.as_raw() == stat.st_gid))
    };
    stat.st_uid == geteuid().as_raw() || stat.st_mode & 0o002 != 0 || (stat.st_mode & 0o020 != 0 && is_member())
}
