use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::RepoPath;

/// Ordered from the mildest to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    Allow,
    /// A finding that is only recorded. No verdict has this decision.
    Observe,
    Escalate,
    Block,
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Allow => "allow",
            Self::Observe => "observe",
            Self::Escalate => "escalate",
            Self::Block => "block",
        })
    }
}

/// What was judged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Action {
    pub kind: String,
    pub summary: String,
}

impl Action {
    pub fn new(kind: &str, summary: impl Into<String>) -> Self {
        Self { kind: kind.to_owned(), summary: summary.into() }
    }
}

/// One objection of one rule. No field holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub rule: String,
    pub decision: Decision,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub path: Option<RepoPath>,
    /// Counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// Counted from 1, in characters of `snippet`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<u32>,
    /// The text of `line`, cut if it is long.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snippet: Option<String>,
    /// The commit that brings it, when it is not in the working tree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    pub message: String,
    /// The way forward.
    pub instead: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub owners: Vec<String>,
    /// No approval lifts it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub firm: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved_by: Option<String>,
}

impl Finding {
    pub fn new(rule: &str, decision: Decision, message: impl Into<String>, instead: impl Into<String>) -> Self {
        Self {
            rule: rule.to_owned(),
            decision,
            path: None,
            line: None,
            column: None,
            snippet: None,
            commit: None,
            message: message.into(),
            instead: instead.into(),
            why: None,
            owners: Vec::new(),
            firm: false,
            approved_by: None,
        }
    }

    /// Whether it stands in the way, as opposed to being only recorded.
    pub fn objects(&self) -> bool {
        self.decision > Decision::Observe
    }
}

/// A rule that is not met yet, and will be judged at handover.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Requirement {
    pub rule: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

/// A command that cofferdam itself ran, and how it ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct CommandRun {
    pub command: String,
    pub status: i32,
}

/// The answer to an action, written for the agent that has to carry on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Verdict {
    pub version: u32,
    pub id: String,
    pub decision: Decision,
    pub action: Action,
    pub findings: Vec<Finding>,
    /// The rules that were judged and had no objection.
    pub satisfied: Vec<String>,
    pub still_required: Vec<Requirement>,
    /// The ways forward, when the decision is not to allow.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
    /// For a reviewer: the command that made a refused change, and the rules' commands that its sandbox ran lately.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<CommandRun>,
}

impl Verdict {
    pub const VERSION: u32 = 1;

    /// The strictest finding decides.
    pub fn new(id: String, action: Action, findings: Vec<Finding>) -> Self {
        Self {
            version: Self::VERSION,
            id,
            decision: strictest(&findings),
            action,
            findings,
            satisfied: Vec::new(),
            still_required: Vec::new(),
            options: Vec::new(),
            evidence: Vec::new(),
        }
    }

    pub fn allows(&self) -> bool {
        self.decision == Decision::Allow
    }

    pub fn objections(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.objects())
    }

    /// Turns each objection that `approver` has a name for into a record, unless it is firm, and decides again.
    pub fn lift<'a>(&mut self, approver: impl Fn(&Finding) -> Option<&'a str>) {
        for finding in self.findings.iter_mut().filter(|finding| finding.objects() && !finding.firm) {
            if let Some(name) = approver(finding) {
                finding.decision = Decision::Observe;
                finding.approved_by = Some(name.to_owned());
            }
        }
        self.decision = strictest(&self.findings);
    }
}

fn strictest(findings: &[Finding]) -> Decision {
    findings.iter().filter(|finding| finding.objects()).map(|finding| finding.decision).max().unwrap_or(Decision::Allow)
}
