//! The keeper: one process for each sandbox, started on first use and gone when idle.
//!
//! It holds the namespaces and mounts, so that a command only has to join them. It also looks after what outlives a
//! command: it shows those processes the host's edits, and has what they write judged once they have gone quiet. It
//! judges nothing itself. That is left to a short-lived child, so that the keeper stays small and no parser can end it.

mod chores;
mod client;
mod janitor;
mod limits;
mod protocol;
mod server;
mod setup;
mod tenancy;
mod watch;
mod watcher;

pub use chores::{CHORE_COMMAND, run_chore};
pub(crate) use client::{Connection, Tenure};
pub(crate) use limits::Limits;
pub(crate) use protocol::{Entry, Parting, Presence};
pub use server::{KEEPER_COMMAND, serve};
pub(crate) use setup::Setup;

const SOCKET: &str = "keeper.sock";
/// Locked by the keeper while it lives. It holds the machine's boot id until the keeper ends in good order.
const LOCK: &str = "keeper.lock";
const LOG: &str = "keeper.log";
pub(crate) const LOCATING_VARIABLES: [&str; 5] =
    ["HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "GIT_CONFIG_GLOBAL", "RUST_BACKTRACE"];

/// This program again, with nothing of the caller's environment but what locates policy, state and git's settings.
pub(crate) fn own_program() -> std::process::Command {
    use std::os::unix::process::CommandExt;
    let kept = LOCATING_VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
    let mut command = std::process::Command::new("/proc/self/exe");
    command.arg0("cofferdam").env_clear().envs(kept);
    command
}

pub(crate) fn boot_id() -> Vec<u8> {
    std::fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}
