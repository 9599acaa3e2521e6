//! A person's side of the network: allowing and denying hosts, and seeing what was refused.

use std::collections::BTreeSet;
use std::path::PathBuf;

use cofferdam_egress::Refusal;
use cofferdam_ledger::Context;
use cofferdam_policy::{GitPolicy, HostChoices, HostPattern, NetworkPolicy, Remote};
use serde::Serialize;

use super::Registry;
use crate::{EngineError, Result, Workspace};

const MOST_LISTED_REFUSALS: usize = 10;

/// All that is in force for this repository.
#[derive(Debug, Serialize)]
pub struct Listing {
    #[serde(flatten)]
    pub network: NetworkPolicy,
    /// The hosts that are sent a credential.
    pub credentials: Vec<HostPattern>,
    /// The git remotes that are relayed.
    pub remotes: BTreeSet<String>,
    /// Latest first.
    pub refused: Vec<Refused>,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Refused {
    pub refusal: Refusal,
    pub message: String,
}

impl Workspace {
    pub(crate) fn choices_file(&self) -> PathBuf {
        self.repository_folder.join("hosts.toml")
    }

    /// Takes effect at once, in every sandbox of every worktree. Nothing is recorded if a denial overrules an entry.
    pub fn allow_hosts(&self, entries: &[HostPattern]) -> Result<()> {
        self.allow(entries, false)
    }

    /// Also has the user's tokens for these registries added to downloads.
    pub fn allow_registries(&self, registries: &[Registry]) -> Result<()> {
        self.allow(&registries.iter().map(|registry| registry.host.clone()).collect::<Vec<_>>(), true)
    }

    pub fn deny_hosts(&self, entries: &[HostPattern]) -> Result<()> {
        let deny = |choices: &mut HostChoices| entries.iter().for_each(|entry| choices.deny(entry.clone()));
        Ok(HostChoices::update(&self.choices_file(), deny)?)
    }

    /// For this repository and its worktrees, from the next command on.
    pub fn allow_remote(&self, remote: Remote) -> Result<()> {
        Ok(HostChoices::update(&self.choices_file(), |choices| choices.remotes.extend([remote]))?)
    }

    pub fn deny_remote(&self, remote: &Remote) -> Result<()> {
        if self.policy()?.git.remotes.contains(remote.name()) {
            let reason = format!("{} stays open: a policy file lists it under [git]", remote.name());
            return Err(EngineError::Refused(reason));
        }
        Ok(HostChoices::update(&self.choices_file(), |choices| choices.remotes.retain(|known| known != remote))?)
    }

    pub(crate) fn git_in_force(&self) -> Result<GitPolicy> {
        Ok(HostChoices::load(&self.choices_file())?.added_to(&self.policy()?.git))
    }

    fn allow(&self, entries: &[HostPattern], are_registries: bool) -> Result<()> {
        let allow = |choices: &mut HostChoices| {
            entries.iter().for_each(|entry| choices.allow(entry.clone()));
            choices.registries.extend(entries.iter().filter(|_| are_registries).cloned());
        };
        let mut trial = HostChoices::load(&self.choices_file())?;
        allow(&mut trial);
        let by_policy = self.policy()?.network.deny.iter().map(|denial| (denial, "a policy file"));
        for (denial, origin) in by_policy.chain(trial.deny.iter().map(|denial| (denial, "`cofferdam network deny`"))) {
            if let Some(entry) = entries.iter().find(|entry| denial.overrules(entry)) {
                let reason = format!("{entry} stays closed: {origin} denies \"{denial}\", and a denial always wins");
                return Err(EngineError::Refused(reason));
            }
        }
        Ok(HostChoices::update(&self.choices_file(), allow)?)
    }

    pub fn network(&self) -> Result<Listing> {
        let (mut network, choices) = self.network_in_force()?;
        network.upstream_proxy = network.upstream_proxy.map(|url| url.rsplit('@').take(1).collect());
        let credentials = self.policy()?.credentials.iter().map(|credential| credential.host.clone());
        let mut refusals = Vec::new();
        for keeper in self.sandboxes().iter().filter_map(|sandbox| sandbox.keeper().transpose()) {
            refusals.extend(keeper?.refusals().into_iter().rev());
        }
        refusals.extend(self.ledger()?.latest_refusals::<Refusal>(10 * MOST_LISTED_REFUSALS)?);
        let mut refused = still_refused(refusals, &network);
        refused.truncate(MOST_LISTED_REFUSALS);
        let remotes = self.git_in_force()?.remotes;
        Ok(Listing { network, credentials: credentials.chain(choices.registries).collect(), remotes, refused })
    }

    /// Records what a command was refused, and returns it in words.
    pub(crate) fn account_for(&self, refusals: Vec<Refusal>, context: &Context) -> Result<Vec<String>> {
        let refusals: Vec<Refusal> = refusals.into_iter().map(without_secrets).collect();
        refusals
            .iter()
            .try_for_each(|refusal| self.ledger()?.record_refusal(refusal, context).map_err(EngineError::from))?;
        Ok(still_refused(refusals, &self.network_in_force()?.0).into_iter().map(|refused| refused.message).collect())
    }

    pub(crate) fn network_in_force(&self) -> Result<(NetworkPolicy, HostChoices)> {
        let (mut network, choices) = (self.policy()?.network.clone(), HostChoices::load(&self.choices_file())?);
        choices.apply(&mut network);
        Ok((network, choices))
    }
}

/// Each once, and without what a person has allowed since.
fn still_refused(refusals: Vec<Refusal>, network: &NetworkPolicy) -> Vec<Refused> {
    let mut found = Vec::new();
    for refusal in refusals.into_iter().filter(|refusal| !refusal.is_lifted_by(network)) {
        let refused = Refused { message: refusal.explain(network), refusal };
        if !found.contains(&refused) {
            found.push(refused);
        }
    }
    found
}

/// A client can write anything where a name belongs.
fn without_secrets(refusal: Refusal) -> Refusal {
    match refusal {
        Refusal::Misnamed { endpoint, claimed } => {
            Refusal::Misnamed { endpoint, claimed: cofferdam_gate::redact(&claimed).into_owned() }
        }
        other => other,
    }
}
