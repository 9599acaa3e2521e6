//! A task: what was ordered, and how far it has come. This is all that a driver keeps between steps.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use cofferdam_core::Digest;
use cofferdam_engine::harness::Harness;
use cofferdam_engine::task::new_task_id;
use cofferdam_engine::traces::now;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::queue::Note;
use crate::{Domain, Failure, Next, Provider, Repository};

/// A task that kills every worker must not go round for ever.
const MOST_LOST_WORKERS: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = TaskState)]
pub enum State {
    Queued,
    Running,
    /// For a person.
    Waiting,
    Succeeded,
    Failed,
    Cancelled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
#[schema(as = TaskStep)]
pub enum Step {
    Prepare,
    Agent,
    Judge,
    Review,
    Commit,
    Publish,
    CleanUp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Agent {
    Harness(Harness),
    /// For the shell. It gets the prompt on standard input.
    Command(String),
}

/// A stranger's text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub text: String,
    /// The address of the issue that it came from.
    pub issue: Option<String>,
}

/// Where a pull request goes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub remote: String,
    pub repository: Repository,
    pub branch: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    pub report: Digest,
    pub issue: Option<String>,
    pub agent: Agent,
    /// `None` leaves it to the first worker.
    pub provider: Option<Provider>,
    /// The commit to start from, and what it was called.
    pub base: String,
    pub base_name: String,
    pub target: Option<Target>,
    pub credentials: Vec<String>,
    pub attempts: u32,
    /// For each run of the agent, and of the evidence.
    pub timeout_ms: u64,
    /// Temporal gives it to a worker, and no embedded one takes it.
    #[serde(default)]
    pub is_for_fleet: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    pub id: String,
    pub state: State,
    /// The next, or the one under way. `None` once the task has ended.
    pub step: Option<Step>,
    pub title: String,
    /// Milliseconds since the epoch.
    pub created: i64,
    pub order: Order,
    /// Counted from 1.
    pub attempt: u32,
    pub branch: Option<String>,
    pub commit: Option<String>,
    pub pull_request: Option<String>,
    /// What a person was asked about the current attempt.
    pub escalation: Option<String>,
    pub failure: Option<Failure>,
    /// By name. The contents are in the workspace's store.
    pub artefacts: BTreeMap<String, Digest>,
    pub(crate) progress: Progress,
}

/// What one step leaves for a later one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Progress {
    /// What the agent is to be told about its last attempt.
    pub feedback: Option<Digest>,
    /// The change that was last judged.
    pub change: Option<Digest>,
    pub is_cancelled: bool,
    /// How many workers have died in this step.
    pub lost_workers: u32,
    /// In a fleet: the one shift that may write the task, and the last of that shift's events that the API has.
    pub shift: Option<String>,
    pub heard: i64,
}

impl Task {
    pub(crate) fn new(title: String, order: Order) -> Self {
        Self {
            id: new_task_id(),
            state: State::Queued,
            step: Some(Step::Prepare),
            title,
            created: now(),
            attempt: 1,
            branch: None,
            commit: None,
            pull_request: None,
            escalation: None,
            failure: None,
            artefacts: [("report".to_owned(), order.report)].into(),
            progress: Progress::default(),
            order,
        }
    }

    /// As JSON, without what only a driver needs.
    pub fn public(&self) -> Value {
        let mut fields = json!(self);
        fields.as_object_mut().map(|fields| fields.remove("progress"));
        fields
    }

    pub fn has_ended(&self) -> bool {
        self.step.is_none()
    }

    pub(crate) fn own_branch(&self) -> String {
        format!("cofferdam/{}", self.id)
    }

    /// What it names in the store.
    #[cfg_attr(not(feature = "temporal"), expect(dead_code, reason = "only a fleet's worker copies them"))]
    pub(crate) fn contents(&self) -> BTreeSet<Digest> {
        self.artefacts.values().copied().chain(self.progress.feedback).chain(self.progress.change).collect()
    }

    /// For a worker that has got the task. If it is running already, the worker before has died.
    pub(crate) fn take_over(&mut self, provider: Option<Provider>) -> Option<Note> {
        let lost = self.step.filter(|_| self.state == State::Running);
        (self.state, self.order.provider) = (State::Running, self.order.provider.or(provider));
        let message = format!("a worker died in the step {}", lost?);
        self.progress.lost_workers += 1;
        if self.progress.lost_workers > MOST_LOST_WORKERS {
            self.fail(Failure::lasting(Domain::Worker, format!("{message}, {} times", self.progress.lost_workers)));
        }
        Some(("retry", format!("{}: {message}", Domain::Worker)))
    }

    /// Moves on from a step that will not be tried again.
    pub(crate) fn advance(&mut self, outcome: Result<Next, Failure>) {
        match outcome {
            Ok(Next::Step(step)) => (self.step, self.progress.lost_workers) = (Some(step), 0),
            Ok(Next::Park) => self.state = State::Waiting,
            Ok(Next::End) => self.end(),
            Err(failure) if self.step == Some(Step::CleanUp) => {
                self.fail(failure);
                self.end();
            }
            Err(failure) => self.fail(failure),
        }
    }

    /// The event for a task that has stopped running.
    pub(crate) fn pause(&self) -> Option<Note> {
        (self.state != State::Running).then(|| (self.state.name(), self.outcome()))
    }

    /// Only the clean-up is left.
    pub fn fail(&mut self, failure: Failure) {
        self.failure.get_or_insert(failure);
        self.step = Some(Step::CleanUp);
    }

    /// Only the clean-up is left. It is too late once that is all there is.
    pub fn cancel(&mut self) {
        if self.step.is_some_and(|step| step != Step::CleanUp) {
            (self.progress.is_cancelled, self.step) = (true, Some(Step::CleanUp));
        }
    }

    pub fn end(&mut self) {
        self.step = None;
        self.state = match (self.progress.is_cancelled, &self.failure) {
            (_, Some(_)) => State::Failed,
            (true, None) => State::Cancelled,
            (false, None) => State::Succeeded,
        };
    }

    /// What has come of it so far, in one line.
    pub fn outcome(&self) -> String {
        match (&self.failure, self.state, &self.escalation) {
            (Some(failure), ..) => failure.to_string(),
            (_, State::Waiting, Some(id)) => format!("a person has to rule on {id}: `cofferdam review`"),
            _ => self.pull_request.clone().or_else(|| self.branch.clone()).unwrap_or_default(),
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl State {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase().replace("cleanup", "clean-up"))
    }
}
