//! Adding, reading and cancelling tasks.

use std::ops::ControlFlow;

use cofferdam_engine::task::{TaskEntry, TaskNote, sandbox_name};
use cofferdam_engine::traces::{Filter, Tone, Trace};
use cofferdam_engine::{EngineError, Workspace, redact};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::{Result, Signals, Task, TaskError, Worker};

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

    /// Those after the event numbered `after`, in order.
    pub fn events(&self, id: &str, after: i64) -> Result<Vec<TaskEvent>> {
        let mut events = Vec::new();
        self.0.each_event(
            &Filter { session: Some(sandbox_name(id)), after: Some(after), ..Filter::default() },
            |event| {
                let Trace { word, tone, text, .. } = Trace::from(&event);
                events.push(TaskEvent {
                    seq: event.seq,
                    at: event.at,
                    kind: event.kind,
                    word,
                    text,
                    detail: event.body,
                    tone,
                });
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
        Worker { queue: *self, provider: None, signals: Signals::default(), listener: &|_, _| {} }.cancel(id)
    }

    pub(super) fn save(&self, task: &Task, notes: impl IntoIterator<Item = (&'static str, String)>) -> Result<()> {
        let note = |(kind, text): (&'static str, String)| TaskNote { kind, text: redact(&text).into_owned() };
        let notes: Vec<TaskNote> = notes.into_iter().map(note).collect();
        let entry =
            TaskEntry { id: &task.id, sandbox: &sandbox_name(&task.id), has_ended: task.has_ended(), body: task };
        Ok(self.0.tasks()?.save(&entry, &notes)?)
    }
}
