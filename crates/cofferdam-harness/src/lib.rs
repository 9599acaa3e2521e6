//! What differs between agent harnesses: their payloads, replies, shells and settings.
//!
//! A [`Payload`] becomes an [`Event`] that means the same for all of them, and an [`Answer`] becomes the reply that
//! this one obeys. Files are read here, but nothing is written, run or judged.

mod adapter;
mod edits;
mod error;
mod event;
mod harness;
mod harnesses;
mod model;
pub mod own_rules;
mod payload;
mod reply;
pub mod settings;
pub mod shell;
mod tools;

pub use error::{HarnessError, Result};
pub use event::{Answer, Call, Event, FileChange, Moment};
pub use harness::{DryStart, Headless, MainFile, Shell};
pub use harnesses::Harness;
pub use harnesses::claude_code::dialog::Dialog;
pub use model::ModelService;
pub use payload::Payload;
