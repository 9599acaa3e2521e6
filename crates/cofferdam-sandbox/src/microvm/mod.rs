//! A microVM inside a local sandbox.
//!
//! ```text
//!  the sandbox's namespaces                           │ the guest
//!  warden ──► stand-in ──► switchboard ──► QEMU ──────┼─► agent ──► the command, and Docker
//!                              └─────────► virtiofsd ◄┼── the root and the workspace
//! ```
//!
//! QEMU and virtiofsd are ordinary processes of the sandbox. So the guest sees only the masked host, its one way out is
//! the sandbox's network, and it is paused and ended with the sandbox. Each command has a *stand-in* in its view, which
//! lends that view's workspace to the guest and relays streams, signals and the ending.

mod agent;
mod guest;
mod link;
mod loan;
mod machine;
mod programs;
mod stand_in;
mod switchboard;
mod wire;

use std::ffi::OsString;
use std::io;

pub use guest::{Accelerator, Guest, Progress};
pub use link::{Boot, Link};
pub use programs::{Lack, Programs};

use crate::Result;
use crate::error::Step;

/// The hidden subcommand that leads to [`play_role`].
pub const VM_COMMAND: &str = "__vm";

/// Where the machine's files appear in its view.
const QUARTERS: &str = "/run/cofferdam/vm";

/// Runs one of the processes above. `words` follow [`VM_COMMAND`].
pub fn play_role(words: &[OsString]) -> Result<()> {
    let (role, rest) = words.split_first().map_or((None, words), |(role, rest)| (role.to_str(), rest));
    match role {
        Some("boot") => switchboard::detach(rest).step("start its microVM"),
        Some("switchboard") => switchboard::serve(rest).step("run its microVM"),
        Some("stand-in") => stand_in::main(rest).step("reach its microVM"),
        Some("hold") => stand_in::hold(),
        Some("agent") => agent::main().step("serve in the guest"),
        _ => Err(bad_arguments()).step("start"),
    }
}

fn bad_arguments() -> io::Error {
    io::Error::other(format!("`{VM_COMMAND}` is for cofferdam's own use"))
}

fn number<T: std::str::FromStr>(word: &OsString) -> io::Result<T> {
    word.to_str().and_then(|word| word.parse().ok()).ok_or_else(bad_arguments)
}
