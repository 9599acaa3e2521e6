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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Provider {
    #[default]
    Local,
    MicroVm,
    E2b,
}

impl Provider {
    /// Of two that a sandbox has used, the earlier one runs its evidence and amendments.
    const ALL: [Self; 3] = [Self::Local, Self::MicroVm, Self::E2b];

    pub(crate) fn backend(self) -> &'static dyn Backend {
        match self {
            Self::Local => &local::Local,
            Self::MicroVm => &microvm::MicroVm,
            Self::E2b => &e2b::E2b,
        }
    }
}
