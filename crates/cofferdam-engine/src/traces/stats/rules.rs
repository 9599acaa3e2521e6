//! How each rule has fared, and which deserve a second look.

use std::collections::BTreeMap;

use cofferdam_core::{Decision, Verdict};
use cofferdam_policy::Policy;
use serde::Serialize;

use super::Stats;

/// Fewer than these say nothing about a rule.
const ENOUGH_RULINGS: u64 = 5;
const ENOUGH_HITS: u64 = 10;
const ENOUGH_VERDICTS: u64 = 50;

/// Each number counts verdicts or rulings, however many findings they had.
#[derive(Debug, Default, Serialize)]
pub struct RuleStats {
    /// Set for the policy's own rules.
    pub kind: Option<&'static str>,
    pub blocked: u64,
    pub escalated: u64,
    pub observed: u64,
    pub approved: u64,
    pub rejected: u64,
}

#[derive(Debug, Serialize)]
pub struct Attention {
    pub rule: String,
    pub reason: &'static str,
    pub advice: String,
}

impl RuleStats {
    pub fn hits(&self) -> u64 {
        self.blocked + self.escalated + self.observed
    }
}

pub(super) fn of(policy: &Policy) -> BTreeMap<String, RuleStats> {
    let own = policy.rules.iter().filter_map(|rule| Some((rule.id.clone(), rule.kind.as_ref()?.name())));
    own.map(|(id, kind)| (id, RuleStats { kind: Some(kind), ..RuleStats::default() })).collect()
}

pub(super) fn count_verdict(rules: &mut BTreeMap<String, RuleStats>, verdict: &Verdict) {
    let mut strictest = BTreeMap::new();
    for finding in verdict.findings.iter().filter(|finding| finding.approved_by.is_none()) {
        let decision = strictest.entry(&finding.rule).or_insert(finding.decision);
        *decision = finding.decision.max(*decision);
    }
    for (rule, decision) in strictest {
        let entry = rules.entry(rule.clone()).or_default();
        *match decision {
            Decision::Block => &mut entry.blocked,
            Decision::Escalate => &mut entry.escalated,
            Decision::Observe | Decision::Allow => &mut entry.observed,
        } += 1;
    }
}

pub(super) fn needing_attention(stats: &Stats) -> Vec<Attention> {
    let verdicts = stats.verdicts.total();
    let judge = |(rule, of): (&String, &RuleStats)| {
        let (rulings, hits) = (of.approved + of.rejected, of.hits());
        let (reason, advice) = if rulings >= ENOUGH_RULINGS && of.approved * 10 >= rulings * 9 {
            ("nearly always approved", format!("{} of {rulings} rulings; narrow it, or only observe it", of.approved))
        } else if hits >= ENOUGH_HITS && hits * 20 >= verdicts {
            (
                "hit again and again",
                format!("{hits} of {verdicts} verdicts; tell agents of it beforehand, or give it a better `instead`"),
            )
        } else if hits == 0 && verdicts >= ENOUGH_VERDICTS {
            ("never hit", format!("not in {verdicts} verdicts; check that its paths still match"))
        } else {
            return None;
        };
        Some(Attention { rule: rule.clone(), reason, advice })
    };
    stats.by_rule.iter().filter_map(judge).collect()
}
