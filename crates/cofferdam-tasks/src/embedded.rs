//! The embedded driver: a worker on the queue's own machine takes tasks and calls their steps, recording each task after
//! every step.

use std::ops::ControlFlow;
use std::thread::sleep;
use std::time::{Duration, Instant};

use cofferdam_engine::Workspace;

use crate::lease::Lease;
use crate::queue::{ASKED_TO_STOP, BETWEEN_LOOKS, LONGEST_CANCELLATION, Note};
use crate::{
    Driver, Failure, Next, Provider, Queue, Result, Signals, State, Step, Task, TaskError, TaskEvent, perform,
};

const BEFORE_RETRIES: [Duration; 4] =
    [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(2), Duration::from_secs(5)];
/// No retry starts this long after a step first failed.
const RETRY_WINDOW: Duration = Duration::from_secs(25);

pub struct Worker<'a> {
    pub queue: Queue<'a>,
    /// `None` takes no task.
    pub provider: Option<Provider>,
    /// On one, the current task goes back to the queue.
    pub signals: Signals,
    /// Hears each event of the tasks that it works on.
    pub listener: &'a dyn Fn(&Task, &TaskEvent),
}

impl Worker<'_> {
    /// Works until a signal comes, or with `until_idle` until there is nothing that it could take.
    pub fn serve(&self, until_idle: bool) -> Result<()> {
        while !self.signals.has_come() {
            match self.take_one()? {
                true => {}
                false if until_idle => break,
                false => sleep(BETWEEN_LOOKS),
            }
        }
        Ok(())
    }

    /// Queues a task and works on it, before any other worker can.
    pub fn start(&self, task: &Task) -> Result<Task> {
        let (lease, seen) = (self.lease(&task.id)?, self.queue.0.log_head()?);
        self.queue.add(task)?;
        self.drive(&task.id, lease, seen)
    }

    /// Works on one task until it ends or waits.
    pub fn resume(&self, id: &str) -> Result<Task> {
        self.drive(id, self.lease(&self.queue.get(id)?.id)?, self.queue.0.log_head()?)
    }

    /// Returns once a task that is to be cancelled has ended. If no worker has it, this one cleans up.
    pub(crate) fn see_cancelled(&self, id: &str) -> Result<Task> {
        let start = Instant::now();
        while start.elapsed() < LONGEST_CANCELLATION {
            match Lease::take(self.queue.0, id)? {
                Some(lease) => return self.drive(id, lease, self.queue.0.log_head()?),
                None => sleep(BETWEEN_LOOKS),
            }
        }
        Err(TaskError::Invalid(format!("the worker that has {id} has not stopped yet; it will after its current step")))
    }

    fn lease(&self, id: &str) -> Result<Lease> {
        Lease::take(self.queue.0, id)?.ok_or_else(|| TaskError::Invalid(format!("another worker has the task {id}")))
    }

    fn take_one(&self) -> Result<bool> {
        for id in self.queue.0.tasks()?.ids(false)? {
            if self.is_for_me(&self.queue.get(&id)?)?
                && let Some(lease) = Lease::take(self.queue.0, &id)?
            {
                // A worker with another provider may have taken it up meanwhile.
                if self.is_for_me(&self.queue.get(&id)?)? {
                    self.drive(&id, lease, self.queue.0.log_head()?)?;
                } else if self.queue.get(&id)?.has_ended() {
                    lease.retire();
                }
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_for_me(&self, task: &Task) -> Result<bool> {
        let fits = self.provider.is_some_and(|own| task.order.provider.is_none_or(|wanted| wanted == own));
        Ok(fits && !task.order.is_for_fleet && !task.has_ended() && !self.queue.is_parked(task)?)
    }

    fn drive(&self, id: &str, lease: Lease, seen: i64) -> Result<Task> {
        let mut shift = Shift { worker: self, task: self.queue.get(id)?, seen };
        if !shift.task.has_ended() && !self.queue.is_parked(&shift.task)? {
            let loss = shift.task.take_over(self.provider);
            shift.record(loss)?;
            while shift.task.state == State::Running {
                shift.advance()?;
            }
        }
        if shift.task.has_ended() {
            lease.retire();
        }
        Ok(shift.task)
    }
}

/// One worker's time with one task.
struct Shift<'a> {
    worker: &'a Worker<'a>,
    /// As it was last recorded.
    task: Task,
    /// The last event that the listener has heard.
    seen: i64,
}

impl Shift<'_> {
    /// Makes one step, with its retries, and records where that leaves the task.
    fn advance(&mut self) -> Result<()> {
        if self.is_to_be_cancelled() {
            self.task.cancel();
        }
        let is_last = self.task.step == Some(Step::CleanUp);
        if self.worker.signals.has_come() && !is_last {
            self.task.state = State::Queued;
            return self.record(Some(("queued", ASKED_TO_STOP.to_owned())));
        }
        self.record(self.task.step.map(|step| ("step", step.to_string())))?;
        match self.perform_with_retries() {
            // The next round deals with the reason.
            Err(_) if !is_last && self.heartbeat().is_break() => {}
            outcome => self.task.advance(outcome),
        }
        self.record(self.task.pause())
    }

    fn perform_with_retries(&mut self) -> Result<Next, Failure> {
        let (mut pauses, mut first_failure) = (BEFORE_RETRIES.into_iter(), None);
        loop {
            let mut task = self.task.clone();
            // Opened anew, so that an edit of the policy counts from the next step on.
            let workspace = Workspace::open(self.worker.queue.0.root()).map_err(Failure::from);
            let outcome = workspace.and_then(|workspace| perform(&workspace, &mut task, self));
            let Err(failure) = outcome else {
                self.task = task;
                return outcome;
            };
            self.task.artefacts = task.artefacts;
            let is_wanted = self.task.step == Some(Step::CleanUp) || self.heartbeat().is_continue();
            let failing_for = first_failure.get_or_insert_with(Instant::now).elapsed();
            match pauses.next().filter(|pause| failure.is_transient && is_wanted && failing_for + *pause < RETRY_WINDOW)
            {
                Some(pause) => {
                    self.note("retry", failure.to_string());
                    sleep(pause);
                }
                None => return Err(failure),
            }
        }
    }

    fn record(&mut self, note: Option<Note>) -> Result<()> {
        self.worker.queue.save(&self.task, note)?;
        self.tell();
        Ok(())
    }

    /// What can't be read now is told the next time.
    fn tell(&mut self) {
        for event in self.worker.queue.events(&self.task.id, self.seen).unwrap_or_default() {
            (self.worker.listener)(&self.task, &event);
            self.seen = event.seq;
        }
    }

    fn is_to_be_cancelled(&self) -> bool {
        self.worker.queue.0.tasks().is_ok_and(|tasks| tasks.is_to_be_cancelled(&self.task.id).unwrap_or(false))
    }
}

impl Driver for Shift<'_> {
    fn heartbeat(&mut self) -> ControlFlow<()> {
        self.tell();
        let is_over = self.worker.signals.has_come() || self.is_to_be_cancelled();
        if is_over { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn note(&mut self, kind: &'static str, text: String) {
        // A ledger that stays out of reach stops the worker when the step ends.
        let _ = self.record(Some((kind, text)));
    }
}
