//! The local sandbox, by direct system calls.
//!
//! ```text
//!  host                                  │ inside the namespaces
//!  keeper ── Enclosure ──────────────────┼─► init       builds the root, mounts views, reaps orphans
//!  cofferdam run ── Running ──► usher ───┼─► warden ──► the command, and all that it starts
//! ```
//!
//! An [`Enclosure`] is the long-lived set of namespaces. A [`View`] is a mount namespace of it with a workspace in
//! place. [`launch`] starts one command in a view; the command inherits the caller's streams and terminal.
#![allow(unsafe_code, reason = "the one crate that makes raw system calls")]

mod channel;
mod deadline;
mod enclosure;
mod error;
mod host_sockets;
mod inherited;
mod init;
mod launch;
pub mod microvm;
mod mounts;
mod network;
mod processes;
mod rename;
mod root;
mod seccomp;
mod spec;
pub mod standing_in;
mod supervisor;
mod sys;
mod terminal;
mod usher;
mod veil;
mod warden;

pub use channel::{Channel, Listener};
pub use deadline::exit_after;
pub use enclosure::{Enclosure, View};
pub use error::{Result, SandboxError};
pub use inherited::close_inherited;
pub use launch::{Command, Door, Ending, Lifeline, Notice, Outcome, Running, launch, launch_unconfined};
pub use network::{Porter, SHELF, SHELVED_PROGRAM, Tripwire, Wiring};
pub use processes::Usage;
pub use spec::{Bind, Cache, Layers, Mount, Spec};
pub use sys::is_open_for_writing;
pub use veil::spellings_of;
