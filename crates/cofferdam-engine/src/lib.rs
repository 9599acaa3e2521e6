//! The use cases: run, judge, land and undo. This is the only crate that joins the others.
//!
//! Start from a [`Workspace`]. It has named [`Sandbox`]es, and each of those has a [`Staging`] of its own and one for
//! each transaction that was kept.

mod bed;
mod clone;
mod confinement;
mod decide;
pub mod doctor;
mod error;
mod evidence;
pub mod exit_status;
mod foreign;
mod graph;
mod handover;
pub mod harness;
mod host_git;
mod http;
mod init;
mod judge;
pub mod keeper;
mod land;
mod licenses;
mod lifecycle;
pub mod network;
mod outside;
mod program;
pub mod provider;
pub mod review;
mod rules;
mod run;
mod sandbox;
mod staging;
mod sweep;
pub mod task;
pub mod traces;
mod undo;
pub mod workbench;
mod workspace;

pub use cofferdam_gate::redact;
pub use cofferdam_policy::Untrusted;
pub use cofferdam_sandbox::Ending;
pub use cofferdam_stage::document;
pub use decide::{Decided, Phase, PolicyEntry};
pub use error::{EngineError, Result};
pub use evidence::TRIAL_COMMAND;
pub use graph::ImportGraph;
pub use http::http_client;
pub use init::DraftPolicy;
pub use judge::Judged;
pub use lifecycle::{Kept, SandboxState, SandboxStatus};
pub use outside::CheckOptions;
pub use rules::{ExampleOutcome, Guidance, Replayed, policy_schema};
pub use run::{Furnishings, Mode, RunOptions, RunReport, Transaction};
pub use sandbox::Sandbox;
pub use staging::Staging;
pub use workspace::{Parked, Workspace};
