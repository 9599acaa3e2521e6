//! E2B's control plane and envd, on one port, over the HTTP API's own sandboxes and behind the same gate.

mod control;
mod estate;
mod failure;
mod files;
mod listing;
mod network;
mod process;
mod wire;

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, FromRequestParts, Path};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::routing::{any, get, post, put};

pub(crate) use self::estate::Estate;
use self::estate::Tenant;
use self::failure::Failure;
use crate::App;
use crate::limits::{LARGEST_BODY, LARGEST_FILE};

const ENVD_PORT: &str = "49983";

type Reply<T> = Result<T, Failure>;

/// A request that bears the API key.
struct Keyed;

/// The sandbox that a request to the control plane names.
struct Named(Arc<Tenant>);

/// The sandbox that a request to envd is for. It is running.
struct Inside(Arc<Tenant>);

pub(crate) fn router(estate: Arc<Estate>) -> Router<Arc<App>> {
    let unsupported = async || Failure::unsupported("this call");
    Router::new()
        .route("/v2/sandboxes", get(listing::list).post(control::create))
        .route("/sandboxes", get(listing::list).post(control::create))
        .route("/sandboxes/{id}", get(listing::get).delete(control::kill))
        .route("/v2/sandboxes/{id}/connect", post(control::connect))
        .route("/sandboxes/{id}/connect", post(control::connect))
        .route("/sandboxes/{id}/timeout", post(control::set_timeout))
        .route("/sandboxes/{id}/pause", post(control::pause))
        .route("/sandboxes/{id}/network", put(control::set_network))
        .route("/sandboxes/{id}/{*rest}", any(unsupported))
        .route("/health", get(async |_: Inside| StatusCode::NO_CONTENT))
        .route("/process.Process/Start", post(process::start))
        .route("/process.Process/Connect", post(process::connect))
        .route("/process.Process/StreamInput", post(process::stream_input))
        .route("/process.Process/{method}", post(process::call))
        .route("/filesystem.Filesystem/{method}", post(files::call))
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .route("/files", get(files::download).post(files::upload).layer(DefaultBodyLimit::max(LARGEST_FILE)))
        .with_state(estate)
}

fn header<'a>(headers: &'a axum::http::HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).and_then(|value| value.to_str().ok())
}

/// An empty body counts as an empty object.
fn parse<T: serde::de::DeserializeOwned>(body: &[u8]) -> Reply<T> {
    serde_json::from_slice(if body.is_empty() { b"{}" } else { body }).map_err(Failure::unfit)
}

impl FromRequestParts<Arc<Estate>> for Keyed {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, estate: &Arc<Estate>) -> Reply<Self> {
        match header(&parts.headers, "X-API-KEY").is_some_and(|key| estate.app.agent.is(key)) {
            true => Ok(Self),
            false => Err(Failure::new(StatusCode::UNAUTHORIZED, "the API key must be the agent's token")),
        }
    }
}

impl FromRequestParts<Arc<Estate>> for Named {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, estate: &Arc<Estate>) -> Reply<Self> {
        Keyed::from_request_parts(parts, estate).await?;
        let Path(id) = Path::<String>::from_request_parts(parts, estate).await.map_err(Failure::unfit)?;
        estate.find(&id).map(Self).ok_or_else(Failure::no_sandbox)
    }
}

impl FromRequestParts<Arc<Estate>> for Inside {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, estate: &Arc<Estate>) -> Reply<Self> {
        let named = |name| header(&parts.headers, name).unwrap_or_default();
        let tenant = estate.find(named("E2b-Sandbox-Id")).ok_or_else(Failure::not_running)?;
        if !tenant.is_opened_by(named("X-Access-Token")) {
            return Err(Failure::new(StatusCode::UNAUTHORIZED, "send the sandbox's token as X-Access-Token"));
        }
        if !["", ENVD_PORT].contains(&named("E2b-Sandbox-Port")) {
            return Err(Failure::unsupported("reaching a sandbox's other ports"));
        }
        match tenant.record() {
            record if !record.is_paused => {}
            record if record.resumes_on_use => drop(tenant.resume(record.life).await?),
            _ => return Err(Failure::not_running()),
        }
        Ok(Self(tenant))
    }
}
