//! The Temporal driver: a workflow for each task, which gives the task's steps to the workers of a [fleet](crate::fleet).
//!
//! ```text
//! dispatcher, in the API ── start, ruled, cancel ─► workflow ── attend ─► any worker, on a shared queue
//!                                                            └─ step ───► that worker, on its own queue
//! ```
//!
//! Payloads hold names and states. The report, the policy, patches, logs and a failure's words go over the API.

mod activities;
mod dispatcher;
mod settings;
mod worker;
mod workflow;

use tokio::runtime::{Builder, Runtime};

pub use self::dispatcher::dispatch;
pub use self::worker::work;
use crate::error::Doing;
use crate::{Result, TaskError};

/// The engine's limits on nesting are set for a main thread's stack.
const STACK: usize = 8 << 20;

fn runtime() -> Result<Runtime> {
    Builder::new_current_thread().enable_all().thread_stack_size(STACK).build().doing("start the Temporal client")
}

/// With its causes, since the SDK's outermost words are as few as "transport error".
fn trouble(error: impl std::error::Error) -> TaskError {
    let mut said = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
        if !said.contains(&cause) {
            said = format!("{said}: {cause}");
        }
    }
    TaskError::Temporal(format!("{:.600}", cofferdam_core::printable(&cofferdam_engine::redact(&said))))
}
