//! Judges a change set against the rules.
//!
//! Nothing here does I/O: whatever a rule needs to know, it asks of [`Facts`](cofferdam_core::Facts). Each rule is a
//! file under `rules` (built in) or `kinds` (added by a policy), and sees one changed path at a time as a `Subject`, which
//! also tells what is new from what was there before, was moved, or comes from history.

pub mod action;
mod catalogue;
mod codeowners;
mod commits;
mod credentials;
mod diff;
mod error;
mod gate;
mod globs;
mod imports;
mod kinds;
mod links;
mod places;
mod report;
mod rules;
mod snippet;
mod subject;
#[cfg(test)]
mod tests;
mod tree;
mod version;

pub use catalogue::catalogue;
pub use credentials::redact;
pub use error::GateError;
pub use gate::{Gate, Occasion};
pub use globs::Globs;
pub use kinds::ecosystem_of;
pub use places::is_foreign_source;
pub use report::Judgement;

pub const MERGE_CONFLICT: &str = rules::merge_conflict::ID;
