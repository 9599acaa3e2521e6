//! The append-only record of one workspace's verdicts and landings, in one SQLite file.
//!
//! Each record is a row of `events` with a kind and a JSON body, so a new kind needs no migration. Text is stored as
//! it is given: the caller redacts secrets first.

mod error;
mod landings;
mod ledger;
mod refusals;
mod schema;
#[cfg(test)]
mod tests;
mod verdicts;

pub use error::{LedgerError, Result};
pub use landings::Landing;
pub use ledger::Ledger;
pub use verdicts::Context;
