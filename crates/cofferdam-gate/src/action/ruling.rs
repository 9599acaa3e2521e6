use cofferdam_core::{Decision, Finding, printable};
use cofferdam_policy::Scope;

use crate::redact;

const MAX_QUOTED: usize = 160;
const MAX_STEPS: usize = 50;

/// What one entry of the policy made of an action.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// Such as `deny: Bash(rm *)`.
    pub entry: String,
    /// `None` for a built-in entry.
    pub scope: Option<Scope>,
    /// What came of it, in words.
    pub outcome: String,
}

/// What one stage made of an action. Nothing in it holds a secret.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ruling {
    pub findings: Vec<Finding>,
    pub steps: Vec<Step>,
}

impl Ruling {
    /// Whether it blocks in a way that no person can lift, so that later stages make no difference.
    pub fn is_final(&self) -> bool {
        self.findings.iter().any(|finding| finding.firm && finding.decision == Decision::Block)
    }

    pub fn note(&mut self, entry: impl Into<String>, scope: Option<Scope>, outcome: &str) {
        let step = Step { entry: redact(&entry.into()).into_owned(), scope, outcome: redact(outcome).into_owned() };
        if self.steps.len() < MAX_STEPS && !self.steps.contains(&step) {
            self.steps.push(step);
        }
    }

    pub fn object(&mut self, entry: impl Into<String>, scope: Option<Scope>, mut finding: Finding) {
        finding.message = redact(&finding.message).into_owned();
        self.note(entry, scope, &finding.decision.to_string());
        // However many there are, the strictest is kept.
        let is_strictest =
            self.findings.iter().all(|other| (other.decision, other.firm) < (finding.decision, finding.firm));
        if is_strictest || (self.findings.len() < MAX_STEPS && !self.findings.contains(&finding)) {
            self.findings.push(finding);
        }
    }
}

/// An agent's text, fit for a message.
pub(super) fn quote(text: &str) -> String {
    let text = redact(text);
    let cut = text.floor_char_boundary(MAX_QUOTED);
    format!("`{}{}`", printable(&text[..cut]), if cut < text.len() { "…" } else { "" })
}
