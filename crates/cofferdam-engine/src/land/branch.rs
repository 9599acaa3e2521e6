use cofferdam_core::count;
use cofferdam_gate::Occasion;
use cofferdam_stage::{Extras, Plan};

use super::{Disposal, Purpose, Sequel, retrying};
use crate::workspace::new_id;
use crate::{Judged, Result, Staging, clone};

impl Staging<'_> {
    /// Judges what is staged and, if that is allowed, commits it to `branch`. The checkout stays as it is.
    pub fn apply_to_branch(&self, branch: &str) -> Result<Judged> {
        let (id, command) = (new_id(), self.about()?.command);
        self.commit(branch, Purpose::new(&id, Occasion::Handover, command.as_deref()))
    }

    pub(crate) fn commit(&self, branch: &str, purpose: Purpose<'_>) -> Result<Judged> {
        self.sandbox.refuse_if_task()?;
        let (workspace, mut notices) = (self.sandbox.workspace, self.warnings()?);
        let purpose = Purpose { branch: Some(branch), ..purpose };
        let message = format!("Apply staged changes\n\nMade by: {}\n", purpose.command.unwrap_or("cofferdam run"));

        let held = workspace.lock()?;
        let lock = self.lock_as_it_is()?;
        let snapshot = self.snapshot_for(&lock, purpose)?;
        let mut staged = snapshot.sealed.staged.clone();
        if self.sandbox.is_clone() {
            staged = clone::for_workspace(&staged, &workspace.layout);
        }
        // A commit can't hold ignored files, and they must not vanish with the stage.
        let ignored =
            staged.iter().filter(|it| it.ignored && it.after.as_ref().is_some_and(|after| !after.is_folder())).count();
        let keeps_stage = ignored > 0 || snapshot.is_live || snapshot.is_partial;
        let destination = workspace.bed()?;
        retrying(|| {
            let repository = workspace.repository(&workspace.layout);
            let plan = Plan::of_git(repository.commit_to_branch(branch, &message, &staged, &destination.tree)?);
            let verdict = self.judge(&snapshot, &plan.set, &destination, &repository, purpose)?;
            if verdict.allows() {
                let disposal = if self.id.is_some() { Disposal::Remove } else { Disposal::Clear };
                let entry = self.entry(&verdict, &plan, purpose);
                let sequel = Sequel::new(entry, (!keeps_stage).then_some((disposal, &self.stage)));
                notices.extend(workspace.land(
                    &held,
                    &plan,
                    &Extras::default(),
                    &destination,
                    sequel,
                    Some((&self.stage, &lock)),
                )?);
                notices.extend(purpose.record_approval(workspace));
                if ignored > 0 {
                    notices.push(format!(
                        "the stage is kept, for {} that no commit can hold",
                        count(ignored as u64, "ignored file")
                    ));
                }
            }
            Ok(Judged { verdict, set: plan.set, notices: std::mem::take(&mut notices) })
        })
    }
}
