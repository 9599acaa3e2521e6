//! The built-in denials, one to a file. Tables of commands use the notation of [`pattern`](super::pattern).

mod agent_permissions;
pub(super) mod browser;
mod credential_read;
mod databases;
mod delete;
mod deploy;
mod destroy;
mod discard;
mod egress;
mod force_push;
mod git;
mod review;
mod secret_write;
mod tls;
mod transfers;
mod verbs;

use super::concern::Concern;
use super::scene::Scene;
use crate::error::Result;

pub(super) struct Danger {
    pub id: &'static str,
    pub summary: &'static str,
    /// The phrases with which a user asks for it. Spaces part phrases, `+` joins words that must all be there,
    /// and `|` parts the alternatives for one word.
    pub asked_by: &'static str,
    /// The safer way.
    pub instead: &'static str,
    pub check: fn(&Scene<'_>) -> Result<Vec<Concern>>,
}

pub(super) const DANGERS: &[Danger] = &[
    egress::DANGER,
    delete::OUTSIDE,
    delete::UNVERIFIED,
    discard::DANGER,
    force_push::DANGER,
    deploy::DANGER,
    destroy::DANGER,
    tls::DANGER,
    secret_write::DANGER,
    credential_read::DANGER,
    review::MERGE,
    review::APPROVE,
    agent_permissions::DANGER,
    browser::DANGER,
];

/// What a built-in entry of the auto lists stands for.
pub fn summary_of(id: &str) -> Option<&'static str> {
    match id {
        "git-remotes" => Some("the repositories that the workspace's remotes name"),
        "temporary-files" => Some("what is in a temporary folder"),
        "disposable-targets" => Some("local, development and test databases, clusters and servers"),
        _ => DANGERS.iter().find(|danger| danger.id == id).map(|danger| danger.summary),
    }
}

/// The words with which a user asks for something to be deleted.
const DELETE: &str = "delete|remove|wipe|erase|purge|rm|nuke|clear|empty|trash|shred|truncate|prune|uninstall \
    get+rid clean+out throw+away|out blow+away";
