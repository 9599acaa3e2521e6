//! A *desk* is a copy of the workspace in the remote sandbox, which one command uses at a time.
//!
//! The next command takes the first desk that is free and sends only what differs, so packages and build output stay.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::path::PathBuf;

use cofferdam_stage::document;
use serde::{Deserialize, Serialize};

use super::envd::Envd;
use super::lease::Lease;
use crate::error::Doing;
use crate::sandbox::STAGE;
use crate::{Result, Staging};

/// Whose command is at a desk.
#[derive(Serialize, Deserialize)]
pub(super) struct Tenant {
    pub stage: String,
    pub lane: Lane,
}

/// What leftover processes write comes back with the desk's next command. It must not stray from one lane to another.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Lane {
    Staged,
    Transactions,
    ReadOnly,
}

pub(super) struct Desk {
    pub number: usize,
    /// `None` if what the remote copy holds is not known, so that it must be cleared.
    state: Option<State>,
    lease: Lease,
    _lock: File,
}

/// Stored only between commands that went well.
#[derive(Serialize, Deserialize)]
struct State {
    remote: String,
    lane: Lane,
    /// The stages whose commands may have left processes.
    lingering: BTreeSet<String>,
}

impl Tenant {
    pub fn new(staging: &Staging<'_>, is_read_only: bool) -> Self {
        let lane = match staging.id {
            _ if is_read_only => Lane::ReadOnly,
            Some(_) => Lane::Transactions,
            None => Lane::Staged,
        };
        Self { stage: staging.id.as_deref().unwrap_or(STAGE).to_owned(), lane }
    }
}

impl Desk {
    pub fn take(lease: &Lease, remote: &str, tenant: &Tenant) -> Result<Self> {
        let mut number = 0;
        loop {
            if let Some(lock) = try_lock(lease, number)? {
                let state = read_state(lease, number)?.filter(|state| state.remote == remote);
                if state.as_ref().is_none_or(|state| state.lingering.is_empty() || state.lane == tenant.lane) {
                    let desk = Self { number, state, lease: lease.clone(), _lock: lock };
                    return Ok(cofferdam_stage::remove_tree(&file(lease, number, "json")).map(|()| desk)?);
                }
            }
            number += 1;
        }
    }

    pub fn is_taken(lease: &Lease, number: usize) -> bool {
        matches!(try_lock(lease, number), Ok(None))
    }

    /// `None` if the desk must be cleared first.
    pub fn manifest(&self) -> Option<Vec<u8>> {
        self.state.as_ref().and_then(|_| fs::read(file(&self.lease, self.number, "manifest")).ok())
    }

    /// Without this, the next command finds the desk in doubt.
    pub fn leave(self, remote: &str, tenant: &Tenant, manifest: &[u8], has_leftovers: bool) -> Result<()> {
        let earlier = self.state.into_iter().flat_map(|state| state.lingering);
        let lingering = earlier.chain([tenant.stage.clone()]).filter(|_| has_leftovers).collect();
        fs::write(file(&self.lease, self.number, "manifest"), manifest).doing("note what E2B holds")?;
        let state = State { remote: remote.to_owned(), lane: tenant.lane, lingering };
        Ok(document::write(&file(&self.lease, self.number, "json"), &state)?)
    }
}

/// Ends the remote processes of a stage that has been discarded. What they wrote last never comes back.
pub(super) fn end_leftovers(staging: &Staging<'_>) -> Result<()> {
    let (lease, Tenant { stage, .. }) = (Lease::of(&staging.sandbox), Tenant::new(staging, false));
    for number in (0..).take_while(|&number| file(&lease, number, "lock").exists()) {
        if read_state(&lease, number)?.is_some_and(|state| state.lingering.contains(&stage)) {
            cofferdam_stage::remove_tree(&file(&lease, number, "json"))?;
            lease.visit(|service, session| {
                let ended =
                    Envd::new(service.clone(), session, number, format!("{stage}."), || false).order("end", &[]);
                ended.map_err(|fault| fault.during("end the discarded stage's processes at E2B"))
            })?;
        }
    }
    Ok(())
}

fn read_state(lease: &Lease, number: usize) -> Result<Option<State>> {
    Ok(document::read(&file(lease, number, "json"))?)
}

fn try_lock(lease: &Lease, number: usize) -> Result<Option<File>> {
    let lock = File::create(file(lease, number, "lock")).doing("open a lock")?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => Ok(None),
        locked => locked.map(|()| Some(lock)).doing("take a lock"),
    }
}

fn file(lease: &Lease, number: usize, ending: &str) -> PathBuf {
    lease.folder.join(format!("desk-{number}.{ending}"))
}
