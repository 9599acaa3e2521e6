//! A sandbox's network, across three processes:
//!
//! ```text
//! run ── Access ──► keeper: Gateway ── Settings ──► proxy (cofferdam-egress) ──► porter, for sockets inside
//!     ◄─ refusals ─                 ◄── Events ────
//! ```
//!
//! `run` has the policy and the user's environment, so it works out what a command may reach. The keeper only passes
//! that on, and starts the proxy when a program first uses the network.

mod access;
mod choices;
mod gateway;
mod proxy;
mod registries;
mod relay;

pub(crate) use access::{Access, Plan, placeholder};
pub use choices::{Listing, Refused};
pub use cofferdam_policy::{HostPattern, Remote};
pub(crate) use gateway::Gateway;
pub use proxy::{PROXY_COMMAND, serve_proxy};
pub use registries::Registry;
pub use relay::{RELAY_COMMAND, remote_helper, signing_program};
