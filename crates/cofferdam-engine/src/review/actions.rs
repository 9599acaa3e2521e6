//! Escalations about what is only proposed. An approval lets that exact action pass, once.

use cofferdam_core::{ChangeSet, Proposed, Verdict};
use cofferdam_ledger::{Answer, Context, Place};
use serde::Serialize;

use super::Reviewer;
use super::approval::has_seen_all;
use super::exhibit::{Exhibit, fingerprint};
use super::referral::ways_to_a_person;
use crate::{Result, Workspace};

/// What a person is shown of an action.
pub(crate) struct Sight<'a> {
    pub action: Option<&'a Proposed>,
    pub changes: Option<&'a ChangeSet>,
}

impl Workspace {
    /// `subject` is all that makes the action this one and no other.
    pub(crate) fn refer_action(
        &self,
        verdict: &mut Verdict,
        subject: &impl Serialize,
        sight: Sight<'_>,
        context: &Context,
    ) -> Result<()> {
        self.apply_grants(verdict, context)?;
        sight.changes.map_or(Ok(()), |set| self.apply_precedents(verdict, set))?;
        if verdict.allows() {
            return Ok(());
        }
        let subject = fingerprint(subject)?;
        let is_liftable = !verdict.objections().any(|finding| finding.firm);
        let pass = self.ledger()?.take_pass(&subject, |approved| is_liftable && has_seen_all(approved, verdict))?;
        if let Some(ruling) = pass.and_then(|approved| approved.ruling) {
            verdict.lift(|_| Some(&ruling.by));
            return Ok(());
        }
        verdict.options = ways_to_a_person(verdict);
        let exhibit = Exhibit {
            set: sight.changes.cloned().unwrap_or_default(),
            in_full: sight.action.and_then(|action| in_full(action, verdict, sight.changes.is_some())),
            ..Exhibit::default()
        };
        self.escalate(verdict, Place::Action, subject, &exhibit, context.clone())
    }

    /// The person agreed in the harness's own prompt and the action has run, so no pass is left over.
    pub(crate) fn approve_what_ran(&self, id: &str, reviewer: &Reviewer) -> Result<()> {
        let ledger = self.ledger()?;
        if let Some(escalation) = ledger.escalation(id)?
            && ledger.rule(&reviewer.ruling(&escalation, Answer::Approved))?
        {
            ledger.take_pass(&escalation.subject, |approved| approved.id == escalation.id)?;
        }
        Ok(())
    }
}

/// What neither the verdict's summary nor a patch shows.
fn in_full(action: &Proposed, verdict: &Verdict, has_patch: bool) -> Option<String> {
    match action {
        Proposed::Shell { command: text } | Proposed::Fetch { url: text } => {
            Some(text.clone()).filter(|text| cofferdam_gate::redact(text) != verdict.action.summary)
        }
        Proposed::Mcp { arguments, .. } => Some(format!("arguments {arguments}")),
        Proposed::Write { content, .. } if !has_patch => Some(format!("content {content}")),
        Proposed::Write { .. } | Proposed::Patch { .. } | Proposed::Read { .. } => None,
    }
}
