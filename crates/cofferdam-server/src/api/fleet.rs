//! What the workers of a fleet call, with a token that is good for nothing else. The messages are cofferdam's own and
//! change with its version, so they are not in the OpenAPI document.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, FromRequestParts, Path, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::routing::{get, post};
use axum::{Json, Router};
use cofferdam_core::Digest;
use cofferdam_engine::{EngineError, Workspace};
use cofferdam_tasks::fleet::Brief;
use cofferdam_tasks::{Queue, Task};
use futures_util::stream;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::access::chosen_site;
use super::{Problem, Reply};
use crate::App;
use crate::site::Site;

/// Of one file of a change, and of a commit.
const LARGEST_UPLOAD: usize = 512 << 20;
const CHUNK: u64 = 1 << 20;

struct Working(Arc<Site>);

#[derive(Deserialize)]
struct Newness {
    is_first: bool,
}

#[derive(Deserialize)]
struct Known {
    known: Option<String>,
}

#[derive(Deserialize)]
struct Delivery {
    shift: String,
    commit: String,
}

impl FromRequestParts<Arc<App>> for Working {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        match &app.worker {
            Some(token) if token.is_borne_by(&parts.headers) => chosen_site(parts, app).map(Self),
            Some(_) => Err(Problem::new(StatusCode::UNAUTHORIZED, "this needs the worker's token")),
            None => Err(Problem::new(StatusCode::NOT_FOUND, "it serves no fleet; start it with TEMPORAL_ADDRESS set")),
        }
    }
}

pub(super) fn router() -> Router<Arc<App>> {
    Router::new()
        .route("/fleet/version", get(async |_: Working| Json(env!("CARGO_PKG_VERSION"))))
        .route("/fleet/tasks/{task}/claim", post(claim))
        .route("/fleet/tasks/{task}/brief", get(brief))
        .route("/fleet/tasks/{task}/pack", get(pack))
        .route("/fleet/tasks/{task}/commit", post(commit))
        .route("/fleet/tasks/{task}/update", post(update))
        .route("/fleet/contents", post(put_content))
        .route("/fleet/contents/{digest}", get(get_content))
        .layer(DefaultBodyLimit::max(LARGEST_UPLOAD))
}

async fn claim(Working(site): Working, Path(id): Path<String>, body: Bytes) -> Reply<Task> {
    let claim = parsed(&body)?;
    Ok(Json(site.with_workspace(move |workspace| Queue(workspace).claim(&id, &claim)).await?))
}

async fn brief(Working(site): Working, Path(id): Path<String>, Query(asked): Query<Newness>) -> Reply<Brief> {
    Ok(Json(site.with_workspace(move |workspace| Queue(workspace).brief(&id, asked.is_first)).await?))
}

async fn pack(Working(site): Working, Path(id): Path<String>, Query(asked): Query<Known>) -> Result<Body, Problem> {
    let pack = site.with_workspace(move |workspace| Queue(workspace).pack(&id, asked.known.as_deref())).await?;
    Ok(Body::from_stream(stream::try_unfold(pack, next_chunk)))
}

async fn next_chunk(file: File) -> io::Result<Option<(Vec<u8>, File)>> {
    let read = move || {
        let mut chunk = Vec::new();
        let length = (&file).take(CHUNK).read_to_end(&mut chunk)?;
        Ok((length > 0).then_some((chunk, file)))
    };
    tokio::task::spawn_blocking(read).await?
}

async fn commit(
    Working(site): Working,
    Path(id): Path<String>,
    Query(Delivery { shift, commit }): Query<Delivery>,
    pack: Bytes,
) -> Result<(), Problem> {
    Ok(site.with_workspace(move |workspace| Queue(workspace).receive_commit(&id, &shift, &commit, &pack)).await?)
}

async fn update(Working(site): Working, Path(id): Path<String>, body: Bytes) -> Result<(), Problem> {
    let update = parsed(&body)?;
    Ok(site.with_workspace(move |workspace| Queue(workspace).update(&id, update)).await?)
}

async fn put_content(Working(site): Working, content: Bytes) -> Result<(), Problem> {
    let put = move |workspace: &Workspace| workspace.store().put(&content).map(drop).map_err(EngineError::from);
    Ok(site.with_workspace(put).await?)
}

async fn get_content(Working(site): Working, Path(digest): Path<Digest>) -> Result<Vec<u8>, Problem> {
    Ok(site.with_workspace(move |workspace| workspace.store().read(&digest).map_err(EngineError::from)).await?)
}

fn parsed<T: DeserializeOwned>(body: &[u8]) -> Result<T, Problem> {
    serde_json::from_slice(body).map_err(|error| Problem::unfit(error.to_string()))
}
