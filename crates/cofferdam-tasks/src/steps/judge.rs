//! The handover: run the evidence, judge, and hear a person if the rules want one.

use std::collections::BTreeSet;

use cofferdam_core::{Change, Decision, count};
use cofferdam_engine::review::State as Standing;
use cofferdam_engine::{Judged, harness};

use super::{Next, Run, json};
use crate::job::{Finished, Work};
use crate::{Domain, Failure, Step};

/// Of the evidence's output, for the agent.
const LINES_SHOWN: usize = 60;
const LONGEST_LINE: usize = 400;

impl Run<'_> {
    pub(super) fn judge(&mut self) -> Result<Next, Failure> {
        let staging = self.sandbox.staging()?;
        if let Some(obstacle) = staging.obstacle()? {
            return self.send_back(&format!("It cannot be judged: {obstacle}"), &obstacle);
        }
        let printed = if self.sandbox.needs_evidence()? { self.run_evidence()? } else { String::new() };
        let Judged { verdict, set, .. } = staging.check()?;
        if !set.changes.iter().any(Change::has_content) {
            return Err(Failure::lasting(Domain::Agent, "the agent changed nothing that git would commit"));
        }
        self.keep("patch", &self.workspace.patch_to_show(&set, &mut Vec::new())?)?;
        self.keep("verdict", &json(&verdict)?)?;
        self.task.progress.change = Some(self.put(&json(&set)?)?);
        // The agent may have asked for an exception to a block.
        let is_for_a_person = verdict.decision == Decision::Escalate
            || !verdict.allows() && self.workspace.escalation(&verdict.id)?.why.is_some();
        self.task.escalation = is_for_a_person.then(|| verdict.id.clone());
        match verdict.decision {
            Decision::Allow | Decision::Observe => Ok(Next::Step(Step::Commit)),
            _ if is_for_a_person => Ok(Next::Step(Step::Review)),
            _ => {
                let rules: BTreeSet<&str> = verdict.objections().map(|finding| finding.rule.as_str()).collect();
                let reason = format!("blocked by {}", Vec::from_iter(rules).join(", "));
                self.send_back(&format!("It was blocked:\n{}{printed}", harness::findings(&verdict)), &reason)
            }
        }
    }

    /// Returns the end of what was printed, for the agent.
    fn run_evidence(&mut self) -> Result<String, Failure> {
        let Finished { outcome, log } = self.run(Work::Evidence, "")?;
        if log.is_empty() {
            return outcome.map(|()| log);
        }
        self.keep(&format!("evidence-{}.log", self.task.attempt), &log)?;
        let lines = log.lines().skip(log.lines().count().saturating_sub(LINES_SHOWN));
        let shown: String = lines.map(|line| format!("  {line:.LONGEST_LINE$}\n")).collect();
        outcome.map(|()| format!("The rules' commands ended by printing:\n{shown}"))
    }

    pub(super) fn review(&mut self) -> Result<Next, Failure> {
        let Some(id) = &self.task.escalation else { return Ok(Next::Step(Step::Judge)) };
        let escalation = self.workspace.escalation(id)?;
        match (escalation.state, escalation.ruling) {
            (Standing::Waiting, _) => Ok(Next::Park),
            (Standing::Approved, _) => Ok(Next::Step(Step::Commit)),
            (Standing::Rejected, Some(ruling)) => {
                let note = ruling.note.map(|note| format!(": {note}")).unwrap_or_default();
                let reason = format!("rejected by {}{note}", ruling.by);
                self.send_back(&format!("It was {reason}\n{}", harness::findings(&escalation.verdict)), &reason)
            }
            // A person has discarded the change.
            (Standing::Dropped, _) => {
                self.task.cancel();
                Ok(Next::Step(Step::CleanUp))
            }
            // A person has worked on the change.
            _ => Ok(Next::Step(Step::Judge)),
        }
    }

    fn send_back(&mut self, feedback: &str, reason: &str) -> Result<Next, Failure> {
        if self.task.attempt >= self.task.order.attempts {
            let attempts = count(self.task.attempt.into(), "attempt");
            return Err(Failure::lasting(Domain::Agent, format!("after {attempts}: {reason}")));
        }
        self.task.progress.feedback = Some(self.put(feedback)?);
        self.task.escalation = None;
        self.task.attempt += 1;
        Ok(Next::Step(Step::Agent))
    }
}
