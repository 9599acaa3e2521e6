//! Shell commands, and the processes that run them.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use cofferdam_engine::redact;
use cofferdam_engine::workbench::{Exit, Outcome};
use futures_util::{StreamExt, stream};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{Problem, Reply, within};
use crate::App;
use crate::processes::{self, Attended, Event, Launch};
use crate::site::Place;

const LINES: &str = "application/x-ndjson";
const LONGEST_TIMEOUT: u32 = 24 * 60 * 60;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Command {
    /// For bash, or zsh if that is the server's `SHELL`. It starts at the workspace's top.
    command: String,
    /// Ends it, and all that it started.
    #[schema(minimum = 1, maximum = 86400)]
    timeout_seconds: Option<u32>,
    /// Keeps its standard input open for `input`. Otherwise that is empty.
    #[serde(default)]
    stdin: bool,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Process {
    id: String,
    command: String,
    background: bool,
    /// Set once it has ended.
    exit: Option<Exit>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Processes {
    processes: Vec<Process>,
}

#[derive(Deserialize)]
pub(super) struct Named {
    process: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Resumption {
    /// How many bytes of this stream to skip, having read them before
    offset: Option<u64>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Input {
    #[serde(default)]
    text: String,
    /// Closes standard input afterwards.
    #[serde(default)]
    close: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Kill {
    signal: SignalName,
}

/// `KILL` ends all that the command started, too.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "UPPERCASE")]
enum SignalName {
    Int,
    Term,
    Kill,
}

impl Command {
    fn launch(self, is_background: bool) -> Result<Launch, Problem> {
        let seconds = self.timeout_seconds.map(|it| within("timeout_seconds", it, LONGEST_TIMEOUT)).transpose()?;
        let timeout = seconds.map(|seconds| Duration::from_secs(seconds.into()));
        Ok(Launch { command: self.command, timeout, takes_input: self.stdin, is_background, ..Launch::default() })
    }
}

impl From<Arc<processes::Process>> for Process {
    fn from(it: Arc<processes::Process>) -> Self {
        let command = redact(&it.command).into_owned();
        Self { id: it.id.clone(), command, background: it.is_background, exit: it.output.exit() }
    }
}

impl Named {
    fn find(&self, app: &App, place: &Place) -> Result<Arc<processes::Process>, Problem> {
        let found = app.processes.of(place).into_iter().find(|process| process.id == self.process);
        found.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "this sandbox has no such process, or none any more"))
    }
}

/// `held` lives as long as the client reads.
fn follow<T: Send + 'static>(process: Arc<processes::Process>, offset: u64, first: Vec<u8>, held: T) -> Response {
    let rest = stream::unfold((process, Some(offset), held), |(process, offset, held)| async move {
        let bytes = process.output.read(offset?).await?;
        let next = offset.zip(bytes.as_ref().ok()).map(|(offset, bytes)| offset + bytes.len() as u64);
        Some((bytes, (process, next, held)))
    });
    ([(CONTENT_TYPE, LINES)], Body::from_stream(stream::iter([Ok(first)]).chain(rest))).into_response()
}

/// Judge a command, run it, and stream its output. Hanging up kills it
#[utoipa::path(post, path = "/v1/sandboxes/{sandbox}/exec", request_body = Command, responses((status = 200, description = "One event a line", body = Event, content_type = "application/x-ndjson")))]
pub(super) async fn exec(
    State(app): State<Arc<App>>,
    place: Place,
    Json(asked): Json<Command>,
) -> Result<Response, Problem> {
    let Outcome { verdict, notes, result } = app.processes.start(&place, asked.launch(false)?).await?;
    let first = Event::Verdict { verdict, notes, process: result.as_ref().map(|process| process.id.clone()) }.line();
    Ok(match result {
        Some(process) => follow(process.clone(), 0, first, Attended(process)),
        None => ([(CONTENT_TYPE, LINES)], first).into_response(),
    })
}

/// Judge a command, and start it in the background
#[utoipa::path(post, path = "/v1/sandboxes/{sandbox}/processes", request_body = Command, responses((status = 200, description = "The verdict", body = Outcome<Process>)))]
pub(super) async fn start_process(
    State(app): State<Arc<App>>,
    place: Place,
    Json(asked): Json<Command>,
) -> Reply<Outcome<Process>> {
    Ok(Json(app.processes.start(&place, asked.launch(true)?).await?.map(Process::from)))
}

/// List the commands that run, and the background ones that ended lately
#[utoipa::path(get, path = "/v1/sandboxes/{sandbox}/processes", responses((status = 200, description = "Oldest first", body = Processes)))]
pub(super) async fn list_processes(State(app): State<Arc<App>>, place: Place) -> Reply<Processes> {
    place.with_sandbox(|_| Ok(())).await?;
    Ok(Json(Processes { processes: app.processes.of(&place).into_iter().map(Process::from).collect() }))
}

/// Show a process
#[utoipa::path(get, path = "/v1/sandboxes/{sandbox}/processes/{process}", responses((status = 200, description = "How it stands", body = Process)))]
pub(super) async fn get_process(State(app): State<Arc<App>>, place: Place, Path(named): Path<Named>) -> Reply<Process> {
    Ok(Json(named.find(&app, &place)?.into()))
}

/// Stream its output, from the start until it ends. Hanging up leaves it running
#[utoipa::path(get, path = "/v1/sandboxes/{sandbox}/processes/{process}/output", params(Resumption), responses((status = 200, description = "One event a line", body = Event, content_type = "application/x-ndjson")))]
pub(super) async fn follow_output(
    State(app): State<Arc<App>>,
    place: Place,
    Path(named): Path<Named>,
    Query(Resumption { offset }): Query<Resumption>,
) -> Result<Response, Problem> {
    let (process, offset) = (named.find(&app, &place)?, offset.unwrap_or(0));
    match process.output.length() {
        length if offset > length => Err(Problem::unfit(format!("the stream has only {length} bytes so far"))),
        _ => Ok(follow(process, offset, Vec::new(), ())),
    }
}

/// Write to its standard input
#[utoipa::path(post, path = "/v1/sandboxes/{sandbox}/processes/{process}/input", request_body = Input, responses((status = 204, description = "It is written")))]
pub(super) async fn send_input(
    State(app): State<Arc<App>>,
    place: Place,
    Path(named): Path<Named>,
    Json(input): Json<Input>,
) -> Result<StatusCode, Problem> {
    let closed = |_| Problem::new(StatusCode::CONFLICT, "its standard input is closed; start it with `stdin`");
    named.find(&app, &place)?.feed(input.text.as_bytes(), input.close).await.map_err(closed)?;
    Ok(StatusCode::NO_CONTENT)
}

/// Send it a signal
#[utoipa::path(post, path = "/v1/sandboxes/{sandbox}/processes/{process}/kill", request_body = Kill, responses((status = 204, description = "It is sent")))]
pub(super) async fn kill(
    State(app): State<Arc<App>>,
    place: Place,
    Path(named): Path<Named>,
    Json(Kill { signal }): Json<Kill>,
) -> Result<StatusCode, Problem> {
    named.find(&app, &place)?.signal(match signal {
        SignalName::Int => Signal::INT,
        SignalName::Term => Signal::TERM,
        SignalName::Kill => Signal::KILL,
    });
    Ok(StatusCode::NO_CONTENT)
}
