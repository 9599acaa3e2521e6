//! The embedded driver: a queue in the workspace's ledger, and workers on the same machine.

mod lease;
mod queue;
mod worker;

pub use self::queue::{Queue, TaskEvent};
pub use self::worker::{Signals, Worker};
use crate::error::variable;
use crate::{Result, TaskError};

/// Whoever sets `TEMPORAL_ADDRESS` expects a fleet to get the task, so it must not be queued here in silence.
pub fn check_driver() -> Result<()> {
    const REFUSAL: &str =
        "TEMPORAL_ADDRESS is set, and this build has no Temporal driver; unset it to use the embedded queue";
    variable("TEMPORAL_ADDRESS").map_or(Ok(()), |_| Err(TaskError::Invalid(REFUSAL.to_owned())))
}
