//! Judges an action before it runs: permissions, hooks, auto rules, the classifier, and then what it would write.

mod change;
mod classifier;
mod hooks;
mod listing;
mod record;
mod staged;
mod surroundings;
mod unsandboxed;

use std::cell::OnceCell;
use std::ffi::OsString;

use cofferdam_core::{Action, ChangeSet, Decision, Proposal, Proposed, Verdict};
use cofferdam_gate::Judgement;
use cofferdam_gate::action::{ActionGate, Reading, Ruling};
use cofferdam_policy::{Enforcement, Policy};

pub use self::listing::PolicyEntry;
pub(crate) use self::staged::Backdrop;
use self::surroundings::Host;
pub(crate) use self::surroundings::real_path;
pub(crate) use self::unsandboxed::{OnHost, UNSANDBOXED};
use crate::judge::summary;
use crate::workspace::new_id;
use crate::{Result, Workspace};

const LONGEST_SUMMARY: usize = 2000;
/// These stand in for the sandbox, which a trial period doesn't switch off.
const NEVER_ONLY_OBSERVED: [&str; 3] = ["person-only", "hidden-path", "unsandboxed"];

/// One phase of a decision. Those after a block that nobody can lift are not reached.
#[derive(Debug)]
pub struct Phase {
    pub name: &'static str,
    pub ruling: Ruling,
}

#[derive(Debug)]
pub struct Decided {
    pub verdict: Verdict,
    /// What is to run in place of the proposed action, if a hook rewrote it. The verdict is on this.
    pub rewritten: Option<Proposed>,
    /// The program and arguments to run on the host, if the command is allowed and `sandbox.unsandboxed` lists it.
    pub host_command: Option<Vec<OsString>>,
    /// What hooks want the agent to know.
    pub notes: Vec<String>,
    /// The programs that a shell command would run, quoted for a message.
    pub commands: Vec<String>,
    pub phases: Vec<Phase>,
}

/// One decision in progress.
struct Hearing<'a> {
    workspace: &'a Workspace,
    policy: &'a Policy,
    proposal: &'a Proposal,
    host: &'a Host<'a>,
    gate: ActionGate<'a>,
    /// Set for an action that comes from a server's client.
    sandbox: OnceCell<String>,
    backdrop: OnceCell<Backdrop>,
}

/// An action, read once for all phases.
struct Subject {
    reading: Reading,
    written: Option<ChangeSet>,
}

impl Workspace {
    /// Gives and records the verdict on an action. Hooks run; the action doesn't.
    pub fn decide(&self, proposal: &Proposal) -> Result<Decided> {
        self.hear(proposal, |hearing| {
            let mut decided = hearing.decide(true)?;
            decided.notes.extend(self.take_notes(&hearing.context(None)));
            Ok(decided)
        })
    }

    /// Like [`decide`](Self::decide), but what reviewers have left for the session stays where it is.
    pub(crate) fn decide_call(&self, proposal: &Proposal) -> Result<Decided> {
        self.hear(proposal, |hearing| hearing.decide(true))
    }

    /// Like [`decide`](Self::decide), for a question that is only supposed: nobody is asked, and no approval is used up.
    pub fn explain(&self, proposal: &Proposal) -> Result<Decided> {
        self.hear(proposal, |hearing| hearing.decide(false))
    }

    /// Runs the post-tool hooks on an action that has been carried out, and returns what they want the agent to know.
    /// `response` is the tool's result, as the harness gives it.
    pub fn after_action(&self, proposal: &Proposal, response: &serde_json::Value) -> Result<Vec<String>> {
        self.hear(proposal, |hearing| Ok(hearing.run_post_tool_hooks(response)))
    }

    fn hear<T>(&self, proposal: &Proposal, work: impl FnOnce(&Hearing<'_>) -> Result<T>) -> Result<T> {
        let policy = self.policy()?;
        let host = Host::new(self, policy, proposal.cwd.as_deref())?;
        let gate = ActionGate::new(policy, &host.site, &host);
        work(&Hearing {
            workspace: self,
            policy,
            proposal,
            host: &host,
            gate,
            sandbox: OnceCell::new(),
            backdrop: OnceCell::new(),
        })
    }
}

impl Hearing<'_> {
    fn read(&self, action: Proposed) -> Result<Subject> {
        let written = self.written_by(&action)?;
        let files = written.iter().flat_map(|set| &set.changes).filter(|change| change.has_content());
        let paths: Vec<_> = files.map(|change| change.path.clone()).collect();
        Ok(Subject { reading: self.gate.read(action, &paths), written })
    }

    fn decide(&self, is_meant: bool) -> Result<Decided> {
        let mut subject = self.read(self.proposal.action.clone())?;
        let mut phases = vec![Phase { name: "permissions", ruling: self.gate.permissions(&subject.reading) }];
        let is_open = |phases: &[Phase]| !phases.iter().any(|phase| phase.ruling.is_final());
        let (mut notes, mut standing, mut host_command) = (Vec::new(), Judgement::default(), None);
        if is_open(&phases) {
            phases.push(Phase { name: "hooks", ruling: self.run_pre_tool_hooks(&mut subject, &mut notes)? });
        }
        let Subject { reading, written } = &subject;
        if is_open(&phases) {
            phases.push(Phase { name: "auto", ruling: self.gate.auto(reading, self.proposal.prompt.as_deref())? });
        }
        if is_open(&phases) {
            phases.extend(self.classify(reading).map(|ruling| Phase { name: "classifier", ruling }));
        }
        if let Some(written) = written.as_ref().filter(|_| is_open(&phases)) {
            phases.push(Phase { name: "rules", ruling: self.judge_change(written, &mut standing)? });
        }
        if is_open(&phases) {
            phases
                .extend(self.judge_handovers(reading, &mut standing)?.map(|ruling| Phase { name: "handover", ruling }));
        }
        if is_open(&phases) && !self.policy.sandbox.unsandboxed.is_empty() {
            let mut ruling = Ruling::default();
            host_command = self.gate.unsandboxed(reading, &mut ruling);
            phases.push(Phase { name: "sandbox", ruling });
        }
        let Judgement { satisfied, still_required, .. } = standing;
        let mut verdict = Verdict { satisfied, still_required, ..self.verdict(&subject, &phases) };
        if is_meant {
            let is_handover = phases.iter().any(|phase| phase.name == "handover");
            self.put_on_record(&mut verdict, reading.action(), written.as_ref(), is_handover)?;
        }
        let host_command =
            host_command.filter(|_| verdict.findings.iter().all(|finding| finding.approved_by.is_some()));
        Ok(Decided {
            rewritten: Some(reading.action()).filter(|action| **action != self.proposal.action).cloned(),
            host_command: host_command.map(|words| self.workspace.with_host_program(words)).transpose()?,
            commands: reading.commands().take(50).collect(),
            verdict,
            notes,
            phases,
        })
    }

    fn verdict(&self, subject: &Subject, phases: &[Phase]) -> Verdict {
        let mut findings: Vec<_> = phases.iter().flat_map(|phase| phase.ruling.findings.clone()).collect();
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.decision));
        for finding in findings.iter_mut().filter(|_| self.policy.enforcement == Enforcement::Observe) {
            if !NEVER_ONLY_OBSERVED.contains(&finding.rule.as_str()) {
                finding.decision = Decision::Observe;
            }
        }
        let action = subject.reading.action();
        let summary = match (action, &subject.written) {
            (
                Proposed::Shell { command: text } | Proposed::Fetch { url: text } | Proposed::Mcp { tool: text, .. },
                _,
            ) => text.clone(),
            (_, Some(written)) => summary(written),
            (Proposed::Write { path, .. } | Proposed::Read { path }, None) => path.clone(),
            (Proposed::Patch { .. }, None) => String::new(),
        };
        let mut summary = cofferdam_gate::redact(&summary).into_owned();
        summary.truncate(summary.floor_char_boundary(LONGEST_SUMMARY));
        Verdict::new(new_id(), Action::new(action.kind(), summary), findings)
    }
}
