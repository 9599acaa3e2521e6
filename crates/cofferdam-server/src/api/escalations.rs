//! What waits for a person.

use axum::Json;
use axum::extract::{Path, Query};
use cofferdam_core::Verdict;
use cofferdam_engine::EngineError;
use cofferdam_engine::review::{self, Answer, Approved, Reviewer, Widening};
use cofferdam_engine::traces::timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::access::Reviewing;
use super::{Caller, Reply, page_size};

#[derive(Serialize, ToSchema)]
pub(super) struct Escalation {
    id: String,
    /// `blocked`, `waiting`, `superseded`, `approved`, `rejected`, `resolved` or `dropped`.
    state: String,
    since: String,
    verdict: Verdict,
    /// The agent's reason.
    why: Option<String>,
    ruling: Option<Ruling>,
    /// The change as it was judged. Only a reviewer gets it, on asking for this one escalation.
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    /// What that patch can't show.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    effects: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct Ruling {
    approved: bool,
    by: String,
    note: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Queue {
    escalations: Vec<Escalation>,
    /// The `offset` of the next page, if there is one.
    next: Option<usize>,
}

/// Not an `allow` if a conflict, a firm finding or a new one is in the way. Then no ruling is recorded.
#[derive(Serialize, ToSchema)]
pub(super) struct Approval {
    #[serde(flatten)]
    verdict: Verdict,
    notes: Vec<String>,
    escalation: Escalation,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Paging {
    offset: Option<usize>,
    /// By default 100
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Reason {
    why: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Remark {
    /// The agent is told this.
    note: Option<String>,
}

impl From<review::Escalation> for Escalation {
    fn from(review::Escalation { id, state, since, verdict, why, ruling, .. }: review::Escalation) -> Self {
        let ruling = ruling.map(|it| Ruling { approved: it.answer == Answer::Approved, by: it.by, note: it.note });
        let (state, since) = (state.to_string(), timestamp(since));
        Self { id, state, since, verdict, why, ruling, patch: None, effects: Vec::new() }
    }
}

fn reviewer(remark: Option<Json<Remark>>) -> Reviewer {
    Reviewer::local(remark.and_then(|Json(remark)| remark.note))
}

/// List what waits for a person. An agent sees only what came through this API
#[utoipa::path(get, path = "/v1/escalations", params(Paging), responses((status = 200, description = "Oldest first", body = Queue)))]
pub(super) async fn list_escalations(caller: Caller, Query(paging): Query<Paging>) -> Reply<Queue> {
    let (offset, limit) = (paging.offset.unwrap_or(0), page_size(paging.limit)?);
    let queue = caller.site.with_workspace(|workspace| workspace.queue()).await?;
    let mut rest = queue.into_iter().filter(|escalation| caller.may_see(&escalation.context)).skip(offset);
    let escalations = rest.by_ref().take(limit).map(Escalation::from).collect();
    Ok(Json(Queue { escalations, next: rest.next().map(|_| offset + limit) }))
}

/// Show how an escalation stands
#[utoipa::path(get, path = "/v1/escalations/{id}", responses((status = 200, description = "It", body = Escalation)))]
pub(super) async fn get_escalation(caller: Caller, Path(id): Path<String>) -> Reply<Escalation> {
    let site = caller.site.clone();
    let shown = site.with_workspace(move |workspace| -> Result<Escalation, EngineError> {
        let escalation = workspace.escalation_for(caller.asker(), &id)?;
        if !caller.is_reviewer {
            return Ok(escalation.into());
        }
        let dossier = workspace.dossier(escalation)?;
        Ok(Escalation { patch: Some(dossier.patch), effects: dossier.effects, ..dossier.escalation.into() })
    });
    Ok(Json(shown.await?))
}

/// Ask a person for an exception to a block
#[utoipa::path(post, path = "/v1/escalations/{id}/request", request_body = Reason, responses((status = 200, description = "It waits", body = Escalation)))]
pub(super) async fn request(caller: Caller, Path(id): Path<String>, Json(reason): Json<Reason>) -> Reply<Escalation> {
    let site = caller.site.clone();
    let asked = site.with_workspace(move |it| it.request(caller.asker(), &id, &reason.why));
    Ok(Json(asked.await?.into()))
}

/// Land a refused change, or let a refused action pass once. Needs the reviewer's token
#[utoipa::path(post, path = "/v1/escalations/{id}/approve", request_body = Option<Remark>, responses((status = 200, description = "The outcome", body = Approval)))]
pub(super) async fn approve(
    Reviewing(site): Reviewing,
    Path(id): Path<String>,
    remark: Option<Json<Remark>>,
) -> Reply<Approval> {
    let approved = site.with_workspace(move |workspace| workspace.approve(&id, &reviewer(remark), &Widening::None));
    let Approved { judged, escalation } = approved.await?;
    Ok(Json(Approval { verdict: judged.verdict, notes: judged.notices, escalation: escalation.into() }))
}

/// Turn it down. Needs the reviewer's token
#[utoipa::path(post, path = "/v1/escalations/{id}/reject", request_body = Option<Remark>, responses((status = 200, description = "The outcome", body = Escalation)))]
pub(super) async fn reject(
    Reviewing(site): Reviewing,
    Path(id): Path<String>,
    remark: Option<Json<Remark>>,
) -> Reply<Escalation> {
    Ok(Json(site.with_workspace(move |workspace| workspace.reject(&id, &reviewer(remark), false)).await?.into()))
}
