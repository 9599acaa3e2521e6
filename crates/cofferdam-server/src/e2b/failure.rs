//! Errors, as E2B's clients read them.

use std::fmt::Display;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use cofferdam_engine::harness::denial;
use cofferdam_engine::workbench::Outcome;
use cofferdam_engine::{EngineError, redact};
use serde_json::{Value, json};

use crate::ServerError;

const LONGEST_MESSAGE: usize = 4000;

#[derive(Debug)]
pub(super) struct Failure {
    pub status: StatusCode,
    message: String,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        let mut message = redact(&message.to_string()).into_owned();
        message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
        Self { status, message }
    }

    pub fn unfit(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn unsupported(what: &str) -> Self {
        Self::new(StatusCode::NOT_IMPLEMENTED, format!("cofferdam does not support {what}"))
    }

    pub fn no_sandbox() -> Self {
        Self::new(StatusCode::NOT_FOUND, "the sandbox was not found")
    }

    /// The SDKs go by this status and these words.
    pub fn not_running() -> Self {
        Self::new(StatusCode::BAD_GATEWAY, "the sandbox was not found, or is paused")
    }

    /// What came of an action, or the gate's reasons.
    pub fn unless_allowed<T>(outcome: Outcome<T>) -> Result<T, Self> {
        outcome.result.ok_or_else(|| Self::new(StatusCode::FORBIDDEN, denial(&outcome.verdict, "cofferdam").trim_end()))
    }

    /// In the Connect protocol's form.
    pub fn of_call(&self) -> Value {
        let code = match self.status.as_u16() {
            400 | 413 => "invalid_argument",
            401 => "unauthenticated",
            403 => "permission_denied",
            404 => "not_found",
            409 => "already_exists",
            429 => "resource_exhausted",
            501 => "unimplemented",
            502 => "unavailable",
            504 => "deadline_exceeded",
            _ => "internal",
        };
        json!({"code": code, "message": self.message})
    }
}

impl From<ServerError> for Failure {
    fn from(error: ServerError) -> Self {
        match error.status() {
            StatusCode::UNPROCESSABLE_ENTITY => Self::unfit(error),
            // A client would take it for something that exists or is paused already.
            StatusCode::CONFLICT | StatusCode::GONE => Self::new(StatusCode::INTERNAL_SERVER_ERROR, error),
            status => Self::new(status, error),
        }
    }
}

impl From<EngineError> for Failure {
    fn from(error: EngineError) -> Self {
        ServerError::from(error).into()
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, Json(json!({"code": self.status.as_u16(), "message": self.message}))).into_response()
    }
}
