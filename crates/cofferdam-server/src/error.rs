use std::io;
use std::net::SocketAddr;

use axum::http::StatusCode;
use cofferdam_engine::EngineError;

pub type Result<T, E = ServerError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error(transparent)]
    Engine(#[from] EngineError),
    #[error("cannot listen on {address}: {cause}; choose another address with --listen")]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("cannot get a token from {origin}: {cause}")]
    Token { origin: String, cause: io::Error },
    #[error("cannot serve: {0}")]
    Serve(io::Error),
}

impl ServerError {
    pub(crate) fn status(&self) -> StatusCode {
        match self {
            Self::Engine(EngineError::NoSuchEscalation(_)) => StatusCode::NOT_FOUND,
            Self::Engine(EngineError::Settled(_) | EngineError::Refused(_)) => StatusCode::CONFLICT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}
