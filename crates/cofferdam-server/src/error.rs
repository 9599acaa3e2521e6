use std::io;
use std::net::SocketAddr;

use axum::http::StatusCode;
use cofferdam_engine::EngineError;
use cofferdam_tasks::TaskError;

pub type Result<T, E = ServerError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error(transparent)]
    Task(TaskError),
    #[error("cannot listen on {address}: {cause}; choose another address with --listen")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("cannot get a token from {origin}: {cause}")]
    Token { origin: String, cause: io::Error },
    #[error("cannot serve: {0}")]
    Serve(io::Error),
    #[error("the agent's token is the same as the reviewer's, so an agent could approve itself")]
    SameTokens,
    #[error("the worker's token is the same as the agent's or the reviewer's, and must be good for nothing else")]
    SharedWorkersToken,
    #[error("another `cofferdam mcp` is using the sandbox {0}; choose another with --sandbox")]
    SandboxTaken(String),
    #[error("{0} commands are running, which is the limit; wait for one, or kill one")]
    TooManyCommands(usize),
    #[error("there are {0} sandboxes, which is the limit; remove one")]
    TooManySandboxes(usize),
}

impl From<TaskError> for ServerError {
    fn from(error: TaskError) -> Self {
        if let TaskError::Engine(cause) = error { Self::Engine(cause) } else { Self::Task(error) }
    }
}

impl ServerError {
    pub(crate) fn status(&self) -> StatusCode {
        use EngineError::{
            Expired, NoSuchEscalation, NoSuchFile, NoSuchSandbox, Refused, SandboxExists, Settled, StageTooLarge,
        };
        match self {
            Self::Engine(NoSuchEscalation(_) | NoSuchSandbox(_) | NoSuchFile(_)) => StatusCode::NOT_FOUND,
            Self::Engine(Settled(_) | Refused(_) | SandboxExists(_) | StageTooLarge { .. }) => StatusCode::CONFLICT,
            Self::Engine(Expired(_)) | Self::Task(TaskError::ShiftIsOver) => StatusCode::GONE,
            Self::Engine(error) if error.is_bad_input() => StatusCode::UNPROCESSABLE_ENTITY,
            Self::Task(TaskError::NoSuchTask(_) | TaskError::NoSuchArtefact { .. }) => StatusCode::NOT_FOUND,
            Self::Task(TaskError::Invalid(_)) => StatusCode::UNPROCESSABLE_ENTITY,
            Self::TooManyCommands(_) | Self::TooManySandboxes(_) => StatusCode::TOO_MANY_REQUESTS,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}
