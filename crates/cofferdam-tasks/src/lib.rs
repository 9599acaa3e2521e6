//! A task turns a bug report into a branch or a pull request. Four parts stay apart:
//!
//! ```text
//! Request ─► Queue ─────► Worker ──────► steps ─────────► provider
//!            it exists    retries,       what is done,    isolates it
//!                         recovery       and what next
//! ```
//!
//! The steps know nothing of the queue. Each takes a [`Task`], which holds only references to what is large, and can
//! be run again after a crash at any point. The queue and its worker are the embedded driver.

mod embedded;
mod error;
mod failure;
mod forge;
mod git;
mod job;
mod prompt;
mod provider;
mod request;
mod steps;
mod task;

pub use embedded::{Queue, Signals, TaskEvent, Worker, check_driver};
pub use error::{Result, TaskError};
pub use failure::{Domain, Failure};
pub use forge::{IssueName, Repository};
pub use job::{JOB_COMMAND, serve_job};
pub use provider::Provider;
pub use request::Request;
pub use steps::{Driver, Next, perform};
pub use task::{Agent, Order, Report, State, Step, Target, Task};
