//! Verdicts and rules, with no sandbox.

use axum::Json;
use axum::extract::Query;
use cofferdam_core::{Proposal, Proposed, Verdict};
use cofferdam_engine::{Decided, EngineError, Guidance, Workspace};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::files::At;
use super::{Caller, Reply};
use crate::site::PREFIX;

/// Stands in the record where a sandbox would. No client can make one of this name.
const NO_SANDBOX: &str = PREFIX;

#[derive(Deserialize, ToSchema)]
pub(super) struct Question {
    #[serde(flatten)]
    action: Proposed,
    /// Where relative paths start: a folder of the workspace. By default its top.
    cwd: Option<String>,
    /// What the user wrote, and never what a tool or the agent did.
    prompt: Option<String>,
    /// The id of a task. With no `session`, the verdict is among that task's events.
    task: Option<String>,
    session: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Answer {
    #[serde(flatten)]
    verdict: Verdict,
    notes: Vec<String>,
    /// What is to be done in place of the action, if a hook rewrote it. The verdict is on this.
    #[serde(skip_serializing_if = "Option::is_none")]
    rewritten: Option<Proposed>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Rules {
    rules: Vec<Guidance>,
}

/// Judge one action against the working tree. Hooks run; the action doesn't
#[utoipa::path(post, path = "/v1/decide", request_body = Question, responses((status = 200, description = "The verdict", body = Answer)))]
pub(super) async fn decide(Caller { site, .. }: Caller, Json(question): Json<Question>) -> Reply<Answer> {
    let _turn = site.deciders.acquire().await;
    let Decided { verdict, notes, rewritten, .. } =
        site.with_workspace(|it| it.decide_for(NO_SANDBOX, &question.proposal(it)?)).await?;
    Ok(Json(Answer { verdict, notes, rewritten }))
}

impl Question {
    fn proposal(self, workspace: &Workspace) -> Result<Proposal, EngineError> {
        let Self { action, cwd, prompt, task, session } = self;
        let cwd = match cwd {
            None => workspace.root().to_owned(),
            Some(cwd) => (workspace.root().join(cwd).canonicalize().ok())
                .filter(|folder| folder.starts_with(workspace.root()) && folder.is_dir())
                .ok_or_else(|| EngineError::Unfit("`cwd` is no folder of the workspace".to_owned()))?,
        };
        let session = session.map(|session| format!("{PREFIX}{session}"));
        Ok(Proposal { action, cwd: Some(cwd), prompt, task, session })
    }
}

/// List the rules that apply to a file, which need not exist
#[utoipa::path(get, path = "/v1/rules", params(At), responses((status = 200, description = "Written for an agent", body = Rules)))]
pub(super) async fn rules_for(Caller { site, .. }: Caller, Query(at): Query<At>) -> Reply<Rules> {
    Ok(Json(Rules { rules: site.with_workspace(move |workspace| workspace.guidance(&at.path)).await? }))
}
