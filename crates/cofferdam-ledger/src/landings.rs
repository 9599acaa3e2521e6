use std::collections::HashSet;

use cofferdam_core::Change;
use rusqlite::{Connection, OptionalExtension};
use serde::{Deserialize, Serialize};

use crate::error::Step;
use crate::events::Label;
use crate::ledger::append_labelled;
use crate::{Context, Ledger, LedgerError, Result, Ruling, rulings};

/// A change set that reached the working tree.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Landing {
    pub id: String,
    pub summary: String,
    pub changes: Vec<Change>,
    pub artefacts: u64,
    /// The ids of the landings that this one takes back.
    pub undoes: Vec<String>,
    #[serde(default)]
    pub context: Context,
    /// Set if it needed a person.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Ruling>,
    /// Nobody would mean it by "the last change", so it is undone only by its id.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_incidental: bool,
}

impl Ledger {
    /// Does nothing if the id is recorded already, so that recovery after a crash can repeat it.
    pub fn record_landing(&self, landing: &Landing) -> Result<()> {
        self.writing(|connection| {
            if place_of(connection, &landing.id)?.is_some() {
                return Ok(());
            }
            if let Some(approval) = &landing.approval {
                rulings::record(connection, approval)?;
            }
            let paths =
                landing.changes.iter().filter(|change| change.has_content()).map(|change| Label::Path(&change.path));
            let labels: Vec<Label<'_>> = paths.chain(landing.context.label()).collect();
            let seq = append_labelled(connection, "landing", &landing.id, landing, &labels)?;
            let undoable = if landing.is_incidental { 0 } else { landing.changes.len() as i64 };
            let values = (seq, &landing.id, undoable, serde_json::to_string(&landing.undoes)?);
            connection.execute("INSERT INTO landings (seq, id, changes, undoes) VALUES (?, ?, ?, ?)", values)?;
            Ok(())
        })
    }

    pub fn landing(&self, id: &str) -> Result<Option<Landing>> {
        self.with(|connection| place_of(connection, id)?.map(|seq| load(connection, seq)).transpose())
    }

    /// The newest landing that has changes, is not incidental, is not an undo and is not undone.
    pub fn last_undoable(&self) -> Result<Option<Landing>> {
        self.with(|connection| walk_back(connection, 0, 1)?.undoable.pop().map(|seq| load(connection, seq)).transpose())
    }

    /// Every such landing after the one with this id, newest first.
    pub fn undoable_after(&self, id: &str) -> Result<Vec<Landing>> {
        let history = self.history_after(id)?;
        self.with(|connection| history.undoable.iter().map(|&seq| load(connection, seq)).collect())
    }

    /// An undo that is itself undone doesn't count.
    pub fn is_undone(&self, id: &str) -> Result<bool> {
        Ok(self.history_after(id)?.undone.contains(id))
    }

    fn history_after(&self, id: &str) -> Result<History> {
        let seq = self.with(|connection| place_of(connection, id))?;
        let seq = seq.ok_or_else(|| LedgerError::NoSuchLanding(id.to_owned()))?;
        self.with(|connection| walk_back(connection, seq, usize::MAX))
    }
}

#[derive(Default)]
struct History {
    undoable: Vec<i64>,
    undone: HashSet<String>,
}

/// An undo is newer than its targets, so going backwards, each landing's fate is known by the time it is reached.
fn walk_back(connection: &Connection, after: i64, enough: usize) -> Step<History> {
    let mut query =
        connection.prepare("SELECT seq, id, changes, undoes FROM landings WHERE seq > ? ORDER BY seq DESC")?;
    let mut rows = query.query([after])?;
    let mut history = History::default();
    while history.undoable.len() < enough
        && let Some(row) = rows.next()?
    {
        let (seq, id, changes, undoes): (i64, String, i64, String) = row.try_into()?;
        if history.undone.contains(&id) {
            continue;
        }
        let undoes: Vec<String> = serde_json::from_str(&undoes)?;
        if undoes.is_empty() && changes > 0 {
            history.undoable.push(seq);
        }
        history.undone.extend(undoes);
    }
    Ok(history)
}

fn place_of(connection: &Connection, id: &str) -> Step<Option<i64>> {
    Ok(connection.query_row("SELECT seq FROM landings WHERE id = ?", [id], |row| row.get(0)).optional()?)
}

fn load(connection: &Connection, seq: i64) -> Step<Landing> {
    let body: String = connection.query_row("SELECT body FROM events WHERE seq = ?", [seq], |row| row.get(0))?;
    Ok(serde_json::from_str(&body)?)
}
