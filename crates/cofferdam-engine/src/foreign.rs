//! Files of another owner or group.
//!
//! An ordinary user can map only one uid and one gid into a sandbox, and the overlay can't copy up a file or folder
//! that has any other: a write fails with "Value too large for defined data type". Root, without its capabilities, is
//! refused another owner's. A few such paths are copied up in advance. Too many to copy for each command get an
//! explanation when a command fails.

use std::collections::{BTreeSet, VecDeque};
use std::path::Path;
use std::time::{Duration, Instant};

use cofferdam_core::{RepoPath, count};
use cofferdam_stage::{Tree, document, is_artefact_name};
use rustix::fs::{FileType, Stat};
use rustix::process::{getegid, geteuid};
use serde::{Deserialize, Serialize};

const MOST_COPIED: usize = 500;
const MOST_COPIED_BYTES: u64 = 32 << 20;
/// How long a survey may take: in the background, and before a sandbox's first command.
const THOROUGH: Duration = Duration::from_secs(5);
const FIRST: Duration = Duration::from_millis(25);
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
    pub fn load(state: &Path, tree: &Tree) -> Self {
        match document::read::<Self>(&state.join(FILE)) {
            Ok(Some(saved)) if saved.gid == getegid().as_raw() => saved,
            _ => Self::take(tree, FIRST).saved(state),
        }
    }

    pub fn renew(state: &Path, tree: &Tree) {
        Self::take(tree, THOROUGH).saved(state);
    }

    fn saved(self, state: &Path) -> Self {
        // It can always be made again.
        let _ = document::write(&state.join(FILE), &self);
        self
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
        let mut fresh = Self::take(tree, QUICK);
        let news = fresh.paths.difference(&self.paths).next().cloned();
        if news.is_some() {
            fresh.paths.extend(self.paths.iter().cloned());
            fresh = fresh.saved(state);
        }
        let latest = if news.is_some() { &fresh } else { self };
        let example = news.as_ref().or(self.paths.first().filter(|_| !self.can_be_copied()))?;
        let stat = tree.stat(example).ok()??;
        let cause = format!("{example} has another owner or group (uid {}, gid {})", stat.st_uid, stat.st_gid);
        if latest.can_be_copied() {
            return Some(format!("{cause}. If the command failed to write it, try again: the next one can"));
        }
        let fix = if geteuid().is_root() {
            "run as their owner, or take them over with `chown -R`"
        } else {
            "make their group your own with `newgrp`, or change it with `chgrp -R`"
        };
        let others = count(latest.paths.len() as u64 - 1, "other path");
        Some(format!("{cause}, as do at least {others}. A sandbox cannot write those: {fix}"))
    }
}

fn is_foreign(stat: &Stat) -> bool {
    stat.st_uid != geteuid().as_raw() || (stat.st_gid != getegid().as_raw() && !geteuid().is_root())
}

/// A copy belongs to the user, so it must not be made of what the user could not write outside.
fn is_writable(stat: &Stat) -> bool {
    let is_member = || {
        stat.st_gid == getegid().as_raw()
            || rustix::process::getgroups().is_ok_and(|groups| groups.iter().any(|group| group.as_raw() == stat.st_gid))
    };
    geteuid().is_root()
        || stat.st_uid == geteuid().as_raw()
        || stat.st_mode & 0o002 != 0
        || (stat.st_mode & 0o020 != 0 && is_member())
}
