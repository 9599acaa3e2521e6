//! The two activities. A shift has a thread of its own, to which `step` passes each call.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use cofferdam_engine::task::new_task_id;
use temporalio_client::WorkflowSignalOptions;
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::trouble;
use super::workflow::{Call, Fix, Offer, Seated, Standing, TRIES};
use crate::fleet::{Api, Assignment, Claim, Shift, Voice};
use crate::queue::{ASKED_TO_STOP, BETWEEN_LOOKS};
use crate::{Failure, Provider, Result, Signals, State};

pub(super) const BETWEEN_HEARTBEATS: Duration = Duration::from_secs(1);

/// What the activities of one worker share.
pub(super) struct Crew {
    pub name: String,
    /// This worker's own.
    pub queue: String,
    pub provider: Provider,
    pub api: Api,
    pub signals: Signals,
    pub voice: Voice,
    pub shifts: Mutex<HashMap<String, mpsc::Sender<Errand>>>,
}

pub(super) struct Errand {
    call: Call,
    context: ActivityContext,
    reply: oneshot::Sender<Result<Standing, Failure>>,
}

pub struct Attendant(pub(super) Arc<Crew>);
pub struct Hand(pub(super) Arc<Crew>);

#[activities]
impl Attendant {
    #[activity]
    pub async fn attend(self: Arc<Self>, context: ActivityContext, offer: Offer) -> Result<Standing, ActivityError> {
        let (crew, task, own) = (self.0.clone(), offer.ticket.task.clone(), context.clone());
        let thread = tokio::task::spawn_blocking(move || crew.attend(&own, &offer));
        match with_heartbeats(&context, thread).await? {
            Ok(standing) => Ok(standing),
            Err(error) => {
                (self.0.voice.notice)(&format!("{task}: {}", cofferdam_engine::redact(&error.to_string())));
                Err(ApplicationFailure::new("the shift broke off; the worker's log says why").into())
            }
        }
    }
}

#[activities]
impl Hand {
    #[activity]
    pub async fn step(self: Arc<Self>, context: ActivityContext, call: Call) -> Result<Standing, ActivityError> {
        let (reply, replied) = oneshot::channel();
        let shift = self.0.shifts().get(&call.shift).cloned();
        // Without its shift, the errand is dropped, and with it the way to reply.
        let errand = Errand { call, context: context.clone(), reply };
        let _ = shift.is_some_and(move |shift| shift.send(errand).is_ok());
        match with_heartbeats(&context, replied).await {
            Ok(Ok(standing)) => Ok(standing),
            _ if context.is_cancelled() => Err(ActivityError::cancelled()),
            Ok(Err(Failure { domain, is_transient, .. })) => {
                let failure = ApplicationFailure::builder("`cofferdam task show` says why");
                Err(failure.type_name(domain.to_string()).non_retryable(!is_transient).build().into())
            }
            Err(_) => Err(ApplicationFailure::non_retryable("its shift is over").into()),
        }
    }
}

async fn with_heartbeats<T>(context: &ActivityContext, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    loop {
        if let Ok(done) = tokio::time::timeout(BETWEEN_HEARTBEATS, &mut work).await {
            return done;
        }
        // Only its details could fail, and it has none.
        let _ = context.record_heartbeat(()).await;
    }
}

impl Crew {
    fn shifts(&self) -> MutexGuard<'_, HashMap<String, mpsc::Sender<Errand>>> {
        self.shifts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn attend(&self, context: &ActivityContext, Offer { ticket, turn, cancels }: &Offer) -> Result<Standing> {
        let (signals, own) = (self.signals.clone(), context.clone());
        let is_over = move || signals.has_come() || own.is_cancelled();
        let api = self.api.of(&ticket.workspace, is_over.clone());
        let claim =
            Claim { shift: new_task_id(), worker: self.name.clone(), provider: self.provider, cancels: *cancels };
        let task = api.claim(&ticket.task, &claim)?;
        if task.state != State::Running || task.progress.shift.as_ref() != Some(&claim.shift) {
            return Ok(Standing::from(&task));
        }
        let seated =
            Seated { turn: *turn, queue: self.queue.clone(), shift: claim.shift.clone(), standing: (&task).into() };
        let mut shift = Shift::begin(api, &ticket.workspace, task, self.voice)?;
        let (errands, inbox) = mpsc::channel();
        self.shifts().insert(claim.shift.clone(), errands);
        let outcome = tell_workflow(context, seated).and_then(|()| serve(&mut shift, &inbox, &is_over));
        self.shifts().remove(&claim.shift);
        drop(inbox);
        let reason = if self.signals.has_come() { ASKED_TO_STOP } else { "Temporal lost touch with its worker" };
        shift.end(outcome, reason).map(|task| Standing::from(&task))
    }
}

fn tell_workflow(context: &ActivityContext, seated: Seated) -> Result<()> {
    let workflow = context.client().get_workflow_handle::<Fix>(context.info().workflow_id.clone().unwrap_or_default());
    Handle::current().block_on(workflow.signal(Fix::seated, seated, WorkflowSignalOptions::default())).map_err(trouble)
}

fn serve(shift: &mut Shift, inbox: &mpsc::Receiver<Errand>, is_over: &dyn Fn() -> bool) -> Result<()> {
    while shift.task.state == State::Running && !is_over() {
        let Ok(Errand { call, context, reply }) = inbox.recv_timeout(BETWEEN_LOOKS) else { continue };
        let outcome = shift.step(&Assignment {
            step: call.step,
            cut: call.cut,
            is_first_try: context.info().attempt == 1,
            is_last_try: context.info().attempt >= TRIES,
            is_withdrawn: &|| is_over() || context.is_cancelled(),
        })?;
        drop(reply.send(outcome.map(|()| Standing::from(&shift.task))));
    }
    Ok(())
}
