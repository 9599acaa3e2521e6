//! The queue of tasks. What a task holds is its driver's business.

use rusqlite::OptionalExtension;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::ledger::append_labelled;
use crate::{Context, Ledger, Result, now};

#[derive(Clone, Copy)]
pub struct Tasks<'a>(&'a Ledger);

pub struct TaskEntry<'a, T> {
    pub id: &'a str,
    /// Its events are found under this name.
    pub sandbox: &'a str,
    pub has_ended: bool,
    pub body: &'a T,
}

/// What has happened to a task.
#[derive(Clone, Debug)]
pub struct TaskNote {
    pub kind: &'static str,
    pub text: String,
}

impl Ledger {
    pub fn tasks(&self) -> Tasks<'_> {
        Tasks(self)
    }
}

impl Tasks<'_> {
    /// Records a task and how it came to stand so, both or neither.
    pub fn save<T: Serialize>(&self, entry: &TaskEntry<'_, T>, notes: &[TaskNote]) -> Result<()> {
        const SAVE: &str = "INSERT INTO tasks VALUES (?1, ?2, 0, ?3) ON CONFLICT DO UPDATE SET ended = ?2, body = ?3";
        self.0.writing(|connection| {
            connection.execute(SAVE, (entry.id, entry.has_ended.then(now), serde_json::to_string(entry.body)?))?;
            let (sandbox, task) = (Some(entry.sandbox.to_owned()), Some(entry.id.to_owned()));
            let context = Context { sandbox, task, ..Context::default() };
            for TaskNote { kind, text } in notes {
                let body = json!({ "type": kind, "text": text, "context": context });
                append_labelled(connection, "task", entry.id, &body, context.label().as_slice())?;
            }
            Ok(())
        })
    }

    pub fn get<T: DeserializeOwned>(&self, id: &str) -> Result<Option<T>> {
        self.0.with(|connection| {
            let query = connection.query_row("SELECT body FROM tasks WHERE id = ?", [id], |row| row.get(0));
            Ok(query.optional()?.map(|body: String| serde_json::from_str(&body)).transpose()?)
        })
    }

    /// Oldest first.
    pub fn ids(&self, with_ended: bool) -> Result<Vec<String>> {
        self.0.with(|connection| {
            let mut query =
                connection.prepare_cached("SELECT id FROM tasks WHERE ? OR ended IS NULL ORDER BY rowid")?;
            Ok(query.query_map([with_ended], |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
    }

    /// The wish is kept apart from the task, which only its worker writes.
    pub fn ask_to_cancel(&self, id: &str) -> Result<()> {
        self.0
            .with(|connection| Ok(connection.execute("UPDATE tasks SET cancelled = 1 WHERE id = ?", [id]).map(drop)?))
    }

    pub fn is_to_be_cancelled(&self, id: &str) -> Result<bool> {
        self.0.with(|connection| {
            Ok(connection.prepare_cached("SELECT 1 FROM tasks WHERE id = ? AND cancelled")?.exists([id])?)
        })
    }
}
