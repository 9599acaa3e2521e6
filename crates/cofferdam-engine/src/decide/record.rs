//! Brings a verdict on an action together with what people have ruled, and into the ledger.

use cofferdam_core::{ChangeSet, Proposed, Verdict};
use cofferdam_ledger::Context;

use super::Hearing;
use crate::Result;
use crate::review::{Sight, remark};
use crate::task::sandbox_name;

impl Hearing<'_> {
    pub(super) fn put_on_record(
        &self,
        verdict: &mut Verdict,
        action: &Proposed,
        changes: Option<&ChangeSet>,
        handover: bool,
    ) -> Result<()> {
        let workspace = self.workspace;
        let command = matches!(action, Proposed::Shell { .. }).then_some(verdict.action.summary.as_str());
        let context = Context { handover, ..self.context(command) };
        let sight = Sight { action: Some(action), changes };
        workspace.refer_action(verdict, &(action, &self.host.site.folder), sight, &context)?;
        let written = changes.filter(|_| verdict.allows()).map(|set| set.changes.as_slice());
        workspace.record_edit(verdict, &context, written.unwrap_or_default())
    }

    pub(super) fn context(&self, command: Option<&str>) -> Context {
        let known = self.workspace.context(self.sandbox.get().map(String::as_str), command);
        let of_task = self.proposal.task.as_deref().map(sandbox_name);
        Context {
            session: self.proposal.session.clone().or(of_task).as_deref().map(remark).or(known.session),
            prompt: self.proposal.prompt.as_deref().map(remark).or(known.prompt),
            ..known
        }
    }
}
