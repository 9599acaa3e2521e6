//! Where a command runs. Judging and landing are the same for every provider.
//!
//! A provider is given a view with the workspace in place, and must leave the command's changes in that view, where the
//! stage records them. One that runs commands elsewhere launches a stand-in there, which shares or uploads what it sees
//! and writes back what changed. So whatever comes back is confined, sealed and judged like any command's writes.

mod backend;
pub mod e2b;
mod local;
mod microvm;
mod queries;

pub use microvm::{BuiltGuest, build_guest};

use self::backend::Backend;
pub(crate) use self::backend::Venue;
pub use self::queries::role;
pub(crate) use self::queries::{backends, examine, inherit, settle, state_elsewhere};

cofferdam_core::registry! {
    /// Of two that a sandbox has used, the one that is listed first runs its evidence and amendments.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub enum Provider: fn backend() -> dyn Backend {
        #[default]
        Local => local::Local,
        MicroVm => microvm::MicroVm,
        E2b => e2b::E2b,
    }
}
