//! Adding, reading and cancelling tasks.

use std::ops::ControlFlow;
use std::time::Duration;

use cofferdam_engine::review::State as Standing;
use cofferdam_engine::task::{Excerpt, TaskEntry, TaskNote, sandbox_name};
use cofferdam_engine::traces::{Event, Filter, Tone, Trace};
use cofferdam_engine::{EngineError, Workspace, redact};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::{Result, Signals, State, Task, TaskError, Worker};

pub(crate) const BETWEEN_LOOKS: Duration = Duration::from_millis(100);
pub(crate) const LONGEST_CANCELLATION: Duration = Duration::from_secs(60);
pub(crate) const ASKED_TO_STOP: &str = "its worker was asked to stop";

/// An event's type and text.
pub(crate) type Note = (&'static str, String);

#[derive(Clone, Copy)]
pub struct Queue<'w>(pub &'w Workspace);

/// One thing that happened to a task: a step, a command, a verdict, evidence or a ruling.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct TaskEvent {
    /// Grows with each event, with gaps. A reader resumes after the last that it has seen.
    pub seq: i64,
    /// Milliseconds since the epoch.
    pub at: i64,
    /// The ledger's: `task`, `verdict`, `evidence` and so on.
    pub kind: String,
    /// A word for it, such as `step` or `blocked`.
    #[serde(rename = "type")]
    pub word: String,
    pub text: String,
    pub detail: Value,
    #[serde(skip)]
    pub tone: Tone,
}

impl From<Event> for TaskEvent {
    fn from(event: Event) -> Self {
        let Trace { word, tone, text, .. } = Trace::from(&event);
        Self { seq: event.seq, at: event.at, kind: event.kind, word, text, detail: event.body, tone }
    }
}

impl Queue<'_> {
    pub fn add(&self, task: &Task) -> Result<()> {
        self.save(task, [("queued", task.title.clone())])
    }

    pub fn get(&self, id: &str) -> Result<Task> {
        self.0.tasks()?.get(id)?.ok_or_else(|| TaskError::NoSuchTask(id.to_owned()))
    }

    /// Oldest first.
    pub fn list(&self) -> Result<Vec<Task>> {
        let tasks = self.0.tasks()?;
        tasks.ids(true)?.iter().filter_map(|id| tasks.get(id).map_err(TaskError::from).transpose()).collect()
    }

    /// Newest first.
    pub fn latest(&self, limit: u32, offset: u32) -> Result<Vec<Task>> {
        Ok(self.0.tasks()?.latest(limit, offset)?)
    }

    /// Those after the event numbered `after`, in order.
    pub fn events(&self, id: &str, after: i64) -> Result<Vec<TaskEvent>> {
        let mut events = Vec::new();
        self.0.each_event(
            &Filter { session: Some(sandbox_name(id)), after: Some(after), ..Filter::default() },
            |event| {
                events.push(event.into());
                ControlFlow::Continue(())
            },
        )?;
        Ok(events)
    }

    pub fn artefact(&self, task: &Task, name: &str) -> Result<Vec<u8>> {
        let Some(digest) = task.artefacts.get(name) else {
            let known: Vec<&str> = task.artefacts.keys().map(String::as_str).collect();
            return Err(TaskError::NoSuchArtefact { name: name.to_owned(), known: known.join(", ") });
        };
        Ok(self.0.store().read(digest).map_err(EngineError::from)?)
    }

    /// Returns once the task has ended, which it may have done in another way.
    pub fn cancel(&self, id: &str) -> Result<Task> {
        let task = self.get(id)?;
        self.0.tasks()?.ask_to_cancel(id, &sandbox_name(id))?;
        if task.order.is_for_fleet {
            return self.cancel_in_fleet(id);
        }
        Worker { queue: *self, provider: None, signals: Signals::default(), listener: &|_, _| {} }.see_cancelled(id)
    }

    /// Whether it can't go on before a person has ruled.
    pub(crate) fn is_parked(&self, task: &Task) -> Result<bool> {
        let is_open = |id: &String| self.0.escalation(id).is_ok_and(|it| it.state == Standing::Waiting);
        Ok(task.state == State::Waiting
            && task.escalation.as_ref().is_some_and(is_open)
            && !self.0.tasks()?.is_to_be_cancelled(&task.id)?)
    }

    pub(crate) fn save(&self, task: &Task, notes: impl IntoIterator<Item = Note>) -> Result<()> {
        self.save_with(task, None, notes)
    }

    pub(crate) fn save_with(
        &self,
        task: &Task,
        excerpt: Option<&Excerpt>,
        notes: impl IntoIterator<Item = Note>,
    ) -> Result<()> {
        let note = |(kind, text): Note| TaskNote { kind, text: redact(&text).into_owned() };
        let notes: Vec<TaskNote> = notes.into_iter().map(note).collect();
        let (sandbox, has_ended) = (&sandbox_name(&task.id), task.has_ended());
        Ok(self.0.tasks()?.save(&TaskEntry { id: &task.id, sandbox, has_ended, body: task, excerpt }, &notes)?)
    }
}
