//! The queue of tasks. What a task holds is its driver's business.

use rusqlite::{Connection, OptionalExtension};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::error::Step;
use crate::ledger::append_labelled;
use crate::{Context, Excerpt, Ledger, Result, now};

#[derive(Clone, Copy)]
pub struct Tasks<'a>(&'a Ledger);

pub struct TaskEntry<'a, T> {
    pub id: &'a str,
    /// Its events are found under this name.
    pub sandbox: &'a str,
    pub has_ended: bool,
    pub body: &'a T,
    /// What another machine's ledger has on it.
    pub excerpt: Option<&'a Excerpt>,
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
            entry.excerpt.iter().try_for_each(|excerpt| excerpt.add_to(connection, entry.sandbox))?;
            notes.iter().try_for_each(|told| note(connection, entry.id, entry.sandbox, told))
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

    /// The newest first.
    pub fn latest<T: DeserializeOwned>(&self, limit: u32, offset: u32) -> Result<Vec<T>> {
        self.0.with(|connection| {
            let mut query = connection.prepare("SELECT body FROM tasks ORDER BY rowid DESC LIMIT ? OFFSET ?")?;
            let bodies = query.query_map([limit, offset], |row| row.get::<_, String>(0))?;
            bodies.map(|body| Ok(serde_json::from_str(&body?)?)).collect()
        })
    }

    pub fn is_under_way(&self, id: &str) -> Result<bool> {
        const OPEN: &str = "SELECT 1 FROM tasks WHERE id = ? AND ended IS NULL";
        self.0.with(|connection| Ok(connection.prepare_cached(OPEN)?.exists([id])?))
    }

    /// The wish is kept apart from the task, which only its worker writes.
    pub fn ask_to_cancel(&self, id: &str, sandbox: &str) -> Result<()> {
        const ASK: &str = "UPDATE tasks SET cancelled = 1 WHERE id = ? AND ended IS NULL AND NOT cancelled";
        self.0.writing(|connection| match connection.execute(ASK, [id])? {
            0 => Ok(()),
            _ => note(connection, id, sandbox, &TaskNote { kind: "cancel", text: "a person asks for it".to_owned() }),
        })
    }

    pub fn is_to_be_cancelled(&self, id: &str) -> Result<bool> {
        self.0.with(|connection| {
            Ok(connection.prepare_cached("SELECT 1 FROM tasks WHERE id = ? AND cancelled")?.exists([id])?)
        })
    }
}

fn note(connection: &Connection, id: &str, sandbox: &str, TaskNote { kind, text }: &TaskNote) -> Step<()> {
    let context = Context { sandbox: Some(sandbox.to_owned()), task: Some(id.to_owned()), ..Context::default() };
    let body = json!({ "type": kind, "text": text, "context": context });
    append_labelled(connection, "task", id, &body, context.label().as_slice()).map(drop)
}
