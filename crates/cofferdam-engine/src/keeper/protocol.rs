//! What clients and the keeper say to each other. The socket is in the state folder, out of any sandbox's reach.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use cofferdam_egress::Refusal;
use cofferdam_sandbox::{Mount, SandboxError};
use cofferdam_stage::Moment;
use serde::{Deserialize, Serialize};

use super::{Limits, Setup};
use crate::network::Access;

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// Stays first, so that any version can stop any other. The answer is the end of the connection.
    Stop,
    /// Carries the command's lifeline, then git's index if there is one.
    Enter(Box<Entry>),
    /// The command that entered on this connection has been dealt with. There is no answer.
    Part(Parting),
    /// Who uses the stage at this path?
    Tenure(PathBuf),
    /// End the processes that use the stage at this path. The answer comes once they are gone.
    Evict(PathBuf),
    SetPaused(bool),
    Presence,
    /// What did the network refuse while the command on this connection ran?
    Refusals,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Reply {
    /// Carries the keys to the view.
    Admitted(Admission),
    Failed(SandboxError),
    Refused(String),
    /// Carries git's index as it stood at that moment, if there was one.
    Tenure(Option<Occupancy>),
    Presence(Presence),
    Done,
    Traffic {
        refusals: Vec<Refusal>,
        contacts: Vec<String>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub setup: Setup,
    pub access: Access,
    /// Commands on one stage share one view. `None` if writes go straight to the workspace.
    pub stage: Option<PathBuf>,
    pub transaction: Option<String>,
    pub mounts: Vec<Mount>,
    pub moment: Moment,
    pub limits: Limits,
    pub idle: Duration,
    pub expires: Option<SystemTime>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Admission {
    /// Folders below which no host socket can be reached.
    pub sealed: Vec<PathBuf>,
    /// What became of background processes' changes since the last command.
    pub notices: Vec<String>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Parting {
    /// The stage is empty and done with. Leaving its removal to the keeper keeps that off the command's time.
    pub remove_stage: bool,
    pub has_landed: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Occupancy {
    pub moment: Moment,
    pub is_foreground: bool,
    pub is_live: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Presence {
    pub is_paused: bool,
    pub commands: usize,
    /// The transactions whose command is still waited for.
    pub in_foreground: Vec<String>,
}
