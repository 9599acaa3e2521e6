//! The workflow. A sandbox is on one machine, so a worker first *attends* to the task, for as long as it can go on, and
//! gets its steps meanwhile. When that activity ends in any way, so does the sandbox, and the next shift is offered to
//! every worker.

use std::pin::pin;
use std::time::Duration;

use futures::FutureExt;
use serde::{Deserialize, Serialize};
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::workflows::select;
use temporalio_sdk::{
    ActivityCancellationType, ActivityOptions, SyncWorkflowContext, TimerOptions, WaitConditionOptions,
    WorkflowCancellationToken, WorkflowContext, WorkflowResult,
};

use super::activities::{Attendant, Hand};
use crate::fleet::Cut;
use crate::{Provider, State, Step, Task};

pub(super) const TRIES: u32 = 5;
/// Heartbeats and the task's own timeout are what bound an activity.
const NO_LIMIT: Duration = Duration::from_secs(365 * 24 * 60 * 60);
/// A task that was cancelled while the API was down gets no signal.
const LONGEST_SLEEP: Duration = Duration::from_secs(24 * 60 * 60);
const LONGEST_BACKOFF: Duration = Duration::from_secs(5 * 60);

/// Names a task.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ticket {
    pub workspace: String,
    pub task: String,
    pub provider: Option<Provider>,
    pub queue: String,
    pub heartbeat_timeout: Duration,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Offer {
    pub ticket: Ticket,
    /// Counts the shifts.
    pub turn: u32,
    pub cancels: bool,
}

/// A worker's answer to an offer.
#[derive(Clone, Serialize, Deserialize)]
pub struct Seated {
    pub turn: u32,
    pub queue: String,
    pub shift: String,
    pub standing: Standing,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Call {
    pub shift: String,
    pub step: Step,
    pub(crate) cut: Option<Cut>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Standing {
    pub state: State,
    pub step: Option<Step>,
    pub provider: Option<Provider>,
}

impl From<&Task> for Standing {
    fn from(task: &Task) -> Self {
        Self { state: task.state, step: task.step, provider: task.order.provider }
    }
}

/// Where shifts are offered. Each worker listens for its own provider, and for none.
pub(super) fn queue_for(queue: &str, provider: Option<Provider>) -> String {
    provider.map_or_else(|| queue.to_owned(), |provider| format!("{queue}.{provider}"))
}

#[workflow]
#[derive(Default)]
pub struct Fix {
    seated: Option<Seated>,
    is_ruled_on: bool,
    is_cancelled: bool,
}

#[workflow_methods]
impl Fix {
    #[run]
    pub async fn run(ctx: &mut WorkflowContext<Self>, ticket: Ticket) -> WorkflowResult<State> {
        let (ctx, mut offer, mut backoff) = (&*ctx, Offer { ticket, turn: 0, cancels: false }, Duration::ZERO);
        loop {
            offer.turn += 1;
            offer.cancels = is_cancelled(ctx);
            ctx.state_mut(|fix| fix.is_ruled_on = false);
            let standing = shift(ctx, &offer).await;
            // A task that names no provider stays with its first worker's.
            let latest = standing.or_else(|| ctx.state(|fix| fix.seated.as_ref().map(|seated| seated.standing)));
            offer.ticket.provider = latest.and_then(|latest| latest.provider).or(offer.ticket.provider);
            match standing {
                Some(Standing { state, step: None, .. }) => return Ok(state),
                Some(Standing { state: State::Waiting, .. }) => select! {
                    _ = ctx.wait_condition(|fix| fix.is_ruled_on || fix.is_cancelled) => {}
                    _ = ctx.timer(LONGEST_SLEEP) => {}
                },
                Some(_) => {}
                // If the fault is the worker's own, it would take the offer again at once.
                None => {
                    backoff = (backoff * 2).clamp(Duration::from_millis(500), LONGEST_BACKOFF);
                    let timer = TimerOptions::builder(backoff).cancellation_token(WorkflowCancellationToken::new());
                    ctx.timer(timer.build()).await;
                }
            }
        }
    }

    #[signal]
    pub fn seated(&mut self, _: &mut SyncWorkflowContext<Self>, seated: Seated) {
        if self.seated.as_ref().is_none_or(|known| known.turn < seated.turn) {
            self.seated = Some(seated);
        }
    }

    /// A person has approved or rejected. Which, the worker reads from the API: a signal approves nothing.
    #[signal]
    pub fn ruled(&mut self, _: &mut SyncWorkflowContext<Self>) {
        self.is_ruled_on = true;
    }

    #[signal]
    pub fn cancel(&mut self, _: &mut SyncWorkflowContext<Self>) {
        self.is_cancelled = true;
    }
}

/// By the signal, or by Temporal's own means.
fn is_cancelled(ctx: &WorkflowContext<Fix>) -> bool {
    ctx.state(|fix| fix.is_cancelled) || ctx.cancellation_token().is_cancelled()
}

/// How the task stands after one shift; `None` if its worker was lost.
async fn shift(ctx: &WorkflowContext<Fix>, offer: &Offer) -> Option<Standing> {
    let (ticket, whole) = (&offer.ticket, WorkflowCancellationToken::new());
    let options = options(ticket, queue_for(&ticket.queue, ticket.provider), 1, &whole, "shift".to_owned());
    let mut attending = pin!(ctx.execute_activity(Attendant::attend, offer.clone(), options).fuse());
    let mut stepping = pin!(steps(ctx, offer, &whole).fuse());
    let standing = select! {
        standing = attending => standing,
        () = stepping => attending.await,
    };
    // A step may still wait on the queue of a worker that is gone.
    whole.cancel();
    standing.ok()
}

/// Gives the shift's worker one step after another, until the task has ended or waits.
async fn steps(ctx: &WorkflowContext<Fix>, offer: &Offer, whole: &WorkflowCancellationToken) {
    let seat = |fix: &Fix| fix.seated.clone().filter(|seated| seated.turn == offer.turn);
    let patient = WaitConditionOptions::builder().cancellation_token(whole.clone()).build();
    let _ = ctx.wait_condition_with_options(|fix| seat(fix).is_some(), patient).await;
    let Some(Seated { queue, shift, mut standing, .. }) = ctx.state(seat) else { return };
    let mut has_failed = false;
    while let (State::Running, Some(step)) = (standing.state, standing.step) {
        let cut = if is_cancelled(ctx) { Some(Cut::Cancelled) } else { has_failed.then_some(Cut::Failed) };
        let (step, token) = (if cut.is_some() { Step::CleanUp } else { step }, whole.child_token());
        let options = options(&offer.ticket, queue.clone(), TRIES, &token, step.to_string());
        let mut doing =
            pin!(ctx.execute_activity(Hand::step, Call { shift: shift.clone(), step, cut }, options).fuse());
        let done = select! {
            done = doing => done,
            _ = ctx.wait_condition(|fix| fix.is_cancelled) => {
                if step != Step::CleanUp {
                    token.cancel();
                }
                doing.await
            }
        };
        match done {
            Ok(now) => standing = now,
            Err(_) if step == Step::CleanUp => return whole.cancel(),
            Err(_) => has_failed = true,
        }
    }
}

/// A cancelled activity is waited for, so that the clean-up never starts beside the step before it.
fn options(
    ticket: &Ticket,
    queue: String,
    tries: u32,
    token: &WorkflowCancellationToken,
    summary: String,
) -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(NO_LIMIT)
        .task_queue(queue)
        .heartbeat_timeout(ticket.heartbeat_timeout)
        .retry_policy(RetryPolicy::builder().maximum_attempts(tries).build())
        .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
        .cancellation_token(token.clone())
        .summary(summary)
        .build()
}
