//! What differs between agent harnesses: their payloads, replies, shells and settings.
//!
//! A [`Payload`] becomes an [`Event`] that means the same for all of them, and an [`Answer`] becomes the reply that
//! this one obeys. Files are read here, but nothing is written, run or judged.

mod dialog;
mod dry_start;
mod edits;
mod error;
mod event;
mod harness;
pub mod own_rules;
mod payload;
mod profile;
mod reply;
pub mod settings;
pub mod shell;
mod tools;

pub use dialog::Dialog;
pub use dry_start::DryStart;
pub use error::{HarnessError, Result};
pub use event::{Answer, Call, Event, FileChange, Moment};
pub use harness::{Harness, Shell};
pub use payload::Payload;
pub use profile::{ModelService, claude_state_accepting};
