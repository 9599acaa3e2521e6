//! Puts an escalation before the person at the client, by elicitation.
//!
//! Up to revision 2025-11-25 the server sends a request of its own. Later, it answers with the question, and the client
//! repeats the call with the answer. That answer counts once, for that very call, by a secret that came with the question.

use std::collections::VecDeque;
use std::io;
use std::sync::Mutex;

use cofferdam_core::{Verdict, printable};
use cofferdam_engine::review::{Dossier, Place, Reviewer, Widening};
use cofferdam_engine::workbench::Handover;
use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ClientResult, ElicitRequest, ElicitRequestParams,
    ElicitResult, ElicitationAction, ElicitationSchema, InputRequest, InputRequiredResult, ServerRequest,
};
use rmcp::service::RequestContext;
use serde_json::json;

use super::Tools;
use super::calls::{Answer, failure, landed, plain};
use super::tools::Call;
use crate::token::{is_same_secret, random_secret};
use crate::{Result, ServerError, locked};

const KEY: &str = "approval";
const MOST_OPEN: usize = 64;
const LONGEST_PATCH: usize = 6000;

/// Those that have been asked and not answered, oldest first.
#[derive(Default)]
pub(super) struct Questions(Mutex<VecDeque<Question>>);

struct Question {
    secret: String,
    call: blake3::Hash,
    escalation: String,
}

impl Questions {
    fn open(&self, request: &CallToolRequestParams, escalation: String) -> io::Result<String> {
        let (secret, mut open) = (random_secret()?, locked(&self.0));
        if open.len() == MOST_OPEN {
            open.pop_front();
        }
        open.push_back(Question { secret: secret.clone(), call: fingerprint(request), escalation });
        Ok(secret)
    }

    fn close(&self, request: &CallToolRequestParams) -> Option<String> {
        let (secret, call, mut open) = (request.request_state.as_ref()?, fingerprint(request), locked(&self.0));
        let place = open.iter().position(|it| is_same_secret(&it.secret, secret) && it.call == call)?;
        open.remove(place).map(|question| question.escalation)
    }
}

fn fingerprint(request: &CallToolRequestParams) -> blake3::Hash {
    blake3::hash(json!([request.name, request.arguments]).to_string().as_bytes())
}

impl Tools {
    pub(super) async fn answer(
        &self,
        call: Call,
        request: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse> {
        if request.request_state.is_some() || request.input_responses.is_some() {
            let Some(id) = self.questions.as_ref().and_then(|questions| questions.close(request)) else {
                return Ok(failure("this answers no open question about this call; call again without it").into());
            };
            let reply =
                request.input_responses.as_ref().and_then(|all| serde_json::from_value(all.get(KEY)?.clone()).ok());
            return Ok(self.follow_ruling(call, id, reply).await?.into());
        }
        let Answer { result, waiting } = self.carry_out(call.clone()).await?;
        let can_ask = context.client_capabilities().and_then(|it| it.elicitation).is_some_and(|it| it.supports_form());
        let Some((questions, id)) = self.questions.as_ref().zip(waiting).filter(|_| can_ask) else {
            return Ok(result.into());
        };
        let asked = id.clone();
        let dossier = self.place.site.with_workspace(move |it| it.dossier(it.escalation(&asked)?)).await?;
        let question = ElicitRequest::new(question(&dossier));
        if context.protocol_version().is_some_and(|version| !version.has_initialize()) {
            let secret = questions.open(request, id).map_err(ServerError::Serve)?;
            let requests = [(KEY.to_owned(), InputRequest::Elicitation(question))].into();
            return Ok(InputRequiredResult::new(Some(requests), Some(secret)).into());
        }
        match context.peer.send_request(ServerRequest::ElicitRequest(question)).await {
            Ok(ClientResult::ElicitResult(reply)) => Ok(self.follow_ruling(call, id, Some(reply)).await?.into()),
            _ => Ok(result.into()),
        }
    }

    async fn follow_ruling(&self, call: Call, id: String, reply: Option<ElicitResult>) -> Result<CallToolResult> {
        // A client without a person declines by itself, so only a filled-in form is a ruling.
        let form = reply.filter(|reply| reply.action == ElicitationAction::Accept).and_then(|reply| reply.content);
        let form = form.unwrap_or_default();
        let (site, reviewer) = (&self.place.site, Reviewer::local(form["note"].as_str().map(str::to_owned)));
        let approved = match form["approve"].as_bool() {
            Some(true) => site.with_workspace(move |it| it.approve(&id, &reviewer, &Widening::None)).await?,
            Some(false) => {
                let note = reviewer.note.as_ref().map(|note| format!(" They say: {note}")).unwrap_or_default();
                let verdict = site.with_workspace(move |it| it.reject(&id, &reviewer, false)).await?.verdict;
                return Ok(withheld(&verdict, &format!("The user rejected this, and it was not done.{note}")));
            }
            None => {
                let next =
                    format!("The user did not approve, and it was not done. It waits for `cofferdam approve {id}`.");
                return Ok(withheld(&site.with_workspace(move |it| it.escalation(&id)).await?.verdict, &next));
            }
        };
        let answer = match (&approved.escalation.place, call) {
            (Place::Stage { .. }, _) => landed(&Handover::from(&approved.judged)),
            (Place::Action, Call::Request(_)) => {
                plain("The user approved it. Make exactly the same call again.".to_owned())
            }
            // The approval lets only that exact action pass, and it is judged afresh.
            (Place::Action, call) => self.carry_out(call).await?,
        };
        Ok(answer.result)
    }
}

fn withheld(verdict: &Verdict, next: &str) -> CallToolResult {
    let mut content = json!(verdict);
    content["next"] = next.into();
    CallToolResult::structured_error(content)
}

fn question(Dossier { escalation, patch, effects, .. }: &Dossier) -> ElicitRequestParams {
    let (id, action) = (&escalation.id, &escalation.verdict.action);
    let effect = if escalation.place == Place::Action { "lets it pass once" } else { "lands it in your files" };
    let mut lines = vec![format!("cofferdam holds this for you ({id}): {} {}", action.kind, action.summary)];
    lines.extend(escalation.verdict.objections().map(|finding| format!("[{}] {}", finding.rule, finding.message)));
    lines.extend(escalation.why.iter().map(|why| format!("The agent says: {why}")));
    lines.push(format!("Approving {effect}."));
    lines.extend(effects.iter().cloned());
    if patch.len() > LONGEST_PATCH {
        lines.push("Only the start of the change is shown; `cofferdam review` shows all of it.".to_owned());
    }
    lines.extend(patch[..patch.floor_char_boundary(LONGEST_PATCH)].lines().map(str::to_owned));
    let message = lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n");
    let requested_schema =
        ElicitationSchema::builder().required_bool("approve").optional_string("note").build_unchecked();
    ElicitRequestParams::FormElicitationParams { meta: None, message, requested_schema }
}
