//! Brings a verdict on an action together with what people have ruled, and into the ledger.

use cofferdam_core::{ChangeSet, Proposed, Verdict};
use cofferdam_ledger::Context;

use super::Hearing;
use crate::Result;
use crate::review::{Sight, remark};

impl Hearing<'_> {
    /// Returns what reviewers have left for this session.
    pub(super) fn put_on_record(
        &self,
        verdict: &mut Verdict,
        action: &Proposed,
        changes: Option<&ChangeSet>,
    ) -> Result<Vec<String>> {
        let Self { workspace, proposal, .. } = self;
        let command = matches!(action, Proposed::Shell { .. }).then_some(verdict.action.summary.as_str());
        let known = workspace.context(None, command);
        let context = Context {
            session: proposal.session.as_deref().map(remark).or(known.session),
            prompt: proposal.prompt.as_deref().map(remark).or(known.prompt),
            ..known
        };
        let sight = Sight { action: Some(action), changes };
        workspace.refer_action(verdict, &(action, &self.host.site.folder), sight, &context)?;
        let written = changes.filter(|_| verdict.allows()).map(|set| set.changes.as_slice());
        workspace.ledger()?.record_edit(verdict, &context, written.unwrap_or_default())?;
        Ok(workspace.take_notes(&context))
    }
}
