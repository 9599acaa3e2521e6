//! Whose fault it is, and whether another try can help.

use std::fmt;

use cofferdam_engine::{EngineError, redact};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::TaskError;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = FailureDomain)]
pub enum Domain {
    /// The queue, the record, the API and Temporal.
    Scheduler,
    /// The worker's process, its settings, its git and its way to the forge.
    Worker,
    /// The sandbox.
    Provider,
    Agent,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error, ToSchema)]
#[error("{domain}: {message}")]
pub struct Failure {
    pub domain: Domain,
    /// Without secrets.
    pub message: String,
    pub is_transient: bool,
}

impl Failure {
    pub(crate) fn lasting(domain: Domain, message: impl fmt::Display) -> Self {
        Self { domain, message: redact(&message.to_string()).into_owned(), is_transient: false }
    }

    pub(crate) fn transient(domain: Domain, message: impl fmt::Display) -> Self {
        Self { is_transient: true, ..Self::lasting(domain, message) }
    }

    /// For an error in making, running or removing a sandbox.
    pub(crate) fn of_provider(error: EngineError) -> Self {
        Self::of(&error.into(), Domain::Provider)
    }

    /// `usual` is to blame unless the error says otherwise.
    fn of(error: &TaskError, usual: Domain) -> Self {
        match error {
            TaskError::Ledger(_)
            | TaskError::Engine(EngineError::Ledger(_))
            | TaskError::ApiUnreachable(_)
            | TaskError::Api { status: 408 | 429 | 500.., .. }
            | TaskError::Temporal(_) => Self::transient(Domain::Scheduler, error),
            TaskError::Api { .. } | TaskError::ShiftIsOver => Self::lasting(Domain::Scheduler, error),
            TaskError::Engine(EngineError::Sandbox(_) | EngineError::KeeperSilent(_)) => {
                Self::transient(Domain::Provider, error)
            }
            TaskError::Forge { status: 408 | 429 | 500.., .. } => Self::transient(Domain::Worker, error),
            TaskError::Engine(EngineError::Policy(_) | EngineError::Harness(_))
            | TaskError::Invalid(_)
            | TaskError::Forge { .. } => Self::lasting(Domain::Worker, error),
            _ => Self::transient(usual, error),
        }
    }
}

impl From<TaskError> for Failure {
    fn from(error: TaskError) -> Self {
        Self::of(&error, Domain::Worker)
    }
}

impl From<EngineError> for Failure {
    fn from(error: EngineError) -> Self {
        TaskError::from(error).into()
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}
