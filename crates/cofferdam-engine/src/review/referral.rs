//! Between the gate's verdict and its answer: apply what a person has approved, and open an escalation for the rest.

use std::fs;
use std::path::PathBuf;

use cofferdam_core::{ChangeSet, CommandRun, Decision, Digest, Finding, Verdict};
use cofferdam_ledger::{Context, Escalation, Filter, Grant, Place, State, now};

use super::exhibit::{Exhibit, fingerprint, work};
use crate::error::Doing;
use crate::land::Purpose;
use crate::staging::Snapshot;
use crate::workspace::new_id;
use crate::{Result, Staging, Workspace};

/// In a stage: an empty file for each state of it that was refused.
const MARKS: &str = "refused";
const RECENT_EVENTS: i64 = 200;
const RECENT_RUNS: usize = 20;

impl Staging<'_> {
    pub(crate) fn refer(
        &self,
        verdict: &mut Verdict,
        snapshot: &Snapshot,
        set: &ChangeSet,
        purpose: Purpose<'_>,
    ) -> Result<()> {
        let (workspace, context) = (self.sandbox.workspace, self.context(purpose));
        workspace.apply_grants(verdict, &context)?;
        workspace.apply_precedents(verdict, set)?;
        if let Some(approval) = purpose.approval {
            if approval.lift(verdict) {
                return Ok(());
            }
            // The person has not seen all that is objected to now, so this is a new question.
            verdict.id = new_id();
        } else if verdict.allows() {
            return self.resolve();
        }
        self.answer_to(&verdict.id);
        verdict.options = self.ways_forward(verdict);
        verdict.evidence = self.recent_runs()?;
        let exhibit = Exhibit {
            set: set.clone(),
            staged: snapshot.sealed.staged.clone(),
            branch: purpose.branch.map(str::to_owned),
            in_full: None,
        };
        let outcome: Vec<_> = work(&exhibit.staged, &snapshot.bed.layout).map(|it| (&it.path, &it.after)).collect();
        let subject = fingerprint(&(outcome, purpose.branch))?;
        self.mark(&subject)?;
        workspace.escalate(verdict, self.place(), subject, &exhibit, context)
    }

    /// The last run of each command, newest first.
    fn recent_runs(&self) -> Result<Vec<CommandRun>> {
        let (about, ledger) = (self.about()?, self.sandbox.workspace.ledger()?);
        let mut runs =
            Vec::from_iter(about.command.zip(about.status).map(|(command, status)| CommandRun { command, status }));
        let after = Some(ledger.head()? - RECENT_EVENTS);
        let events =
            ledger.latest(&Filter { kind: Some("evidence".to_owned()), after, ..Filter::default() }, RECENT_RUNS)?;
        let own = events.iter().rev().filter(|event| event.body["sandbox"] == self.sandbox.name.as_str());
        for run in own.filter_map(|event| event.part::<CommandRun>("")) {
            if runs.iter().all(|later| later.command != run.command) {
                runs.push(run);
            }
        }
        Ok(runs)
    }

    fn ways_forward(&self, verdict: &Verdict) -> Vec<String> {
        let (flag, repair) = match self.id {
            Some(_) => (format!(" --id {}", verdict.id), format!(" --amend {}", verdict.id)),
            None => (self.flag(), self.flag()),
        };
        let mut options = vec![format!("see it: cofferdam diff{flag}")];
        options.push(format!("change it: cofferdam run{repair} -- COMMAND"));
        options.extend(ways_to_a_person(verdict));
        options.push(format!("drop it: cofferdam discard{flag}"));
        options
    }

    pub(crate) fn place(&self) -> Place {
        Place::Stage { sandbox: self.sandbox.name.clone(), transaction: self.id.clone() }
    }

    fn marks(&self) -> PathBuf {
        self.stage.path().join(MARKS)
    }

    fn mark(&self, subject: &Digest) -> Result<()> {
        // If this fails for another reason than that it is there, so does the write.
        let _ = fs::create_dir(self.marks());
        fs::write(self.marks().join(subject.to_string()), "").doing("mark the stage as refused")
    }

    pub(super) fn is_marked(&self, subject: &Digest) -> bool {
        self.marks().join(subject.to_string()).exists()
    }

    /// A stage that was never refused pays one failed lookup for this.
    fn resolve(&self) -> Result<()> {
        if self.marks().exists() {
            self.sandbox.workspace.ledger()?.close_escalations(&self.place(), None, State::Resolved)?;
            cofferdam_stage::remove_tree(&self.marks())?;
        }
        Ok(())
    }
}

impl Workspace {
    pub(super) fn apply_grants(&self, verdict: &mut Verdict, context: &Context) -> Result<()> {
        if let Some(session) = context.session_or_sandbox().filter(|_| !verdict.allows()) {
            let grants = self.ledger()?.grants(session)?;
            verdict.lift(|finding| grants.iter().find(|grant| covers(grant, finding)).map(|grant| grant.by.as_str()));
        }
        Ok(())
    }

    pub(super) fn escalate(
        &self,
        verdict: &mut Verdict,
        place: Place,
        subject: Digest,
        exhibit: &Exhibit,
        context: Context,
    ) -> Result<()> {
        let ledger = self.ledger()?;
        if let Some(ruling) = ledger.rejection_of(&subject)? {
            let note = ruling.note.map(|note| format!(": {note}")).unwrap_or_default();
            verdict.options.insert(0, format!("{} has rejected exactly this before{note}", ruling.by));
        }
        let is_waiting = verdict.decision == Decision::Escalate;
        let asked = is_waiting.then(now);
        let standing = ledger.open_escalation(Escalation {
            id: verdict.id.clone(),
            state: if is_waiting { State::Waiting } else { State::Blocked },
            since: now(),
            asked,
            place,
            subject,
            exhibit: exhibit.save(&self.store)?,
            verdict: verdict.clone(),
            context,
            why: None,
            ruling: None,
        })?;
        if is_waiting && standing.asked == asked { self.notify(&standing) } else { Ok(()) }
    }
}

fn covers(grant: &Grant, finding: &Finding) -> bool {
    grant.rule == finding.rule && finding.path.as_ref().is_some_and(|path| path.starts_with(&grant.path))
}

pub(super) fn ways_to_a_person(verdict: &Verdict) -> Vec<String> {
    let id = &verdict.id;
    match verdict.decision {
        _ if verdict.objections().any(|finding| finding.firm) => Vec::new(),
        Decision::Block => vec![format!("ask for an exception: cofferdam request {id} --why REASON")],
        _ => vec![
            format!("tell the reviewer why: cofferdam request {id} --why REASON"),
            format!("a person can accept it: cofferdam approve {id}"),
        ],
    }
}
