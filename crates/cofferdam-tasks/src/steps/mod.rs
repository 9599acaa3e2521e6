//! The steps, written once for any driver.
//!
//! ```text
//! prepare ─► agent ─► judge ─┬───────────► commit ─► publish ─► clean-up
//!              ▲             ├─► review ───┘
//!              └── blocked ──┴───── rejected
//! ```
//!
//! A driver retries a transient failure, and otherwise moves the task on by what the step returned. A failure and a
//! cancellation both lead to the clean-up.

mod attempt;
mod deliver;
mod judge;

use std::ops::ControlFlow;
use std::time::Duration;

use cofferdam_core::Digest;
use cofferdam_engine::task::sandbox_name;
use cofferdam_engine::{EngineError, Sandbox, Workspace};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Doing;
use crate::job::{Finished, Work};
use crate::{Failure, Result, Step, Task};

/// What a step needs of whoever calls it.
pub trait Driver {
    /// Called often while a step waits for a process. On a break, the step ends that process and fails.
    fn heartbeat(&mut self) -> ControlFlow<()>;
    /// Adds to the task's events.
    fn note(&mut self, kind: &'static str, text: String);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Step(Step),
    /// Call the same step again once a person has ruled on the task's escalation.
    Park,
    End,
}

struct Run<'a> {
    workspace: &'a Workspace,
    sandbox: Sandbox<'a>,
    task: &'a mut Task,
    driver: &'a mut dyn Driver,
}

/// Carries out the task's current step.
pub fn perform(workspace: &Workspace, task: &mut Task, driver: &mut dyn Driver) -> Result<Next, Failure> {
    let Some(step) = task.step else { return Ok(Next::End) };
    let mut run = Run { workspace, sandbox: workspace.sandbox(&sandbox_name(&task.id))?, task, driver };
    // The last step may have been on another machine, or its sandbox may have been removed.
    let is_new = !matches!(step, Step::Review | Step::CleanUp) && run.provide_sandbox()?;
    match step {
        Step::Prepare => Ok(Next::Step(Step::Agent)),
        Step::Judge if is_new => Ok(Next::Step(Step::Agent)),
        Step::Agent => run.attempt(),
        Step::Judge => run.judge(),
        Step::Review => run.review(),
        Step::Commit => run.commit(),
        Step::Publish => run.publish(),
        Step::CleanUp => run.sandbox.remove_for_good().map(|()| Next::End).map_err(Failure::of_provider),
    }
}

impl Run<'_> {
    /// Returns whether it had to be made.
    fn provide_sandbox(&mut self) -> Result<bool, Failure> {
        let order = &self.task.order;
        let is_new = self.sandbox.set_up_for_task(&order.base, &order.credentials).map_err(Failure::of_provider)?;
        self.task.progress.feedback.take_if(|_| is_new && self.task.progress.change.is_none());
        Ok(is_new)
    }

    fn run(&mut self, work: Work, input: &str) -> Result<Finished, Failure> {
        work.run(
            self.workspace.root(),
            &self.sandbox,
            input,
            Duration::from_millis(self.task.order.timeout_ms),
            self.driver,
        )
    }

    fn keep(&mut self, name: &str, text: &str) -> Result<()> {
        let digest = self.put(text)?;
        self.task.artefacts.insert(name.to_owned(), digest);
        Ok(())
    }

    fn put(&self, text: &str) -> Result<Digest> {
        Ok(self.workspace.store().put(text.as_bytes()).map_err(EngineError::from)?)
    }

    fn text(&self, digest: &Digest) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.workspace.store().read(digest).map_err(EngineError::from)?).into_owned())
    }

    fn parsed<T: DeserializeOwned>(&self, digest: Option<&Digest>) -> Result<T> {
        let text = digest.map(|digest| self.text(digest)).transpose()?.unwrap_or_default();
        serde_json::from_str(&text).doing("read what was judged")
    }
}

fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string_pretty(value).doing("record what was judged")
}
