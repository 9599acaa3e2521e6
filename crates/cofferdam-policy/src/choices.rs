//! The hosts and git remotes that a person has allowed or denied by command, for one repository and all its worktrees.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::shown;
use crate::read::{Links, read};
use crate::write::{lock_folder, replace};
use crate::{GitPolicy, HostPattern, NetworkPolicy, PolicyError, Remote, Result};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HostChoices {
    /// An entry for the loopback opens that port of the host.
    pub allow: BTreeSet<HostPattern>,
    pub deny: BTreeSet<HostPattern>,
    /// The allowed hosts that are also sent the tokens in the user's package-manager settings.
    pub registries: BTreeSet<HostPattern>,
    /// Relayed like those in the policy's `[git]`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub remotes: BTreeSet<Remote>,
}

impl HostChoices {
    pub fn load(file: &Path) -> Result<Self> {
        let saved = read(file, Links::Follow)?.unwrap_or_default();
        toml::from_slice(&saved).map_err(|error| PolicyError::Unreadable {
            file: shown(file),
            cause: io::Error::other(cofferdam_core::printable(error.message()).into_owned()),
        })
    }

    /// Edits the file under a lock, so that no choice made at the same time is lost.
    pub fn update(file: &Path, edit: impl FnOnce(&mut Self)) -> Result<()> {
        let failed = |cause| PolicyError::Choices { file: shown(file), cause };
        let _lock = lock_folder(file).map_err(failed)?;
        let mut choices = Self::load(file)?;
        edit(&mut choices);
        let text = toml::to_string(&choices).map_err(|cause| failed(io::Error::other(cause)))?;
        replace(file, text.as_bytes()).map_err(failed)
    }

    pub fn allow(&mut self, entry: HostPattern) {
        self.deny.retain(|denied| !is_undone(denied, &entry));
        self.allow.insert(entry);
    }

    pub fn deny(&mut self, entry: HostPattern) {
        self.allow.retain(|allowed| !entry.overrules(allowed));
        self.registries.retain(|allowed| !entry.overrules(allowed));
        self.deny.insert(entry);
    }

    pub fn added_to(&self, policy: &GitPolicy) -> GitPolicy {
        let mut git = policy.clone();
        git.remotes.extend(self.remotes.iter().map(|remote| remote.name().to_owned()));
        git
    }

    pub fn apply(&self, policy: &mut NetworkPolicy) {
        policy.deny.extend(self.deny.iter().cloned());
        for entry in &self.allow {
            if entry.single().is_some_and(crate::Host::is_loopback) {
                policy.host_ports.extend(entry.ports());
            } else {
                policy.allow.insert(entry.clone());
            }
        }
    }
}

/// A later choice replaces an earlier one about the same names. A wider denial stands.
fn is_undone(denied: &HostPattern, allowed: &HostPattern) -> bool {
    let same_port = denied.port.is_none_or(|port| allowed.ports().contains(&port));
    denied == allowed || (same_port && denied.single().is_some() && denied.single() == allowed.single())
}
