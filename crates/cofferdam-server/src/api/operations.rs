//! About the server itself.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use cofferdam_engine::EngineError;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Caller, Problem};
use crate::App;
use crate::site::clients_sandboxes;

#[derive(Serialize, ToSchema)]
pub(super) struct Workspaces {
    /// Absolute paths. The first is the default.
    workspaces: Vec<String>,
}

/// Whether the server is up
#[utoipa::path(get, path = "/healthz", responses((status = 200, description = "It is", body = String)))]
pub(super) async fn health() -> &'static str {
    "ok\n"
}

/// Counters for Prometheus
#[utoipa::path(get, path = "/metrics", responses((status = 200, description = "In the text format", body = String)))]
pub(super) async fn metrics(State(app): State<Arc<App>>, _: Caller) -> Result<impl IntoResponse, Problem> {
    let mut sandboxes = 0;
    for site in app.sites() {
        sandboxes += site.with_workspace(|it| Ok::<_, EngineError>(clients_sandboxes(it).count())).await?;
    }
    let text = app.metrics.text(&[
        ("cofferdam_sandboxes", "Sandboxes that clients have made.", sandboxes),
        ("cofferdam_commands_running", "Commands that are running.", app.processes.running()),
    ]);
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4")], text))
}

/// List the workspaces that are served
#[utoipa::path(get, path = "/v1/workspaces", responses((status = 200, description = "All of them", body = Workspaces)))]
pub(super) async fn workspaces(State(app): State<Arc<App>>, _: Caller) -> Json<Workspaces> {
    Json(Workspaces { workspaces: app.sites().map(|site| site.root.display().to_string()).collect() })
}
