//! A task turns a bug report into a branch or a pull request. Four parts stay apart:
//!
//! ```text
//! Request ─► Queue ─────► Worker ──────► steps ─────────► provider
//!            it exists    retries,       what is done,    isolates it
//!                         recovery       and what next
//! ```
//!
//! The steps know nothing of the queue. Each takes a [`Task`], which holds only references to what is large, and can
//! be run again after a crash at any point. The embedded driver calls them on this machine, and the Temporal driver on
//! the machines of a [`fleet`].

mod embedded;
mod error;
mod failure;
pub mod fleet;
mod forge;
mod git;
mod job;
mod lease;
mod prompt;
mod provider;
mod queue;
mod request;
mod signals;
mod steps;
mod task;
#[cfg(feature = "temporal")]
mod temporal;

pub use embedded::Worker;
pub use error::{Result, TaskError};
pub use failure::{Domain, Failure};
pub use forge::{IssueName, Repository};
pub use job::{JOB_COMMAND, serve_job};
pub use provider::Provider;
pub use queue::{Queue, TaskEvent};
pub use request::Request;
pub use signals::Signals;
pub use steps::{Driver, Next, perform};
pub use task::{Agent, Order, Report, State, Step, Target, Task};
