//! Small events that only `log`, `stats` and `receipt` read.

use cofferdam_core::RepoPath;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::events::Label;
use crate::ledger::{append, append_labelled};
use crate::{Context, Ledger, Result};

/// A comment about drift, from a review that took place elsewhere.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comment {
    pub body: String,
    pub path: Option<RepoPath>,
    pub rule: Option<String>,
}

impl Ledger {
    pub fn record_comment(&self, id: &str, comment: &Comment) -> Result<()> {
        let labels = [comment.path.as_ref().map(Label::Path), comment.rule.as_deref().map(Label::Rule)];
        let labels: Vec<_> = labels.into_iter().flatten().collect();
        self.with(|connection| append_labelled(connection, "comment", id, comment, &labels).map(drop))
    }

    /// Records the hosts that a sandbox has connected to.
    pub fn record_contacts(&self, hosts: &[String], context: &Context) -> Result<()> {
        let (body, labels) = (json!({ "hosts": hosts, "context": context }), context.label());
        self.with(|connection| append_labelled(connection, "contact", "", &body, labels.as_slice()).map(drop))
    }

    /// Records that a kept change was dropped for its age.
    pub fn record_expiry(&self, id: &str, context: &Context) -> Result<()> {
        let (body, labels) = (json!({ "context": context }), context.label());
        self.with(|connection| append_labelled(connection, "expiry", id, &body, labels.as_slice()).map(drop))
    }

    /// Records that something on the side went wrong, where nobody is there to be told.
    pub fn record_failure(&self, id: &str, message: &str) -> Result<()> {
        self.with(|connection| append(connection, "failure", id, &json!({ "message": message })).map(drop))
    }
}
