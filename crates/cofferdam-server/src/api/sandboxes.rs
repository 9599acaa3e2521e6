//! A sandbox's life.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use cofferdam_engine::traces::{milliseconds, timestamp};
use cofferdam_engine::{EngineError, Sandbox as Engines, SandboxState, SandboxStatus};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Caller, Problem, Reply, within};
use crate::site::{PREFIX, Place, Site, clients_sandboxes};
use crate::token::random_secret;
use crate::{App, ServerError};

const LONGEST_TTL: u32 = 30 * 24 * 60 * 60;

#[derive(Serialize, ToSchema)]
pub(super) struct Sandbox {
    /// The command line knows it with `api.` in front.
    name: String,
    state: Activity,
    /// How many commands still have a process.
    commands: usize,
    /// How many paths its stage changes.
    staged: usize,
    /// In RFC 3339's format.
    expires: Option<String>,
}

/// A sandbox that is stopped or paused starts again when it is used. One that has expired needs a new expiry.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Activity {
    Running,
    Idle,
    Paused,
    Stopped,
    Expired,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Sandboxes {
    sandboxes: Vec<Sandbox>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewSandbox {
    /// By default, a random one.
    #[schema(pattern = "^[A-Za-z0-9_-][A-Za-z0-9_.-]{0,59}$")]
    name: Option<String>,
    /// Its processes are ended after this long. What it staged is kept.
    #[schema(minimum = 1, maximum = 2592000)]
    ttl_seconds: Option<u32>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Expiry {
    /// From now.
    #[schema(minimum = 1, maximum = 2592000)]
    ttl_seconds: u32,
}

impl From<SandboxStatus> for Sandbox {
    fn from(SandboxStatus { name, state, commands, staged, expires, .. }: SandboxStatus) -> Self {
        let state = match state {
            SandboxState::Running => Activity::Running,
            SandboxState::Idle => Activity::Idle,
            SandboxState::Paused => Activity::Paused,
            SandboxState::Stopped => Activity::Stopped,
            SandboxState::Expired => Activity::Expired,
        };
        let name = name.strip_prefix(PREFIX).unwrap_or(&name).to_owned();
        Self { name, state, commands, staged, expires: expires.map(|end| timestamp(milliseconds(end))) }
    }
}

impl NewSandbox {
    fn check(self, site: Arc<Site>) -> Result<(Place, Option<Duration>), Problem> {
        let name = self.name.map_or_else(|| random_secret().map(|random| format!("{random:.12}")), Ok);
        Ok((Place::of_client(site, &name.map_err(ServerError::Serve)?)?, self.ttl_seconds.map(ttl).transpose()?))
    }
}

fn ttl(seconds: u32) -> Result<Duration, Problem> {
    Ok(Duration::from_secs(within("ttl_seconds", seconds, LONGEST_TTL)?.into()))
}

async fn status_after(
    place: &Place,
    work: impl FnOnce(&Engines<'_>) -> Result<(), EngineError> + Send + 'static,
) -> Reply<Sandbox> {
    Ok(Json(place.with_sandbox(|sandbox| work(&sandbox).and_then(|()| sandbox.status())).await?.into()))
}

/// Starting it at once shows whether this machine can, and leaves nothing behind if it can't.
async fn start_new(place: &Place, ttl: Option<Duration>) -> Result<(StatusCode, Json<Sandbox>), Problem> {
    let wake = move |new: &Engines<'_>| new.clone().workbench().wake(ttl).inspect_err(|_| drop(new.remove()));
    Ok((StatusCode::CREATED, status_after(place, wake).await?))
}

/// List the sandboxes that were made through this API
#[utoipa::path(get, path = "/v1/sandboxes", responses((status = 200, description = "All of them", body = Sandboxes)))]
pub(super) async fn list_sandboxes(Caller { site, .. }: Caller) -> Reply<Sandboxes> {
    let statuses = site.with_workspace(|it| clients_sandboxes(it).map(|it| it.status()).collect::<Result<Vec<_>, _>>());
    Ok(Json(Sandboxes { sandboxes: statuses.await?.into_iter().map(Sandbox::from).collect() }))
}

/// Make a sandbox
#[utoipa::path(post, path = "/v1/sandboxes", request_body = NewSandbox, responses((status = 201, description = "It is up", body = Sandbox)))]
pub(super) async fn create_sandbox(
    caller: Caller,
    Json(new): Json<NewSandbox>,
) -> Result<(StatusCode, Json<Sandbox>), Problem> {
    let (place, ttl) = new.check(caller.site)?;
    place.create().await?;
    start_new(&place, ttl).await
}

/// Show a sandbox
#[utoipa::path(get, path = "/v1/sandboxes/{sandbox}", responses((status = 200, description = "How it stands", body = Sandbox)))]
pub(super) async fn get_sandbox(place: Place) -> Reply<Sandbox> {
    status_after(&place, |_| Ok(())).await
}

/// End its processes and delete it, with all that has not landed
#[utoipa::path(delete, path = "/v1/sandboxes/{sandbox}", responses((status = 204, description = "It is gone")))]
pub(super) async fn remove_sandbox(State(app): State<Arc<App>>, place: Place) -> Result<StatusCode, Problem> {
    place.remove().await?;
    app.processes.forget(&place);
    Ok(StatusCode::NO_CONTENT)
}

/// Freeze its processes, until it is resumed or used
#[utoipa::path(post, path = "/v1/sandboxes/{sandbox}/pause", responses((status = 200, description = "How it stands", body = Sandbox)))]
pub(super) async fn pause(place: Place) -> Reply<Sandbox> {
    status_after(&place, |sandbox| sandbox.pause()).await
}

/// Let its processes go on
#[utoipa::path(post, path = "/v1/sandboxes/{sandbox}/resume", responses((status = 200, description = "How it stands", body = Sandbox)))]
pub(super) async fn resume(place: Place) -> Reply<Sandbox> {
    status_after(&place, |sandbox| sandbox.resume()).await
}

/// End its processes, and keep its stage
#[utoipa::path(post, path = "/v1/sandboxes/{sandbox}/stop", responses((status = 200, description = "How it stands", body = Sandbox)))]
pub(super) async fn stop(place: Place) -> Reply<Sandbox> {
    status_after(&place, |sandbox| sandbox.stop()).await
}

/// Make a new sandbox with a copy of this one's stage. No process is copied
#[utoipa::path(post, path = "/v1/sandboxes/{sandbox}/fork", request_body = NewSandbox, responses((status = 201, description = "The new one", body = Sandbox)))]
pub(super) async fn fork(place: Place, Json(new): Json<NewSandbox>) -> Result<(StatusCode, Json<Sandbox>), Problem> {
    let (fork, ttl) = new.check(place.site.clone())?;
    let name = fork.sandbox.clone();
    let copy = fork.site.with_workspace(move |workspace| {
        place.site.admit(workspace, || workspace.sandbox(&place.sandbox)?.existing()?.fork(&name))
    });
    copy.await?;
    start_new(&fork, ttl).await
}

/// Set when its processes are ended
#[utoipa::path(put, path = "/v1/sandboxes/{sandbox}/expiry", request_body = Expiry, responses((status = 200, description = "How it stands", body = Sandbox)))]
pub(super) async fn set_expiry(place: Place, Json(expiry): Json<Expiry>) -> Reply<Sandbox> {
    let ttl = ttl(expiry.ttl_seconds)?;
    status_after(&place, move |sandbox| sandbox.clone().workbench().wake(Some(ttl))).await
}
