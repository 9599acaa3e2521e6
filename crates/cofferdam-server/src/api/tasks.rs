//! Tasks. The API only says that one exists; a worker carries it out. A task spends the worker's model key and forge
//! token, so all of this needs the reviewer's token.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use cofferdam_engine::Workspace;
use cofferdam_engine::harness::Harness;
use cofferdam_tasks::{Agent, Failure, Provider, Queue, Report, Request, State, Step, TaskError, TaskEvent};
use futures_util::stream;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::access::Reviewing;
use super::{Problem, Reply, page_size, within};
use crate::site::Site;

const BETWEEN_LOOKS: Duration = Duration::from_millis(200);
const LONGEST_TIMEOUT: u32 = 24 * 60 * 60;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewTask {
    /// The bug report, up to 256 KiB.
    report: String,
    /// A harness, as for `cofferdam fix --agent`. By default `claude-code`.
    #[schema(value_type = Option<String>)]
    agent: Option<Harness>,
    /// In place of `agent`: a shell command, which gets the prompt on standard input.
    agent_command: Option<String>,
    /// As for `cofferdam fix --provider`. By default, that of the first worker.
    #[schema(value_type = Option<String>)]
    provider: Option<Provider>,
    /// The revision to start from, or the branch that a pull request is for.
    base: Option<String>,
    /// A remote, such as `origin`, to push to and open a pull request on.
    pull_request: Option<String>,
    /// Those of the policy that the task gets.
    #[serde(default)]
    credentials: Vec<String>,
    #[schema(minimum = 1)]
    attempts: Option<u32>,
    /// For each run of the agent, and of the evidence.
    #[schema(minimum = 1, maximum = 86400)]
    timeout_seconds: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Task {
    id: String,
    state: State,
    step: Option<Step>,
    title: String,
    /// Milliseconds since the epoch.
    created: i64,
    attempt: u32,
    branch: Option<String>,
    commit: Option<String>,
    pull_request: Option<String>,
    /// What a person was asked about the current attempt.
    escalation: Option<String>,
    failure: Option<Failure>,
    /// Their names.
    artefacts: Vec<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Tasks {
    tasks: Vec<Task>,
    /// The `offset` of the next page, if there is one.
    next: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Artefact {
    text: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct TaskPage {
    offset: Option<usize>,
    /// By default 100
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Position {
    /// The `seq` after which to start
    after: Option<i64>,
    /// With `false`, the stream ends after what has happened so far
    follow: Option<bool>,
}

impl NewTask {
    fn into_request(self) -> Result<Request, Problem> {
        let agent = match (self.agent, self.agent_command) {
            (Some(_), Some(_)) => return Err(Problem::unfit("give `agent` or `agent_command`, not both")),
            (harness, command) => {
                command.map_or(Agent::Harness(harness.unwrap_or(Harness::ClaudeCode)), Agent::Command)
            }
        };
        let seconds = self.timeout_seconds.map(|it| within("timeout_seconds", it, LONGEST_TIMEOUT)).transpose()?;
        Ok(Request {
            report: Report { text: self.report, issue: None },
            provider: self.provider,
            base: self.base,
            pull_request: self.pull_request,
            credentials: self.credentials,
            attempts: self.attempts.unwrap_or(Request::USUAL_ATTEMPTS),
            timeout: seconds.map_or(Request::USUAL_TIMEOUT, |seconds| Duration::from_secs(seconds.into())),
            agent,
        })
    }
}

impl From<cofferdam_tasks::Task> for Task {
    fn from(task: cofferdam_tasks::Task) -> Self {
        Self {
            id: task.id,
            state: task.state,
            step: task.step,
            title: task.title,
            created: task.created,
            attempt: task.attempt,
            branch: task.branch,
            commit: task.commit,
            pull_request: task.pull_request,
            escalation: task.escalation,
            failure: task.failure,
            artefacts: task.artefacts.into_keys().collect(),
        }
    }
}

/// Queue a task, for a worker to take. Needs the reviewer's token, as all about tasks does
#[utoipa::path(post, path = "/v1/tasks", request_body = NewTask, responses((status = 201, description = "It is queued", body = Task)))]
pub(super) async fn create_task(
    Reviewing(site): Reviewing,
    Json(asked): Json<NewTask>,
) -> Result<(StatusCode, Json<Task>), Problem> {
    let request = asked.into_request()?;
    let queue = move |workspace: &Workspace| {
        let task = request.into_task(workspace)?;
        Queue(workspace).add(&task).map(|()| task)
    };
    Ok((StatusCode::CREATED, Json(site.with_workspace(queue).await?.into())))
}

/// List the tasks
#[utoipa::path(get, path = "/v1/tasks", params(TaskPage), responses((status = 200, description = "Oldest first", body = Tasks)))]
pub(super) async fn list_tasks(Reviewing(site): Reviewing, Query(page): Query<TaskPage>) -> Reply<Tasks> {
    let (offset, limit) = (page.offset.unwrap_or(0), page_size(page.limit)?);
    let all = site.with_workspace(|workspace| Queue(workspace).list()).await?;
    let next = offset.checked_add(limit).filter(|next| *next < all.len());
    Ok(Json(Tasks { tasks: all.into_iter().skip(offset).take(limit).map(Task::from).collect(), next }))
}

/// Show a task
#[utoipa::path(get, path = "/v1/tasks/{task}", responses((status = 200, description = "How it stands", body = Task)))]
pub(super) async fn get_task(Reviewing(site): Reviewing, Path(id): Path<String>) -> Reply<Task> {
    Ok(Json(site.with_workspace(move |workspace| Queue(workspace).get(&id)).await?.into()))
}

/// End a task and remove its sandbox. One that has ended stays as it is
#[utoipa::path(post, path = "/v1/tasks/{task}/cancel", responses((status = 200, description = "It has ended", body = Task)))]
pub(super) async fn cancel_task(Reviewing(site): Reviewing, Path(id): Path<String>) -> Reply<Task> {
    Ok(Json(site.with_workspace(move |workspace| Queue(workspace).cancel(&id)).await?.into()))
}

/// Read one of its artefacts
#[utoipa::path(get, path = "/v1/tasks/{task}/artefacts/{artefact}", responses((status = 200, description = "All of it", body = Artefact)))]
pub(super) async fn get_artefact(
    Reviewing(site): Reviewing,
    Path((id, name)): Path<(String, String)>,
) -> Reply<Artefact> {
    let read = move |workspace: &Workspace| Queue(workspace).artefact(&Queue(workspace).get(&id)?, &name);
    Ok(Json(Artefact { text: String::from_utf8_lossy(&site.with_workspace(read).await?).into_owned() }))
}

/// Stream its events until it has ended. To resume, give the last `seq` as `after`
#[utoipa::path(get, path = "/v1/tasks/{task}/events", params(Position), responses((status = 200, description = "One event a line", body = TaskEvent, content_type = "application/x-ndjson")))]
pub(super) async fn follow_task(
    Reviewing(site): Reviewing,
    Path(id): Path<String>,
    Query(position): Query<Position>,
) -> Result<Response, Problem> {
    let known = id.clone();
    site.with_workspace(move |workspace| Queue(workspace).get(&known)).await?;
    let reader = Reader { site, id, after: position.after.unwrap_or(0), follows: position.follow.unwrap_or(true) };
    let lines = stream::try_unfold(Some(reader), Reader::next);
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response())
}

struct Reader {
    site: Arc<Site>,
    id: String,
    after: i64,
    follows: bool,
}

impl Reader {
    /// The next lines, and the reader for those after them.
    async fn next(reader: Option<Self>) -> crate::Result<Option<(String, Option<Self>)>> {
        let Some(reader) = reader else { return Ok(None) };
        loop {
            let (id, after) = (reader.id.clone(), reader.after);
            // In this order, a task that has ended has no event that is missed.
            let look = move |workspace: &Workspace| -> Result<(bool, Vec<TaskEvent>), TaskError> {
                Ok((Queue(workspace).get(&id)?.has_ended(), Queue(workspace).events(&id, after)?))
            };
            let (has_ended, events) = reader.site.with_workspace(look).await?;
            let lines = events.iter().map(|event| format!("{}\n", serde_json::json!(event))).collect();
            match events.last() {
                _ if has_ended || !reader.follows => return Ok(Some((lines, None))),
                Some(last) => return Ok(Some((lines, Some(Self { after: last.seq, ..reader })))),
                None => tokio::time::sleep(BETWEEN_LOOKS).await,
            }
        }
    }
}
