//! From a sealed stage to the working tree: merge, judge, land.

mod branch;
mod databases;
mod journal;
mod links;

use cofferdam_core::{Change, ChangeSet, GitChanges, Verdict};
use cofferdam_gate::Occasion;
use cofferdam_ledger::Context;
use cofferdam_stage::git::Repository;
use cofferdam_stage::{Extras, Inventory, Plan, StageLock};

pub(crate) use self::journal::{Disposal, Sequel, WorkspaceLock, entry_for, retrying};
use crate::bed::Bed;
use crate::judge::Case;
use crate::review::Approval;
use crate::staging::Snapshot;
use crate::workspace::new_id;
use crate::{EngineError, Judged, Result, Staging, Workspace, clone};

const OUT_OF_A_CONFLICT: &str = "the sandbox goes on showing its own version of a path that conflicts. To work on top of \
    the newer one, keep what `diff` shows, `discard` the stage, and make the changes again";

/// Why a stage is being judged.
#[derive(Clone, Copy)]
pub(crate) struct Purpose<'a> {
    pub id: &'a str,
    pub occasion: Occasion,
    pub command: Option<&'a str>,
    /// The change is to be committed here, in place of landing in the checkout.
    pub branch: Option<&'a str>,
    pub approval: Option<&'a Approval>,
    /// A process that outlived its command wrote it.
    pub is_background: bool,
}

impl<'a> Purpose<'a> {
    pub fn new(id: &'a str, occasion: Occasion, command: Option<&'a str>) -> Self {
        Self { id, occasion, command, branch: None, approval: None, is_background: false }
    }

    /// Returns what to tell the user.
    fn record_approval(&self, workspace: &Workspace) -> Option<String> {
        let error = self.approval?.record(workspace).err()?;
        Some(landed_but("its approval may not be on record", &error))
    }
}

/// Once a change is committed, no failure may pass for its not having landed.
fn landed_but(shortfall: &str, cause: &EngineError) -> String {
    format!("the change landed, but {shortfall}: {cause}")
}

impl Staging<'_> {
    /// Judges what is staged, merged with the tree as it is now.
    pub fn check(&self) -> Result<Judged> {
        let snapshot = self.snapshot(&self.lock()?)?.whole()?;
        let command = self.about()?.command;
        let id = new_id();
        let purpose = Purpose::new(&id, Occasion::Handover, command.as_deref());
        let warnings = self.warnings()?;
        Ok(self.advised(self.weigh(&snapshot, purpose)?, warnings))
    }

    fn advised(&self, mut judged: Judged, warnings: Vec<String>) -> Judged {
        let is_stuck = self.id.is_none() && !judged.set.conflicts.is_empty();
        judged.notices.extend(warnings.into_iter().chain(is_stuck.then(|| OUT_OF_A_CONFLICT.to_owned())));
        judged
    }

    pub(crate) fn weigh(&self, snapshot: &Snapshot, purpose: Purpose<'_>) -> Result<Judged> {
        if let Some(checkout) = self.sandbox.task_checkout()? {
            return self.weigh_for_task(&checkout, snapshot, purpose);
        }
        let (workspace, destination) = (self.sandbox.workspace, self.sandbox.workspace.bed()?);
        let repository = workspace.repository(&workspace.layout);
        let (plan, _) = self.plan(snapshot, &destination, &repository)?;
        let verdict = self.judge(snapshot, &plan.set, &destination, &repository, purpose)?;
        Ok(Judged { verdict, set: plan.set, notices: Vec::new() })
    }

    /// Judges what is staged, and lands it if that is allowed.
    pub fn apply(&self) -> Result<Judged> {
        let command = self.about()?.command;
        let warnings = self.warnings()?;
        let id = new_id();
        let purpose = Purpose::new(&id, Occasion::Handover, command.as_deref());
        Ok(self.advised(self.land(None, purpose)?, warnings))
    }

    pub(crate) fn preview(&self, snapshot: &Snapshot) -> Result<ChangeSet> {
        if let Some(checkout) = self.sandbox.task_checkout()? {
            return crate::task::changes_to(&checkout, snapshot);
        }
        let workspace = self.sandbox.workspace;
        Ok(self.plan(snapshot, &workspace.bed()?, &workspace.repository(&workspace.layout))?.0.set)
    }

    /// `private` is a snapshot that nobody can have outdated, which saves sealing again.
    pub(crate) fn land(&self, private: Option<Snapshot>, purpose: Purpose<'_>) -> Result<Judged> {
        self.sandbox.refuse_if_task()?;
        let workspace = self.sandbox.workspace;
        let held = workspace.lock()?;
        let lock = self.lock_as_it_is()?;
        let snapshot = private.map_or_else(|| self.snapshot_for(&lock, purpose), Snapshot::whole)?;
        let destination = workspace.bed()?;
        retrying(|| {
            let repository = workspace.repository(&workspace.layout);
            let (plan, inventory) = self.plan(&snapshot, &destination, &repository)?;
            let verdict = self.judge(&snapshot, &plan.set, &destination, &repository, purpose)?;
            let mut notices = Vec::new();
            if verdict.allows() {
                let landing =
                    Delivery { staging: self, held: &held, lock: &lock, snapshot: &snapshot, inventory: &inventory };
                notices = landing.make(&plan, &destination, &verdict, purpose)?;
                notices.extend(purpose.record_approval(workspace));
                let links = links::into_private_folders(workspace, &snapshot.bed, &inventory);
                notices.extend(links.unwrap_or_else(|error| Some(landed_but("its links were not checked", &error))));
            }
            Ok(Judged { verdict, set: plan.set, notices })
        })
    }

    fn snapshot_for(&self, lock: &StageLock, purpose: Purpose<'_>) -> Result<Snapshot> {
        let snapshot = self.snapshot(lock)?;
        match purpose.approval {
            Some(approval) => approval.confine(self, snapshot),
            None => snapshot.whole(),
        }
    }

    fn plan(&self, snapshot: &Snapshot, destination: &Bed, repository: &Repository<'_>) -> Result<(Plan, Inventory)> {
        let (workspace, sealed) = (self.sandbox.workspace, &snapshot.sealed);
        let to = destination.destination(&workspace.store);
        let inventory = sealed.artefacts.inventory(&self.stage, &snapshot.bed.tree)?;
        let mut plan = if self.sandbox.is_clone() {
            Plan::new(&clone::for_workspace(&sealed.staged, &workspace.layout), &[], &to, repository)?
        } else {
            let mut plan = Plan::new(&sealed.staged, &sealed.artefacts.removed, &to, repository)?;
            plan.set.artefacts = inventory.count;
            plan
        };
        plan.set.conflicts.extend(self.databases_in_use(&plan.edits, &destination.tree)?);
        Ok((plan, inventory))
    }

    fn judge(
        &self,
        snapshot: &Snapshot,
        set: &ChangeSet,
        tree: &Bed,
        repository: &Repository<'_>,
        purpose: Purpose<'_>,
    ) -> Result<Verdict> {
        let workspace = self.sandbox.workspace;
        let case = Case::new(workspace, workspace.policy()?, &tree.tree, repository, purpose.occasion);
        let case = Case { history_is_exempt: true, scope: &self.about()?.scope, ..case };
        let mut verdict = case.judge(purpose.id.to_owned(), set)?;
        self.refer(&mut verdict, snapshot, set, purpose)?;
        if set.needs_judging() {
            workspace.ledger()?.record_verdict(&verdict, &self.context(purpose))?;
        }
        Ok(verdict)
    }

    fn entry(&self, verdict: &Verdict, plan: &Plan, purpose: Purpose<'_>) -> Option<cofferdam_ledger::Landing> {
        let workspace = self.sandbox.workspace;
        let entry = entry_for(verdict, plan, purpose.command, &workspace.layout)?;
        let approval = purpose.approval.map(|approval| approval.ruling.clone());
        // A server's log, or the folder around a tool's cache.
        let is_by_product = |change: &Change| match change.has_content() {
            true => change.ignored && purpose.is_background,
            false => change.before.is_none() && plan.set.artefacts > 0,
        };
        let ChangeSet { changes, git, .. } = &plan.set;
        let is_incidental = !changes.is_empty() && changes.iter().all(is_by_product) && *git == GitChanges::default();
        Some(cofferdam_ledger::Landing { context: self.context(purpose), approval, is_incidental, ..entry })
    }

    /// An approved change is still the work of whoever made it.
    pub(crate) fn context(&self, purpose: Purpose<'_>) -> Context {
        match purpose.approval {
            Some(approval) => approval.escalation.context.clone(),
            None => Context {
                handover: purpose.occasion == Occasion::Handover,
                task: self.sandbox.task().map(str::to_owned),
                ..self.sandbox.workspace.context(Some(&self.sandbox.name), purpose.command)
            },
        }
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
        let entry = staging.entry(verdict, plan, purpose);
        let disposal = || {
            Some(match (snapshot.is_live, &staging.id) {
                _ if snapshot.is_partial => Disposal::Rebase { outcome: sealed.outcome() },
                (true, _) => Disposal::Settle { outcome: sealed.outcome(), moment: sealed.moment },
                (false, Some(_)) => Disposal::Remove,
                (false, None) => Disposal::Clear,
            })
        };
        let has_waited = purpose.occasion == Occasion::Handover || purpose.approval.is_some();
        let files_only = Extras { order: Some(&sealed.order), has_waited, ..Extras::default() };
        let extras = Extras {
            artefacts: Some(inventory),
            stage_is_live: snapshot.is_live,
            touched: &sealed.touched,
            ..files_only
        };
        let stage = Some((&staging.stage, lock));

        let land_last = |plan: &Plan, bed: &Bed, entry| {
            let sequel = Sequel::new(entry, disposal().zip(Some(&staging.stage)));
            let mut notices = workspace.land(held, plan, &extras, bed, sequel, stage)?;
            if snapshot.is_live
                && let Err(error) = staging.stage.note_delivered(lock, inventory)
            {
                notices.push(landed_but("its artefacts may land again", &error.into()));
            }
            Ok(notices)
        };
        if !staging.sandbox.is_clone() {
            return land_last(plan, destination, entry);
        }
        let mut notices = workspace.land(held, plan, &files_only, destination, Sequel::new(entry, None), None)?;
        // The clone gets the change as it was made, with the artefacts, which never reach the workspace.
        let in_clone = retrying(|| {
            let (own, to) = (workspace.repository(&snapshot.bed.layout), snapshot.bed.destination(&workspace.store));
            land_last(&Plan::new(&sealed.staged, &sealed.artefacts.removed, &to, &own)?, &snapshot.bed, None)
        });
        notices.extend(
            in_clone.unwrap_or_else(|error| vec![landed_but("in the sandbox's clone it is still staged", &error)]),
        );
        Ok(notices)
    }
}
