//! Gathers findings: applies the policy's wording, drops repeats, caps their number and removes secrets.

use std::collections::{BTreeMap, HashMap};

use cofferdam_core::{Commit, Decision, Finding, RepoPath, Requirement, count};
use cofferdam_policy::{Rule, RuleKind, Scope};

use crate::rules::secrets;
use crate::version::fingerprint;
use crate::{Occasion, catalogue, redact};

const MAX_PER_RULE: u64 = 50;
const MAX_MESSAGE: usize = 600;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Judgement {
    pub findings: Vec<Finding>,
    /// The rules that had no objection.
    pub satisfied: Vec<String>,
    /// The rules that would object at the handover.
    pub still_required: Vec<Requirement>,
}

impl Judgement {
    /// Adds the judgement on another part of the same handover.
    pub fn include(&mut self, mut other: Self) {
        other.findings.retain(|finding| !self.findings.contains(finding));
        other.satisfied.retain(|rule| !self.satisfied.contains(rule));
        self.findings.extend(other.findings);
        self.satisfied.extend(other.satisfied);
        self.satisfied.retain(|rule| self.findings.iter().all(|finding| finding.rule != *rule));
    }
}

pub(crate) struct Report {
    occasion: Occasion,
    approvers: Vec<String>,
    still_required: Vec<Requirement>,
    findings: Vec<Finding>,
    /// What has been said already, and where in `findings` if it was not over the cap.
    said: HashMap<u64, Option<usize>>,
    /// Kept for each decision, so that mild findings never crowd out a strict one.
    counts: BTreeMap<(String, Decision), u64>,
}

impl Report {
    pub fn new(occasion: Occasion, approvers: &[String]) -> Self {
        let (still_required, findings, said, counts) = Default::default();
        Self { occasion, approvers: approvers.to_vec(), still_required, findings, said, counts }
    }

    /// `policy` is the entry that defines or tunes the finding's rule.
    pub fn add(&mut self, mut finding: Finding, policy: Option<&Rule>, commit: Option<&Commit>) {
        debug_assert!(
            policy.is_some_and(|rule| rule.kind.is_some())
                || catalogue().built_in(&finding.rule).is_none_or(|declared| finding.decision <= declared.decision),
            "`{}` is stricter than it declares, so an untrusted project could lower it",
            finding.rule
        );
        if let Some(rule) = policy {
            if self.occasion == Occasion::Write && rule.waits_for_handover() {
                return self.require(rule);
            }
            finding.decision = rule.decision.unwrap_or(finding.decision);
            finding.instead = rule.instead.clone().unwrap_or(finding.instead);
            finding.why.clone_from(&rule.why);
            let others: Vec<_> = rule.owners.iter().filter(|owner| !finding.owners.contains(owner)).cloned().collect();
            finding.owners.extend(others);
            finding.firm |= rule.scope == Scope::Managed && finding.decision == Decision::Block;
        }
        if finding.decision == Decision::Escalate
            && let Some(approver) = self.approver_of(&finding)
        {
            finding.decision = Decision::Observe;
            finding.instead = format!("Nothing: {approver} has approved it");
        }
        let gist = fingerprint((&finding.rule, finding.decision, &finding.path, &finding.message, &finding.snippet));
        if let Some(commit) = commit {
            let is_secret = finding.rule == secrets::ID;
            finding.instead = format!("{}. {}", finding.instead.trim_end_matches('.'), amending(commit, is_secret));
            finding.commit = Some(commit.id.clone());
            if let Some(&said) = self.said.get(&gist) {
                // Taking a secret out of the working tree would not be enough.
                if let Some(earlier) = said.filter(|&index| is_secret && self.findings[index].commit.is_none()) {
                    self.findings[earlier].instead = finding.instead;
                }
                return;
            }
        }
        let count = self.counts.entry((finding.rule.clone(), finding.decision)).or_default();
        *count += 1;
        let index = (*count <= MAX_PER_RULE).then_some(self.findings.len());
        self.said.insert(gist, index);
        self.findings.extend(index.map(|_| finding));
    }

    pub fn require(&mut self, rule: &Rule) {
        if rule.decision != Some(Decision::Observe) && !self.is_required(&rule.id) {
            self.still_required.push(Requirement {
                rule: rule.id.clone(),
                command: rule.kind.as_ref().and_then(RuleKind::command).map(str::to_owned),
            });
        }
    }

    /// GitHub ignores the case of a name, and often gives it without its `@`.
    fn approver_of(&self, finding: &Finding) -> Option<&String> {
        let is_owner =
            |name: &str| finding.owners.iter().any(|owner| owner.trim_start_matches('@').eq_ignore_ascii_case(name));
        self.approvers.iter().find(|approver| is_owner(approver.trim_start_matches('@')))
    }

    fn is_required(&self, id: &str) -> bool {
        self.still_required.iter().any(|required| required.rule == id)
    }

    pub fn finish<'r>(mut self, rules: impl Iterator<Item = &'r str>) -> Judgement {
        for ((rule, decision), total) in self.counts.iter().filter(|&(_, &total)| total > MAX_PER_RULE) {
            let message = format!("and {} of this rule", count(total - MAX_PER_RULE, "more finding"));
            self.findings.push(Finding::new(rule, *decision, message, "Deal with those shown, then check again"));
        }
        self.findings.iter_mut().for_each(remove_secrets);
        self.findings.sort_by_key(|finding| std::cmp::Reverse(finding.decision));
        let mut satisfied: Vec<String> = Vec::new();
        for rule in rules.filter(|rule| !self.is_required(rule)) {
            if !self.counts.keys().any(|(id, _)| id == rule) && !satisfied.iter().any(|id| id == rule) {
                satisfied.push(rule.to_owned());
            }
        }
        Judgement { findings: self.findings, satisfied, still_required: self.still_required }
    }
}

fn amending(commit: &Commit, stays_in_history: bool) -> String {
    let id = commit.id.get(..10).unwrap_or(&commit.id);
    if stays_in_history {
        format!(
            "It stays in history until commit {id} is rewritten: use `git commit --amend`, or `git rebase -i {id}^`"
        )
    } else {
        format!("It is in commit {id}: amend that, or repair it in a further commit")
    }
}

fn remove_secrets(finding: &mut Finding) {
    let optional = [&mut finding.snippet, &mut finding.why].into_iter().flatten();
    for text in optional.chain([&mut finding.message, &mut finding.instead]).chain(&mut finding.owners) {
        *text = redact(text).into_owned();
    }
    if let Some((cut, _)) = finding.message.char_indices().nth(MAX_MESSAGE) {
        finding.message.replace_range(cut.., "…");
    }
    if let Some(path) = &mut finding.path
        && let std::borrow::Cow::Owned(redacted) = redact(&path.to_str_lossy())
    {
        *path = RepoPath::new(redacted);
    }
}
