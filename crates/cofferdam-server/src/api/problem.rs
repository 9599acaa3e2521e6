//! Errors, as RFC 9457 has them.

use axum::Json;
use axum::body::to_bytes;
use axum::http::header::{ALLOW, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use cofferdam_engine::{EngineError, redact};
use serde::Serialize;
use utoipa::ToSchema;

use crate::ServerError;
use crate::limits::LARGEST_BODY;

pub(super) const MEDIA_TYPE: &str = "application/problem+json";
const LONGEST_DETAIL: usize = 2000;

/// Why a request failed. A refused action is no failure: it is answered with its verdict.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Problem {
    /// Always `about:blank`: the status says what kind it is.
    #[serde(rename = "type")]
    kind: String,
    title: String,
    status: u16,
    detail: String,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl AsRef<str>) -> Self {
        let (title, detail) = (status.canonical_reason().unwrap_or_default().to_owned(), redact(detail.as_ref()));
        let detail = detail[..detail.floor_char_boundary(LONGEST_DETAIL)].to_owned();
        Self { kind: "about:blank".to_owned(), title, status: status.as_u16(), detail }
    }

    pub fn unfit(detail: impl AsRef<str>) -> Self {
        Self::new(StatusCode::UNPROCESSABLE_ENTITY, detail)
    }
}

impl From<ServerError> for Problem {
    fn from(error: ServerError) -> Self {
        Self::new(error.status(), error.to_string())
    }
}

impl From<EngineError> for Problem {
    fn from(error: EngineError) -> Self {
        ServerError::from(error).into()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
        (status, challenge, [(CONTENT_TYPE, MEDIA_TYPE)], Json(self)).into_response()
    }
}

/// Axum words its own refusals as plain text.
pub(super) async fn from_plain_text(response: Response) -> Response {
    let status = response.status();
    if status.as_u16() < 400 || response.headers().get(CONTENT_TYPE) == Some(&HeaderValue::from_static(MEDIA_TYPE)) {
        return response;
    }
    let allowed = response.headers().get(ALLOW).cloned().map(|methods| [(ALLOW, methods)]);
    let detail = match status {
        StatusCode::PAYLOAD_TOO_LARGE => format!("a request's body can be at most {} MiB", LARGEST_BODY >> 20),
        StatusCode::METHOD_NOT_ALLOWED => "this route does not take that method".to_owned(),
        _ => String::from_utf8_lossy(&to_bytes(response.into_body(), LARGEST_BODY).await.unwrap_or_default())
            .into_owned(),
    };
    (allowed, Problem::new(status, detail)).into_response()
}
