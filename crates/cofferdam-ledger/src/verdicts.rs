use std::path::Path;

use cofferdam_core::{Change, Decision, RepoPath, Verdict};
use serde::{Deserialize, Serialize};

use crate::error::Step;
use crate::events::Label;
use crate::inbox::Inbox;
use crate::ledger::Record;
use crate::{Ledger, LedgerError, Result};

/// Where something was done, and on whose behalf.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Context {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// The task whose change this is. Such a change goes to the task's branch, and never into the checkout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// What the user had last asked of the agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    /// The work was leaving the agent.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub handover: bool,
}

impl Context {
    /// Work that no harness has named a session for counts as its sandbox's.
    pub fn session_or_sandbox(&self) -> Option<&str> {
        self.session.as_deref().or(self.sandbox.as_deref())
    }

    pub(crate) fn label(&self) -> Option<Label<'_>> {
        self.session_or_sandbox().map(Label::Session)
    }
}

#[derive(Serialize)]
struct Body<'a> {
    verdict: &'a Verdict,
    context: &'a Context,
    #[serde(skip_serializing_if = "<[Change]>::is_empty")]
    changes: &'a [Change],
}

impl Ledger {
    pub fn record_verdict(&self, verdict: &Verdict, context: &Context) -> Result<()> {
        self.record_edit(verdict, context, &[])
    }

    /// For a verdict that lets a harness's own tool make `changes`, of which no landing will tell.
    pub fn record_edit(&self, verdict: &Verdict, context: &Context, changes: &[Change]) -> Result<()> {
        self.with(|connection| record_of(verdict, context, changes)?.insert(connection).map(drop))
    }

    /// Like [`record_edit`](Self::record_edit), but seldom opens the ledger at `path`. Its folder must exist.
    pub fn post(path: &Path, verdict: &Verdict, context: &Context, changes: &[Change]) -> Result<()> {
        match record_of(verdict, context, changes).and_then(|record| Inbox::of(path).add(&record)) {
            Ok(true) => Ok(()),
            Ok(false) => Self::open(path)?.record_edit(verdict, context, changes),
            Err(cause) => Err(LedgerError::new(path, cause)),
        }
    }
}

fn record_of(verdict: &Verdict, context: &Context, changes: &[Change]) -> Step<Record> {
    let mut labels = labels_of(verdict, context);
    labels.extend(changes.iter().map(|change| Label::Path(&change.path)));
    labels.extend((!verdict.allows()).then_some(Label::Decision(verdict.decision)));
    let is_observed = verdict.findings.iter().any(|finding| finding.decision == Decision::Observe);
    labels.extend(is_observed.then_some(Label::Decision(Decision::Observe)));
    let file = RepoPath::from(verdict.action.summary.as_str());
    labels.extend(["write", "read"].contains(&verdict.action.kind.as_str()).then_some(Label::Path(&file)));
    Record::new("verdict", &verdict.id, &Body { verdict, context, changes }, &labels)
}

/// The session, and each finding's rule and path.
pub(crate) fn labels_of<'a>(verdict: &'a Verdict, context: &'a Context) -> Vec<Label<'a>> {
    let rules = verdict.findings.iter().map(|finding| Label::Rule(&finding.rule));
    let paths = verdict.findings.iter().filter_map(|finding| finding.path.as_ref().map(Label::Path));
    rules.chain(paths).chain(context.label()).collect()
}
