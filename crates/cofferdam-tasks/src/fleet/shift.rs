//! One worker's time with one task. The steps write to the replica's ledger and store, and this passes that on.

use std::collections::BTreeSet;
use std::io::Read;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use cofferdam_core::Digest;
use cofferdam_engine::{EngineError, Workspace};
use serde::{Deserialize, Serialize};

use super::seat::Seat;
use super::{Api, Brief, Update, Voice};
use crate::error::Doing;
use crate::queue::Note;
use crate::{Domain, Driver, Failure, Next, Queue, Result, State, Step, Task, TaskError, git, perform};

const BETWEEN_REPORTS: Duration = Duration::from_millis(500);

/// Why a task is to go straight to its clean-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Cut {
    Cancelled,
    Failed,
}

/// One try at one step.
pub(crate) struct Assignment<'a> {
    pub step: Step,
    pub cut: Option<Cut>,
    pub is_first_try: bool,
    pub is_last_try: bool,
    /// Whether nobody waits for it any more.
    pub is_withdrawn: &'a dyn Fn() -> bool,
}

pub(crate) struct Shift {
    pub task: Task,
    api: Api,
    voice: Voice,
    replica: Workspace,
    seat: Seat,
    is_equipped: bool,
    /// The last event that the API has, and the contents that it has.
    reported: i64,
    shared: BTreeSet<Digest>,
}

impl Shift {
    /// For a task that has been claimed.
    pub fn begin(api: Api, workspace: &str, task: Task, voice: Voice) -> Result<Self> {
        let seat = Seat::take(workspace, &task.order.base)?;
        let replica = Workspace::open_replica(&seat.root)?;
        Queue(&replica).save_with(&task, Some(&api.brief(&task.id, true)?.history), None)?;
        let reported = replica.log_head()?;
        Ok(Self { task, api, voice, replica, seat, is_equipped: false, reported, shared: BTreeSet::new() })
    }

    /// The inner error is the step's. The outer one ends the shift, since the API has not taken the result.
    pub fn step(&mut self, assignment: &Assignment<'_>) -> Result<Result<(), Failure>> {
        match (assignment.cut, self.task.step) {
            (_, None | Some(Step::CleanUp)) | (None, _) => {}
            (Some(Cut::Cancelled), _) => self.task.cancel(),
            (Some(Cut::Failed), Some(step)) => {
                self.task.fail(Failure::lasting(Domain::Scheduler, format!("Temporal gave up on the step {step}")));
            }
        }
        // It was done, and Temporal never heard.
        if self.task.state != State::Running || self.task.step != Some(assignment.step) {
            return Ok(Ok(()));
        }
        if assignment.is_first_try {
            self.record(Some(("step", assignment.step.to_string())))?;
        }
        let outcome = self.try_step(assignment);
        match &outcome {
            Err(failure) if (assignment.is_withdrawn)() => return Ok(Err(failure.clone())),
            Err(failure) if failure.is_transient && !assignment.is_last_try => {
                return self.record(Some(("retry", failure.to_string()))).map(|()| outcome.map(drop));
            }
            _ => self.task.advance(outcome.clone()),
        }
        self.record(self.task.pause()).map(|()| outcome.map(drop))
    }

    /// Gives the task back if it is still running, and clears the replica.
    pub fn end(mut self, outcome: Result<()>, reason: &str) -> Result<Task> {
        let outcome = outcome.and_then(|()| match self.task.state {
            State::Running => {
                self.task.state = State::Queued;
                self.record(Some(("queued", reason.to_owned())))
            }
            _ => Ok(()),
        });
        drop(self.replica);
        let left = self.seat.leave();
        outcome.and(left).map(|()| self.task)
    }

    fn try_step(&mut self, assignment: &Assignment<'_>) -> Result<Next, Failure> {
        if assignment.step != Step::CleanUp {
            let brief = self.api.brief(&self.task.id, false)?;
            if brief.is_to_be_cancelled {
                self.task.cancel();
                return Ok(Next::Step(Step::CleanUp));
            }
            self.equip(&brief)?;
        }
        let (mut task, workspace) = (self.task.clone(), Workspace::open_replica(&self.seat.root)?);
        let mut driver = Reporter { shift: self, is_withdrawn: assignment.is_withdrawn, last: Instant::now() };
        let outcome = perform(&workspace, &mut task, &mut driver);
        self.task.artefacts.clone_from(&task.artefacts);
        let next = outcome?;
        self.send_contents(&self.api.clone(), task.contents(), task.progress.change)?;
        if let (None, Some(commit), Some(shift)) = (&self.task.commit, &task.commit, &task.progress.shift) {
            let mut pack = Vec::new();
            workspace.pack(commit, Some(&task.order.base))?.read_to_end(&mut pack).doing("read the commit")?;
            self.api.send_commit(&task.id, shift, commit, &pack)?;
        }
        self.task = task;
        Ok(next)
    }

    /// Brings the replica up to date. The policy and the rulings may change between any two steps.
    fn equip(&mut self, brief: &Brief) -> Result<()> {
        if !self.is_equipped {
            self.fetch_repository(brief)?;
            self.fetch_contents(self.task.contents())?;
            let files = self.task.progress.change.map(|change| self.replica.contents_named_by(&change)).transpose()?;
            self.fetch_contents(files.unwrap_or_default())?;
            self.is_equipped = true;
        }
        if let (Some(Step::Publish), Some(target)) = (self.task.step, &self.task.order.target) {
            let gone = || TaskError::Invalid(format!("the repository has no remote {:?} any more", target.remote));
            let url = brief.remote_url.as_ref().ok_or_else(gone)?;
            git::ask(&self.replica, &["config", "--", &format!("remote.{}.url", target.remote), url])?;
        }
        self.replica.adopt_papers(&brief.papers)?;
        Queue(&self.replica).save_with(&self.task, Some(&brief.history), None)
    }

    fn fetch_repository(&self, brief: &Brief) -> Result<()> {
        let (replica, Task { id, commit, order, .. }) = (&self.replica, &self.task);
        // What a replica has of a shallow history is too little once that has been deepened.
        let is_whole = !replica.is_shallow();
        replica.adopt_papers(&brief.papers)?;
        let mut pack = None;
        if !is_whole || !replica.has_commit(commit.as_ref().unwrap_or(&order.base)) {
            let known = git::commit_of(replica, "HEAD")?.filter(|_| is_whole);
            self.api.fetch_pack(id, known.as_deref(), pack.insert(replica.scratch_file()?))?;
        }
        Ok(replica.catch_up(pack, &order.base)?)
    }

    fn fetch_contents(&mut self, digests: BTreeSet<Digest>) -> Result<()> {
        for digest in &digests - &self.shared {
            self.shared.insert(self.replica.store().put(&self.api.fetch_content(&digest)?).map_err(EngineError::from)?);
        }
        Ok(())
    }

    /// Sends these, and those that the `documents` name, as far as this shift has made them.
    fn send_contents(
        &mut self,
        api: &Api,
        mut digests: BTreeSet<Digest>,
        documents: impl IntoIterator<Item = Digest>,
    ) -> Result<()> {
        let (store, mut finished) = (self.replica.store(), Vec::new());
        let is_new = |digest: &Digest| !self.shared.contains(digest) && store.path(digest).exists();
        for document in documents.into_iter().filter(is_new) {
            digests.extend(self.replica.contents_named_by(&document)?);
            digests.insert(document);
        }
        for digest in digests.into_iter().filter(is_new) {
            api.send_content(&store.read(&digest).map_err(EngineError::from)?)?;
            finished.push(digest);
        }
        self.shared.extend(finished);
        Ok(())
    }

    fn record(&mut self, note: Option<Note>) -> Result<()> {
        Queue(&self.replica).save(&self.task, note)?;
        self.report(&self.api.clone())
    }

    /// With no new event there is nothing to report: a task that has only moved on is told with its next step.
    fn report(&mut self, api: &Api) -> Result<()> {
        let news = self.replica.news_after(self.reported)?;
        let Some(last) = news.events.last().map(|(event, _)| event.seq) else { return Ok(()) };
        self.send_contents(api, self.task.contents(), news.escalations.iter().map(|it| it.exhibit))?;
        let update = Update { task: self.task.clone(), news };
        api.update(&update)?;
        update.news.events.into_iter().for_each(|(event, _)| (self.voice.event)(&self.task, &event.into()));
        self.reported = last;
        Ok(())
    }
}

struct Reporter<'a> {
    shift: &'a mut Shift,
    is_withdrawn: &'a dyn Fn() -> bool,
    last: Instant,
}

impl Driver for Reporter<'_> {
    fn heartbeat(&mut self) -> ControlFlow<()> {
        let mut is_over = (self.is_withdrawn)();
        if self.last.elapsed() > BETWEEN_REPORTS {
            // What the API doesn't get now, it gets when the step ends.
            is_over |= matches!(self.shift.report(&self.shift.api.impatient()), Err(TaskError::ShiftIsOver));
            self.last = Instant::now();
        }
        if is_over { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn note(&mut self, kind: &'static str, text: String) {
        // A ledger that stays out of reach ends the shift when the step ends.
        let _ = Queue(&self.shift.replica).save(&self.shift.task, Some((kind, text)));
    }
}
