//! The append-only record of one workspace's verdicts, landings and escalations, in one SQLite file.
//!
//! Each record is a row of `events` with a kind and a JSON body, so a new kind needs no migration. Text is stored as
//! it is given: the caller redacts secrets first.

mod chain;
mod error;
mod escalations;
mod events;
mod evidence;
mod excerpt;
mod inbox;
mod landings;
mod ledger;
mod pruning;
mod refusals;
mod remarks;
mod rulings;
mod schema;
mod tasks;
#[cfg(test)]
mod tests;
mod verdicts;

pub use chain::Soundness;
pub use error::{LedgerError, Result};
pub use escalations::{Escalation, Place, State};
pub use events::{Event, Filter};
pub use evidence::Evidence;
pub use excerpt::Excerpt;
pub use landings::Landing;
pub use ledger::{Ledger, now};
pub use remarks::Comment;
pub use rulings::{Answer, Grant, Ruling};
pub use tasks::{TaskEntry, TaskNote, Tasks};
pub use verdicts::Context;
