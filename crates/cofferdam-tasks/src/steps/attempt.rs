use super::{Next, Run};
use crate::job::{Finished, Work};
use crate::{Failure, Step, prompt};

impl Run<'_> {
    pub(super) fn attempt(&mut self) -> Result<Next, Failure> {
        let (attempt, order) = (self.task.attempt, self.task.order.clone());
        if attempt == 1 {
            // An interrupted run may have left half an edit, of which the prompt would say nothing.
            self.sandbox.staging().and_then(|staging| staging.discard()).map_err(Failure::of_provider)?;
        } else if let Some(change) = &self.task.progress.change {
            self.sandbox.restore(&self.parsed(Some(change))?).map_err(Failure::of_provider)?;
        }
        let report = self.text(&order.report)?;
        let feedback = self.task.progress.feedback.map(|digest| self.text(&digest)).transpose()?;
        let prompt = prompt::compose(&report, &self.sandbox.rules_about(&report)?, feedback.as_deref());
        self.keep(&format!("prompt-{attempt}"), &prompt)?;

        self.driver.note("command", format!("{} (attempt {attempt} of {})", order.agent.shown(), order.attempts));
        let Finished { outcome, log } =
            self.run(Work::Agent(order.agent, order.provider.unwrap_or_default()), &prompt)?;
        self.keep(&format!("agent-{attempt}.log"), &log)?;
        outcome.map(|()| Next::Step(Step::Judge))
    }
}
