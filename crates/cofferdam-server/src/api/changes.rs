//! What a sandbox has staged.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use cofferdam_engine::workbench::{Diff, Handover};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Reply;
use super::files::Part;
use crate::App;
use crate::site::Place;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Evidence {
    /// First run the rules' commands that have not passed on this tree
    run_evidence: Option<bool>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Discarded {
    /// Whether anything was staged.
    discarded: bool,
}

/// Show what is staged
#[utoipa::path(get, path = "/v1/sandboxes/{sandbox}/diff", params(Part), responses((status = 200, description = "The change", body = Diff)))]
pub(super) async fn diff(place: Place, Query(part): Query<Part>) -> Reply<Diff> {
    let (offset, length) = (part.offset.unwrap_or(0), part.length()?);
    Ok(Json(place.with_bench(move |bench| bench.diff(offset, length)).await?))
}

/// Judge what is staged
#[utoipa::path(post, path = "/v1/sandboxes/{sandbox}/check", params(Evidence), responses((status = 200, description = "The verdict", body = Handover)))]
pub(super) async fn check(State(app): State<Arc<App>>, place: Place, Query(asked): Query<Evidence>) -> Reply<Handover> {
    app.processes.run_evidence_if(asked.run_evidence, &place).await?;
    Ok(Json(place.with_bench(|bench| bench.check()).await?))
}

/// Judge what is staged, and land it if it is allowed
#[utoipa::path(post, path = "/v1/sandboxes/{sandbox}/apply", params(Evidence), responses((status = 200, description = "The verdict", body = Handover)))]
pub(super) async fn apply(State(app): State<Arc<App>>, place: Place, Query(asked): Query<Evidence>) -> Reply<Handover> {
    app.processes.run_evidence_if(asked.run_evidence, &place).await?;
    Ok(Json(place.with_bench(|bench| bench.apply()).await?))
}

/// Drop what is staged, and end the processes that use it
#[utoipa::path(post, path = "/v1/sandboxes/{sandbox}/discard", responses((status = 200, description = "Nothing is staged now", body = Discarded)))]
pub(super) async fn discard(place: Place) -> Reply<Discarded> {
    Ok(Json(Discarded { discarded: place.with_bench(|bench| bench.discard()).await? }))
}
