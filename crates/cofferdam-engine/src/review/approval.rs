//! An approval lands the sealed change that the person saw, and lifts only the findings that they saw.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use cofferdam_core::{ChangeSet, Finding, RepoPath, Verdict};
use cofferdam_gate::Occasion;
use cofferdam_ledger::{Answer, Escalation, Grant, Place, Ruling};
use cofferdam_stage::{Sealed, Staged};

use super::exhibit::{Exhibit, work};
use super::{Reviewer, notes, settled, still_open};
use crate::land::Purpose;
use crate::staging::Snapshot;
use crate::{EngineError, Judged, Result, Staging, Workspace};

/// Not every harness says when a session ends, and a sandbox's never does.
const LONGEST_GRANT: Duration = Duration::from_secs(12 * 60 * 60);

/// What an approval covers besides the change itself: later findings of the same rules, in the same session.
#[derive(Clone, Debug, Default)]
pub enum Widening {
    #[default]
    None,
    SamePaths,
    Below(RepoPath),
}

#[derive(Debug)]
pub struct Approved {
    /// Not an `allow` if a conflict, a firm finding or a new one is in the way. Then no ruling is recorded.
    pub judged: Judged,
    pub escalation: Escalation,
}

/// A person's yes, on its way to a landing.
pub(crate) struct Approval {
    pub escalation: Escalation,
    pub ruling: Ruling,
    exhibit: Exhibit,
}

impl Workspace {
    /// A staged change is merged and judged afresh, and lands. An action passes the next time that it is proposed.
    pub fn approve(&self, id: &str, reviewer: &Reviewer, widening: &Widening) -> Result<Approved> {
        let escalation = still_open(self.escalation(id)?)?;
        let mut ruling = reviewer.ruling(&escalation, Answer::Approved);
        ruling.grants = widening.grants(&escalation, &ruling)?;
        let exhibit = Exhibit::load(&escalation.exhibit, &self.store)?;
        let approval = Approval { escalation, ruling, exhibit };
        let judged = match approval.escalation.place {
            Place::Action => approval.pass(self)?,
            // The task commits what was approved.
            Place::Stage { .. } if approval.escalation.context.task.is_some() => approval.pass(self)?,
            Place::Stage { .. } => approval.land(id, self)?,
        };
        let Approval { escalation, ruling, .. } = approval;
        if judged.verdict.allows() && (escalation.context.session.is_some() || ruling.note.is_some()) {
            self.leave_note(&escalation.id, &escalation.context, &notes::outcome(&escalation, &ruling))?;
        }
        Ok(Approved { judged, escalation: self.recorded_escalation(id)? })
    }
}

impl Approval {
    fn land(&self, id: &str, workspace: &Workspace) -> Result<Judged> {
        let landed = workspace.stage_of(&self.escalation)?.map(|staging| {
            let occasion = if self.escalation.context.handover { Occasion::Handover } else { Occasion::Write };
            let command = self.escalation.context.command.as_deref();
            let purpose = Purpose { approval: Some(self), ..Purpose::new(id, occasion, command) };
            let warnings = staging.warnings()?;
            match &self.exhibit.branch {
                Some(branch) => staging.commit(branch, purpose),
                None => staging.land(None, purpose).map(|mut judged| {
                    judged.notices.extend(warnings);
                    judged
                }),
            }
        });
        match landed {
            None | Some(Err(EngineError::NoSuchChange(_))) => Err(settled(&workspace.escalation(id)?)),
            Some(landed) => landed,
        }
    }

    fn pass(&self, workspace: &Workspace) -> Result<Judged> {
        let mut verdict = Verdict { options: Vec::new(), ..self.escalation.verdict.clone() };
        self.lift(&mut verdict);
        if verdict.allows() && !workspace.ledger()?.rule(&self.ruling)? {
            return Err(settled(&workspace.escalation(&self.escalation.id)?));
        }
        Ok(Judged { verdict, set: ChangeSet::default(), notices: Vec::new() })
    }

    /// A landing records the ruling through its journal. This is for a change that the tree turns out to hold already.
    pub fn record(&self, workspace: &Workspace) -> Result<()> {
        Ok(workspace.ledger()?.rule(&self.ruling).map(drop)?)
    }

    /// Returns `false`, and lifts nothing, if there is an objection that the person could lift but has not seen.
    pub(super) fn lift(&self, verdict: &mut Verdict) -> bool {
        let has_seen_all = has_seen_all(&self.escalation, verdict);
        if has_seen_all {
            verdict.lift(|_| Some(&self.ruling.by));
        }
        has_seen_all
    }

    /// Cuts a stage down to what was approved. The caller holds the workspace's lock, so no rival ruling can follow.
    pub fn confine(&self, staging: &Staging<'_>, now: Snapshot) -> Result<Snapshot> {
        let workspace = staging.sandbox.workspace;
        let escalation = still_open(workspace.recorded_escalation(&self.escalation.id)?)?;
        if !staging.is_marked(&escalation.subject) {
            return Err(settled(&escalation));
        }
        let outcome = |staged| work(staged, &now.bed.layout).map(|it| (&it.path, &it.after));
        if now.sealed.obstacles.is_empty() && outcome(&now.sealed.staged).eq(outcome(&self.exhibit.staged)) {
            return Ok(now);
        }
        let current: HashMap<&RepoPath, &Staged> = now.sealed.staged.iter().map(|it| (&it.path, it)).collect();
        for gone in work(&self.exhibit.staged, &now.bed.layout).filter(|it| !current.contains_key(&it.path)) {
            if now.bed.tree.capture(&gone.path, &workspace.store)?.map(|(entry, _)| entry) != gone.after {
                return Err(EngineError::Refused(format!(
                    "the change to {} has been taken back since {} was judged; `cofferdam check{}` judges what is staged now",
                    gone.path,
                    escalation.id,
                    staging.flag()
                )));
            }
        }
        // Where the content is the same, today's base is the better one: an earlier state may have landed.
        let approved = |then: &Staged| match current.get(&then.path) {
            Some(&same) if same.after == then.after => same.clone(),
            _ => then.clone(),
        };
        let staged = self.exhibit.staged.iter().map(approved).collect();
        Ok(Snapshot {
            sealed: Sealed { staged, order: now.sealed.order, ..Sealed::default() },
            is_partial: true,
            ..now
        })
    }
}

/// Lines and wording can shift with a merge, so a finding is known by its rule and path.
pub(super) fn has_seen_all(approved: &Escalation, verdict: &Verdict) -> bool {
    let is_seen = |finding: &Finding| {
        approved.verdict.objections().any(|seen| (&seen.rule, &seen.path) == (&finding.rule, &finding.path))
    };
    verdict.objections().all(|finding| finding.firm || is_seen(finding))
}

impl Widening {
    fn grants(&self, escalation: &Escalation, ruling: &Ruling) -> Result<Vec<Grant>> {
        let found = escalation.verdict.objections().filter_map(|it| Some((&it.rule, it.path.as_ref()?)));
        let covered: BTreeSet<(&String, &RepoPath)> = match self {
            Self::None => return Ok(Vec::new()),
            Self::SamePaths => found.collect(),
            Self::Below(folder) => {
                found.filter(|(_, path)| path.starts_with(folder)).map(|(rule, _)| (rule, folder)).collect()
            }
        };
        let refuse = |reason| Err(EngineError::Refused(format!("{} cannot be widened: {reason}", escalation.id)));
        let Some(session) = escalation.context.session_or_sandbox() else { return refuse("it belongs to no session") };
        if covered.is_empty() {
            return refuse("none of its findings is about such a path");
        }
        let grant = |(rule, path): (&String, &RepoPath)| Grant {
            session: session.to_owned(),
            rule: rule.clone(),
            path: path.clone(),
            by: ruling.by.clone(),
            expires: ruling.at + LONGEST_GRANT.as_millis() as i64,
        };
        Ok(covered.into_iter().map(grant).collect())
    }
}
