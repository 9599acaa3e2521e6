//! Workers on other machines, which share no disk with the API. Nothing here knows of Temporal.
//!
//! The API's ledger, store and repository are the record. A worker claims a task for one *shift*, makes its steps in a
//! replica of the workspace, and reports as it goes. A later claim ends the earlier shift, so a worker that was only
//! cut off can change nothing when it returns.

#[cfg(feature = "temporal")]
mod api;
mod desk;
#[cfg(feature = "temporal")]
mod seat;
#[cfg(feature = "temporal")]
mod shift;

use std::fs::File;
use std::path::PathBuf;

use cofferdam_engine::Workspace;
use cofferdam_engine::task::{Excerpt, Papers};
use serde::{Deserialize, Serialize};

#[cfg(feature = "temporal")]
pub(crate) use self::{
    api::Api,
    seat::clear_abandoned_seats,
    shift::{Assignment, Cut, Shift},
};
use crate::error::variable;
use crate::{Provider, Result, Task, TaskError, TaskEvent};

pub const WORKER_TOKEN: &str = "COFFERDAM_WORKER_TOKEN";
pub(crate) const ADDRESS: &str = "TEMPORAL_ADDRESS";

#[derive(Serialize, Deserialize)]
pub struct Claim {
    /// Chosen by the worker, so that it can ask again if the answer is lost.
    pub shift: String,
    /// For the record.
    pub worker: String,
    pub provider: Provider,
    pub cancels: bool,
}

/// What a worker needs for a step, as it stands now.
#[derive(Serialize, Deserialize)]
pub struct Brief {
    pub papers: Papers,
    /// Where the task's branch is pushed.
    pub remote_url: Option<String>,
    pub history: Excerpt,
    pub is_to_be_cancelled: bool,
}

/// The contents that it names have been sent before.
#[derive(Serialize, Deserialize)]
pub struct Update {
    pub task: Task,
    pub news: Excerpt,
}

/// How a worker speaks to whoever runs it.
#[derive(Clone, Copy)]
pub struct Voice {
    pub event: fn(&Task, &TaskEvent),
    pub notice: fn(&str),
}

/// Whoever sets `TEMPORAL_ADDRESS` expects a fleet to get the task, so it must not be queued here in silence.
pub fn is_wanted() -> Result<bool> {
    match variable(ADDRESS) {
        Some(_) if !cfg!(feature = "temporal") => Err(lack()),
        address => Ok(address.is_some()),
    }
}

fn lack() -> TaskError {
    let advice = "build cofferdam with `--features temporal`, or unset it to use the embedded queue";
    TaskError::Invalid(format!("{ADDRESS} is set, and this build has no Temporal driver; {advice}"))
}

#[cfg(feature = "temporal")]
pub use crate::temporal::{dispatch, work};

#[cfg(not(feature = "temporal"))]
pub fn dispatch(_: &Workspace, _: fn(&str)) -> Result<()> {
    Err(lack())
}

#[cfg(not(feature = "temporal"))]
pub fn work(_: Option<Provider>, _: &crate::Signals, _: Voice) -> Result<()> {
    Err(lack())
}

/// Each process that hands this workspace's tasks to Temporal holds a shared lock on it.
pub(crate) fn dispatchers_file(workspace: &Workspace) -> PathBuf {
    workspace.private_file("dispatchers.lock")
}

pub(crate) fn require_dispatcher(workspace: &Workspace) -> Result<()> {
    if File::open(dispatchers_file(workspace)).is_ok_and(|file| file.try_lock().is_err()) {
        return Ok(());
    }
    let advice = format!("start `cofferdam serve` in this workspace, with {ADDRESS} set");
    Err(TaskError::Invalid(format!("{ADDRESS} is set, and the fleet has no API to get the task from; {advice}")))
}
