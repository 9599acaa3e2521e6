//! From a sealed stage to the working tree: merge, judge, land.

mod branch;
mod journal;
mod links;

use cofferdam_core::{ChangeSet, Decision, Verdict};
use cofferdam_gate::Occasion;
use cofferdam_stage::git::Repository;
use cofferdam_stage::{Extras, Inventory, Plan, StageLock};

pub(crate) use self::journal::{Disposal, Receipt, WorkspaceLock, entry_for, retrying};
use crate::bed::Bed;
use crate::judge::Case;
use crate::staging::Snapshot;
use crate::workspace::new_id;
use crate::{Judged, Result, Staging, clone};

/// Why a stage is being judged.
#[derive(Clone, Copy)]
pub(crate) struct Purpose<'a> {
    pub id: &'a str,
    pub occasion: Occasion,
    pub command: Option<&'a str>,
}

impl Staging<'_> {
    /// Judges what is staged, merged with the tree as it is now.
    pub fn check(&self) -> Result<Judged> {
        let snapshot = self.snapshot(&self.lock()?)?.whole()?;
        let command = self.about()?.command;
        let purpose = Purpose { id: &new_id(), occasion: Occasion::Handover, command: command.as_deref() };
        Ok(Judged { notices: self.warnings()?, ..self.weigh(&snapshot, purpose)? })
    }

    pub(crate) fn weigh(&self, snapshot: &Snapshot, purpose: Purpose<'_>) -> Result<Judged> {
        let (workspace, destination) = (self.sandbox.workspace, self.sandbox.workspace.bed()?);
        let repository = Repository::new(&workspace.layout, &workspace.store);
        let (plan, _) = self.plan(snapshot, &destination, &repository)?;
        let verdict = self.judge(&plan.set, &destination, &repository, purpose)?;
        Ok(Judged { verdict, set: plan.set, notices: Vec::new() })
    }

    /// Judges what is staged, and lands it if that is allowed.
    pub fn apply(&self) -> Result<Judged> {
        let command = self.about()?.command;
        let warnings = self.warnings()?;
        let purpose = Purpose { id: &new_id(), occasion: Occasion::Handover, command: command.as_deref() };
        let mut judged = self.land(None, purpose)?;
        judged.notices.extend(warnings);
        Ok(judged)
    }

    pub(crate) fn preview(&self, snapshot: &Snapshot) -> Result<ChangeSet> {
        let workspace = self.sandbox.workspace;
        Ok(self.plan(snapshot, &workspace.bed()?, &Repository::new(&workspace.layout, &workspace.store))?.0.set)
    }

    /// `private` is a snapshot that nobody can have outdated, which saves sealing again.
    pub(crate) fn land(&self, private: Option<Snapshot>, purpose: Purpose<'_>) -> Result<Judged> {
        let workspace = self.sandbox.workspace;
        let held = workspace.lock()?;
        let lock = self.lock_as_it_is()?;
        let snapshot = private.map_or_else(|| self.snapshot(&lock), Ok)?.whole()?;
        let destination = workspace.bed()?;
        retrying(|| {
            let repository = Repository::new(&workspace.layout, &workspace.store);
            let (plan, inventory) = self.plan(&snapshot, &destination, &repository)?;
            let verdict = self.judge(&plan.set, &destination, &repository, purpose)?;
            let mut notices = Vec::new();
            if verdict.allows() {
                let landing =
                    Delivery { staging: self, held: &held, lock: &lock, snapshot: &snapshot, inventory: &inventory };
                notices = landing.make(&plan, &destination, &verdict, purpose)?;
                notices.extend(links::into_private_folders(workspace, &snapshot.bed, &inventory)?);
            }
            Ok(Judged { verdict, set: plan.set, notices })
        })
    }

    fn plan(&self, snapshot: &Snapshot, destination: &Bed, repository: &Repository<'_>) -> Result<(Plan, Inventory)> {
        let (workspace, sealed) = (self.sandbox.workspace, &snapshot.sealed);
        let to = destination.destination(&workspace.store);
        let inventory = sealed.artefacts.inventory(&self.stage, &snapshot.bed.tree)?;
        if self.sandbox.is_clone() {
            return Ok((
                Plan::new(&clone::for_workspace(&sealed.staged, &workspace.layout), &[], &to, repository)?,
                inventory,
            ));
        }
        let mut plan = Plan::new(&sealed.staged, &sealed.artefacts.removed, &to, repository)?;
        plan.set.artefacts = inventory.count;
        Ok((plan, inventory))
    }

    fn judge(&self, set: &ChangeSet, tree: &Bed, repository: &Repository<'_>, purpose: Purpose<'_>) -> Result<Verdict> {
        let workspace = self.sandbox.workspace;
        let case = Case {
            workspace,
            policy: workspace.policy()?,
            tree: &tree.tree,
            repository,
            history_is_exempt: true,
            scope: &self.about()?.scope,
            occasion: purpose.occasion,
        };
        let mut verdict = case.judge(purpose.id.to_owned(), set)?;
        if !verdict.allows() {
            self.answer_to(&verdict.id);
            verdict.options = self.ways_forward(&verdict);
        }
        if set.needs_judging() {
            workspace.record(&verdict, Some(&self.sandbox.name), purpose.command)?;
        }
        Ok(verdict)
    }

    fn ways_forward(&self, verdict: &Verdict) -> Vec<String> {
        let (flag, repair) = match self.id {
            Some(_) => (format!(" --id {}", verdict.id), format!(" --amend {}", verdict.id)),
            None => (self.flag(), self.flag()),
        };
        let mut options = vec![format!("see it: cofferdam diff{flag}")];
        if verdict.decision == Decision::Escalate {
            options.push(format!("a person who agrees with it can take it: cofferdam diff{flag} | git apply"));
        }
        options.push(format!("change it: cofferdam run{repair} -- COMMAND"));
        options.push(format!("drop it: cofferdam discard{flag}"));
        options
    }
}

/// An allowed change on its way into the tree.
struct Delivery<'a> {
    staging: &'a Staging<'a>,
    held: &'a WorkspaceLock,
    lock: &'a StageLock,
    snapshot: &'a Snapshot,
    inventory: &'a Inventory,
}

impl Delivery<'_> {
    fn make(&self, plan: &Plan, destination: &Bed, verdict: &Verdict, purpose: Purpose<'_>) -> Result<Vec<String>> {
        let Self { staging, held, lock, snapshot, inventory } = *self;
        let (workspace, sealed) = (staging.sandbox.workspace, &snapshot.sealed);
        let entry = entry_for(verdict, plan, purpose.command, &workspace.layout);
        let disposal = Some(match (snapshot.is_live, &staging.id) {
            (true, _) => Disposal::Settle { outcome: sealed.outcome(), moment: sealed.moment },
            (false, Some(_)) => Disposal::Remove,
            (false, None) => Disposal::Clear,
        });
        let extras = Extras { artefacts: Some(inventory), stage_is_live: snapshot.is_live, touched: &sealed.touched };
        let stage = Some((&staging.stage, lock));

        let notices = if staging.sandbox.is_clone() {
            // The clone gets the change as it was made, with the artefacts, which never reach the workspace.
            workspace.land(held, plan, &Extras::default(), destination, Receipt::new(entry, None), None)?;
            let own = Repository::new(&snapshot.bed.layout, &workspace.store);
            let to = snapshot.bed.destination(&workspace.store);
            let plan = Plan::new(&sealed.staged, &sealed.artefacts.removed, &to, &own)?;
            workspace.land(
                held,
                &plan,
                &extras,
                &snapshot.bed,
                Receipt::new(None, disposal.zip(Some(&staging.stage))),
                stage,
            )?
        } else {
            workspace.land(
                held,
                plan,
                &extras,
                destination,
                Receipt::new(entry, disposal.zip(Some(&staging.stage))),
                stage,
            )?
        };
        if snapshot.is_live {
            staging.stage.note_delivered(lock, inventory)?;
        }
        Ok(notices)
    }
}
