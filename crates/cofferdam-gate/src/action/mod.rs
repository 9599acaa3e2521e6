//! Judges an action by what it says, before it runs.
//!
//! An action is first read into calls, a file tool's as the call that would do the same. Permission rules and the
//! auto lists are matched against each call. Each built-in denial is a file under `dangers`, with its programs in a
//! table; it raises concerns, and says what the user would have to name in order to lift one.

mod auto;
mod boundary;
mod concern;
mod dangers;
mod files;
mod gate;
mod handover;
mod hosts;
mod intent;
mod matching;
mod pattern;
mod ruling;
mod scene;
mod site;
mod stakes;
#[cfg(test)]
mod tests;
mod unsandboxed;

pub use dangers::summary_of;
pub use gate::{ActionGate, Reading};
pub use handover::Handover;
pub use ruling::{Ruling, Step};
pub use site::Site;
