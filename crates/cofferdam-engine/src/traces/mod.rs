//! What the ledger can tell afterwards.

mod time;

pub use self::time::{ago, span};
