//! What a sandbox hides, keeps private and leaves out of the environment.

mod environment;
mod places;

pub(crate) use environment::{INSIDE_VARIABLE, environment};
pub(crate) use places::{caches, hidden_and_exposed};
