//! Lands the inverse of a landing. What the user has edited since is merged, as in any landing.

use cofferdam_core::{Action, ChangeSet, Conflict, count};
use cofferdam_gate::Occasion;
use cofferdam_ledger::{Landing, LedgerError};
use cofferdam_stage::git::Repository;
use cofferdam_stage::{Extras, Inverse, Plan};

use crate::judge::Case;
use crate::land::{Sequel, WorkspaceLock, entry_for, retrying};
use crate::workspace::new_id;
use crate::{EngineError, Judged, Result, Workspace};

const INSTEAD: &str =
    "Be on the branch where it landed, and undo the later landings first; or take this change back by hand";

impl Workspace {
    /// Takes back the landing `id`, or the last one that changed more than artefacts. Only a conflict can stop it.
    pub fn undo(&self, id: Option<&str>) -> Result<Judged> {
        let held = self.lock()?;
        let landing = self.landing_to_undo(id)?;
        self.take_back(&held, format!("{}: {}", landing.id, landing.summary), &[landing])
    }

    /// Takes back every landing after `id`, all or none.
    pub fn undo_to(&self, id: &str) -> Result<Judged> {
        let held = self.lock()?;
        let landings = self.ledger()?.undoable_after(id)?;
        if landings.is_empty() {
            return Err(EngineError::NothingToUndo);
        }
        self.take_back(&held, format!("{} after {id}", count(landings.len() as u64, "landing")), &landings)
    }

    /// `landings` come newest first.
    fn take_back(&self, held: &WorkspaceLock, summary: String, landings: &[Landing]) -> Result<Judged> {
        let inverse = Inverse::of(landings.iter().flat_map(|landing| &landing.changes), &self.layout, &self.store)?;
        let (bed, own_id) = (self.bed()?, new_id());

        retrying(|| {
            let repository = Repository::new(&self.layout, &self.store);
            let mut plan = Plan::new(&inverse.staged, &[], &bed.destination(&self.store), &repository)?;
            plan.set.conflicts.extend(inverse.conflicts.iter().cloned());
            // What follows the reason is advice for a staged change.
            for Conflict { reason, .. } in &mut plan.set.conflicts {
                reason.truncate(reason.find("; ").unwrap_or(reason.len()));
            }
            let case = Case::new(self, self.policy()?, &bed.tree, &repository, Occasion::Write);
            let conflicts = ChangeSet { conflicts: plan.set.conflicts.clone(), ..ChangeSet::default() };
            let mut verdict = case.judge(own_id.clone(), &conflicts)?;
            verdict.action = Action::new("undo", &summary);
            verdict.satisfied.retain(|rule| rule == cofferdam_gate::MERGE_CONFLICT);
            for finding in &mut verdict.findings {
                finding.instead = INSTEAD.to_owned();
            }
            self.record(&verdict, None, None)?;
            let mut notices = Vec::new();
            if verdict.allows() {
                let entry = entry_for(&verdict, &plan, None, &self.layout).unwrap_or_default();
                let entry =
                    Landing { id: own_id.clone(), undoes: landings.iter().map(|it| it.id.clone()).collect(), ..entry };
                notices = self.land(held, &plan, &Extras::default(), &bed, Sequel::new(Some(entry), None), None)?;
            }
            Ok(Judged { verdict, set: plan.set, notices })
        })
    }

    fn landing_to_undo(&self, id: Option<&str>) -> Result<Landing> {
        let ledger = self.ledger()?;
        let Some(id) = id else { return ledger.last_undoable()?.ok_or(EngineError::NothingToUndo) };
        if ledger.is_undone(id)? {
            return Err(EngineError::AlreadyUndone(id.to_owned()));
        }
        Ok(ledger.landing(id)?.ok_or_else(|| LedgerError::NoSuchLanding(id.to_owned()))?)
    }
}
