//! Measures rework, not blocks.

mod figures;
mod rework;
mod rules;

use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;

use cofferdam_core::{Change, Decision, Finding, RepoPath, Verdict};
use cofferdam_ledger::{Answer, Context, Escalation, Event, Filter, Landing, State};
use cofferdam_policy::Policy;
use serde::Serialize;

pub use self::figures::Figure;
use self::rework::Landed;
pub use self::rules::{Attention, RuleStats};
use super::timestamp;
use crate::{Result, Workspace};

const LONGEST_PUSH_MS: i64 = 10 * 60 * 1000;

#[derive(Debug, Default, Serialize)]
pub struct Stats {
    pub since: String,
    pub verdicts: Tally,
    pub by_day: BTreeMap<String, Tally>,
    /// By the kind of action.
    pub by_kind: BTreeMap<String, Tally>,
    pub by_rule: BTreeMap<String, RuleStats>,
    pub handovers_with_passing_tests: Share,
    pub blocks_resolved_alone: Share,
    pub waiting: Waiting,
    pub landings_undone: Share,
    pub landings_reverted: Share,
    pub landings_fixed_later: Share,
    pub drift: Drift,
    pub attention: Vec<Attention>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Tally {
    pub allowed: u64,
    pub escalated: u64,
    pub blocked: u64,
}

/// With a `whole` of 0 there is no data, and `share` is null.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Share {
    pub part: u64,
    pub whole: u64,
    pub share: Option<f64>,
}

#[derive(Debug, Default, Serialize)]
pub struct Waiting {
    pub now: u64,
    /// From the question to the ruling.
    pub median_ms: Option<i64>,
    pub longest_ms: Option<i64>,
}

#[derive(Debug, Default, Serialize)]
pub struct Drift {
    pub rulings: u64,
    pub tagged: u64,
    pub imported: u64,
}

impl Tally {
    pub fn total(&self) -> u64 {
        self.allowed + self.escalated + self.blocked
    }

    fn add(&mut self, decision: Decision) {
        *match decision {
            Decision::Allow | Decision::Observe => &mut self.allowed,
            Decision::Escalate => &mut self.escalated,
            Decision::Block => &mut self.blocked,
        } += 1;
    }
}

impl Share {
    pub fn of(part: u64, whole: u64) -> Self {
        Self { part, whole, share: (whole > 0).then(|| part as f64 / whole as f64) }
    }

    fn add(&mut self, counts: bool) {
        *self = Self::of(self.part + u64::from(counts), self.whole + 1);
    }
}

/// One pass over the events.
struct Survey<'a> {
    policy: &'a Policy,
    stats: Stats,
    landings: Vec<Landed>,
    /// When each path, and each session, last got a change through with no person.
    last_written: HashMap<RepoPath, i64>,
    last_productive: HashMap<String, i64>,
    /// When each rule last had no objection to a handover.
    last_satisfied: HashMap<String, i64>,
    /// When a command that hands over was allowed, until its push reaches the relay.
    push_underway: Option<i64>,
}

impl Workspace {
    pub fn stats(&self, since: i64) -> Result<Stats> {
        let (policy, ledger) = (self.policy()?, self.ledger()?);
        let waiting = Waiting { now: self.queue()?.len() as u64, ..Waiting::default() };
        let stats = Stats { since: timestamp(since), by_rule: rules::of(policy), waiting, ..Stats::default() };
        let mut survey = Survey {
            policy,
            stats,
            landings: Vec::new(),
            last_written: HashMap::new(),
            last_productive: HashMap::new(),
            last_satisfied: HashMap::new(),
            push_underway: None,
        };
        ledger.forwards(&Filter { since: Some(since), ..Filter::default() }, |event| {
            survey.event(&event);
            ControlFlow::Continue(())
        })?;
        survey.escalations(&ledger.escalations_since(since)?);
        let Survey { mut stats, landings, .. } = survey;
        self.measure_rework(&landings, since, &mut stats);
        stats.attention = rules::needing_attention(&stats);
        Ok(stats)
    }
}

impl Survey<'_> {
    fn event(&mut self, event: &Event) -> Option<()> {
        match event.kind.as_str() {
            "verdict" => {
                let (verdict, context): (Verdict, Context) = (event.part("/verdict")?, event.part("/context")?);
                self.verdict(&verdict, event.at);
                if context.handover {
                    self.handover(&verdict, event.at);
                }
                if verdict.findings.iter().all(|finding| finding.approved_by.is_none()) {
                    self.written(&event.part::<Vec<Change>>("/changes")?, &context, event.at);
                }
            }
            "landing" => {
                let landing: Landing = event.part("")?;
                if landing.approval.is_none() && landing.undoes.is_empty() {
                    self.written(&landing.changes, &landing.context, event.at);
                }
                self.landings.push(Landed::new(landing, event.at));
            }
            "comment" => self.stats.drift.imported += 1,
            _ => {}
        }
        Some(())
    }

    fn written(&mut self, changes: &[Change], context: &Context, at: i64) {
        self.last_written.extend(changes.iter().map(|change| (change.path.clone(), at)));
        self.last_productive.extend(context.session_or_sandbox().map(|session| (session.to_owned(), at)));
    }

    fn verdict(&mut self, verdict: &Verdict, at: i64) {
        let stats = &mut self.stats;
        let day = timestamp(at).chars().take_while(|&character| character != 'T').collect();
        let (day, kind) = (stats.by_day.entry(day), stats.by_kind.entry(verdict.action.kind.clone()));
        for tally in [&mut stats.verdicts, day.or_default(), kind.or_default()] {
            tally.add(verdict.decision);
        }
        rules::count_verdict(&mut stats.by_rule, verdict);
    }

    fn handover(&mut self, verdict: &Verdict, at: i64) {
        self.last_satisfied.extend(verdict.satisfied.iter().map(|rule| (rule.clone(), at)));
        // A push from a harness is judged twice: as a command, and again in the relay.
        let announced = self.push_underway.take();
        match verdict.action.kind.as_str() {
            "push" if announced.is_some_and(|then| at - then < LONGEST_PUSH_MS) => return,
            "shell" if verdict.allows() => self.push_underway = Some(at),
            _ => {}
        }
        let testing =
            self.policy.rules.iter().filter(|rule| rule.kind.as_ref().is_some_and(|kind| kind.command().is_some()));
        let has_failed = testing.clone().any(|rule| verdict.findings.iter().any(|finding| finding.rule == rule.id));
        if has_failed || testing.into_iter().any(|rule| verdict.satisfied.contains(&rule.id)) {
            self.stats.handovers_with_passing_tests.add(!has_failed);
        }
    }

    fn escalations(&mut self, escalations: &[Escalation]) {
        let mut waits = Vec::new();
        for escalation in escalations {
            if escalation.verdict.decision == Decision::Block && escalation.state != State::Superseded {
                let is_resolved =
                    escalation.asked.is_none() && escalation.ruling.is_none() && self.got_past(escalation);
                self.stats.blocks_resolved_alone.add(is_resolved);
            }
            let Some(ruling) = &escalation.ruling else { continue };
            waits.extend(escalation.asked.map(|asked| ruling.at - asked));
            self.stats.drift.rulings += 1;
            self.stats.drift.tagged += u64::from(ruling.drift);
            for rule in escalation.rules() {
                let entry = self.stats.by_rule.entry(rule.to_owned()).or_default();
                *if ruling.answer == Answer::Approved { &mut entry.approved } else { &mut entry.rejected } += 1;
            }
        }
        waits.sort_unstable();
        self.stats.waiting.median_ms = waits.get(waits.len() / 2).copied();
        self.stats.waiting.longest_ms = waits.last().copied();
    }

    /// An agent may repair the change that was kept, make it again, or do without a command that was refused.
    fn got_past(&self, block: &Escalation) -> bool {
        let is_overcome = |finding: &Finding| {
            let last = match &finding.path {
                _ if block.context.handover && self.last_satisfied.get(&finding.rule) >= Some(&block.since) => {
                    return true;
                }
                Some(path) => self.last_written.get(path),
                None if block.context.handover => None,
                None => block.context.session_or_sandbox().and_then(|session| self.last_productive.get(session)),
            };
            last >= Some(&block.since)
        };
        block.state == State::Resolved || block.verdict.objections().all(is_overcome)
    }
}
