//! Everything after the command ends: seal, and for a transaction judge and land.

use cofferdam_gate::Occasion;
use cofferdam_sandbox::{Ending, Outcome};

use super::entry::Entered;
use super::{RunOptions, RunReport, Transaction};
use crate::keeper::Parting;
use crate::land::Purpose;
use crate::workspace::new_id;
use crate::{EngineError, Result, Staging};

impl Entered {
    pub(super) fn conclude(
        self,
        outcome: Outcome,
        staging: Option<&Staging<'_>>,
        options: &RunOptions,
    ) -> Result<RunReport> {
        let Self { running, keeper, bed, foreign, notices, .. } = self;
        let mut report = RunReport { ending: outcome.ending, verdict: None, kept: None, notices, refusals: Vec::new() };
        let Some(staging) = staging else {
            keeper.part(Parting::default());
            return Ok(report);
        };
        if matches!(report.ending, Ending::Exited(1..)) {
            report.notices.extend(foreign.explain_failure(&staging.sandbox.folder, &bed.tree));
        }
        let is_untouched = staging.stage.is_untouched();
        let needs_record = outcome.leftovers || (options.wants_verdict && staging.id.is_none());
        if is_untouched && !needs_record {
            keeper.part(Parting { remove_stage: staging.id.is_some(), ..Parting::default() });
            return Ok(report);
        }
        // Once the warden is gone, the keeper knows that the stage is free.
        drop(running);
        let concluded = staging.conclude(&mut report, options);
        match (concluded, &staging.id) {
            // It was discarded while the command ran.
            (Err(EngineError::NoSuchChange(_) | EngineError::NoSuchSandbox(_)), _) | (Ok(()), _) => {
                keeper
                    .part(Parting { has_landed: report.kept.is_none() && staging.id.is_some(), ..Parting::default() });
                Ok(report)
            }
            // With no parting, the keeper does not count on the stage having been sealed.
            (Err(cause), Some(id)) => Err(EngineError::Kept { id: id.clone(), cause: Box::new(cause) }),
            (Err(cause), None) => Err(cause),
        }
    }
}

impl Staging<'_> {
    fn conclude(&self, report: &mut RunReport, options: &RunOptions) -> Result<()> {
        let command = options.command_line();
        let lock = self.lock()?;
        let snapshot = self.snapshot(&lock)?;
        let is_known = self.about()?.command.is_some();
        if !is_known || self.id.is_some() || snapshot.sealed.is_news {
            let status = if let Ending::Exited(status) = report.ending { Some(status) } else { None };
            self.amend_about(&lock, |about| (about.command, about.status) = (Some(command.clone()), status))?;
        }
        drop(lock);

        let Some(own_id) = &self.id else {
            report
                .notices
                .extend(snapshot.sealed.obstacles.iter().map(|obstacle| format!("this cannot land: {obstacle}")));
            if options.wants_verdict {
                report.verdict = Some(self.check()?.verdict);
            }
            return Ok(());
        };
        let is_new = options.transaction == Some(Transaction::New);
        if snapshot.sealed.is_empty() {
            return if snapshot.is_live { Ok(()) } else { Ok(self.stage.remove()?) };
        }
        let id = if is_new { own_id.clone() } else { new_id() };
        let purpose = Purpose::new(&id, Occasion::Write, Some(&command));
        report.kept = Some(id.clone());
        if !matches!(report.ending, Ending::Exited(_)) {
            self.answer_to(&id);
            report.verdict = Some(self.weigh(&snapshot.whole()?, purpose)?.verdict);
            return Ok(());
        }
        let judged = self.land((is_new && !snapshot.is_live).then_some(snapshot), purpose)?;
        report.kept.take_if(|_| judged.verdict.allows());
        report.notices.extend(judged.notices);
        report.verdict = Some(judged.verdict);
        Ok(())
    }
}
