//! envd's answers in the Connect protocol, with the JSON codec.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use cofferdam_engine::provider::e2b::connect::{END, MEDIA_TYPE, MESSAGE, frame, read_frame};
use cofferdam_engine::workbench::Exit;
use futures_util::{StreamExt, stream};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Failure, Reply, parse};
use crate::limits::LARGEST_BODY;
use crate::processes::{Format, Printed, Process};

pub(super) const EVENTS: Format = Format { output, exit, is_lines: false };
const KEEPALIVE: Duration = Duration::from_secs(15);
const TIMED_OUT: i32 = 124;

/// The one message of a request for a stream.
pub(super) fn message<T: DeserializeOwned>(body: &[u8]) -> Reply<T> {
    match read_frame(body, LARGEST_BODY) {
        Ok(Some((MESSAGE, content))) => parse(&content),
        _ => Err(Failure::unfit("the body must be one uncompressed frame of JSON")),
    }
}

pub(super) fn answer(reply: Reply<Value>) -> Response {
    match reply {
        Ok(value) => Json(value).into_response(),
        Err(failure) => (failure.status, Json(failure.of_call())).into_response(),
    }
}

/// A stream of one message, or of the failure alone.
pub(super) fn short_stream(reply: Reply<Value>) -> Response {
    let frames = match reply {
        Ok(value) => [frame(MESSAGE, value.to_string().as_bytes()), end(None)].concat(),
        Err(failure) => end(Some(failure)),
    };
    ([(CONTENT_TYPE, MEDIA_TYPE)], frames).into_response()
}

/// A process's events from `offset` on. Hanging up leaves it running.
pub(super) fn follow(pid: u32, process: Arc<Process>, offset: u64) -> Response {
    let rest = stream::unfold((process, Some(offset)), |(process, offset)| async move {
        // Output is kept a whole frame at a time, so a wait is always between two.
        let Ok(bytes) = tokio::time::timeout(KEEPALIVE, process.output.read(offset?)).await else {
            return Some((Ok(event(json!({"keepalive": {}}))), (process, offset)));
        };
        let bytes = bytes?;
        let next = offset.zip(bytes.as_ref().ok()).map(|(offset, bytes)| offset + bytes.len() as u64);
        Some((bytes, (process, next)))
    });
    let events = stream::iter([Ok(event(json!({"start": {"pid": pid}})))]).chain(rest);
    ([(CONTENT_TYPE, MEDIA_TYPE)], Body::from_stream(events)).into_response()
}

fn output(Printed { is_error, bytes }: &Printed) -> Vec<u8> {
    event(json!({"data": {if *is_error { "stderr" } else { "stdout" }: BASE64_STANDARD.encode(bytes)}}))
}

/// Notes, such as what the network refused, go with the error.
fn exit(Exit { status, reason, notes }: &Exit) -> Vec<u8> {
    if let Some(reason) = reason.as_ref().filter(|_| *status == TIMED_OUT) {
        return end(Some(Failure::new(StatusCode::GATEWAY_TIMEOUT, reason)));
    }
    let summary = reason.clone().unwrap_or_else(|| format!("exit status {status}"));
    let error: Vec<_> = (*status != 0).then_some(&summary).into_iter().chain(notes).map(String::as_str).collect();
    let mut ending =
        json!({"exitCode": if reason.is_some() { -1 } else { *status }, "exited": reason.is_none(), "status": summary});
    if !error.is_empty() {
        ending["error"] = error.join("\n").into();
    }
    [event(json!({"end": ending})), end(None)].concat()
}

fn event(event: Value) -> Vec<u8> {
    frame(MESSAGE, json!({"event": event}).to_string().as_bytes())
}

fn end(failure: Option<Failure>) -> Vec<u8> {
    frame(END, failure.map_or(json!({}), |failure| json!({"error": failure.of_call()})).to_string().as_bytes())
}
