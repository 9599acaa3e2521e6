//! Each event's hash covers the one before it. That shows damage, and an edit by anyone who doesn't hash again.

use rusqlite::Connection;
use serde::Serialize;

use crate::error::Step;
use crate::{Ledger, Result};

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Soundness {
    /// How many entries are sound, up to any damage.
    pub checked: u64,
    /// The first thing that is wrong.
    pub damage: Option<String>,
}

/// The caller holds the write lock. Returns the new event's place.
pub(crate) fn extend(connection: &Connection, at: i64, kind: &str, id: &str, body: &str) -> Step<i64> {
    let (seq, previous): (i64, Vec<u8>) =
        connection.prepare_cached("SELECT head + 1, head_hash FROM chain")?.query_row([], |row| row.try_into())?;
    let hash = link(&previous, seq, at, [kind, id, body].map(str::as_bytes));
    connection
        .prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)")?
        .execute((seq, at, kind, id, body, hash))?;
    connection.prepare_cached("UPDATE chain SET head = ?, head_hash = ?")?.execute((seq, hash))?;
    Ok(seq)
}

fn link(previous: &[u8], seq: i64, at: i64, texts: [&[u8]; 3]) -> [u8; 32] {
    let mut hasher = blake3::Hasher::new();
    hasher.update(previous).update(&seq.to_le_bytes()).update(&at.to_le_bytes());
    for text in texts {
        hasher.update(&(text.len() as u64).to_le_bytes()).update(text);
    }
    hasher.finalize().into()
}

impl Ledger {
    pub fn verify(&self) -> Result<Soundness> {
        self.with(|connection| {
            // One snapshot, whatever others append meanwhile.
            let snapshot = connection.unchecked_transaction()?;
            let mut soundness = follow(&snapshot)?;
            if soundness.damage.is_none() {
                let report: String = snapshot.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
                soundness.damage = (report != "ok").then_some(report);
            }
            Ok(soundness)
        })
    }
}

fn follow(connection: &Connection) -> Step<Soundness> {
    let (start, mut previous, head, head_hash): (i64, Vec<u8>, i64, Vec<u8>) =
        connection.query_row("SELECT start, start_hash, head, head_hash FROM chain", [], |row| row.try_into())?;
    let mut query = connection.prepare("SELECT seq, at, kind, id, body, hash FROM events ORDER BY seq")?;
    let mut rows = query.query([])?;
    let mut due = start + 1;
    let problem = loop {
        let Some(row) = rows.next()? else {
            break (due != head + 1 || previous != head_hash).then_some("is missing");
        };
        let bytes = |column| Step::Ok(row.get_ref(column)?.as_bytes()?);
        let hash = link(&previous, due, row.get(1)?, [bytes(2)?, bytes(3)?, bytes(4)?]);
        if row.get::<_, i64>(0)? != due {
            break Some("is missing");
        } else if hash != bytes(5)? {
            break Some("has been altered");
        }
        (due, previous) = (due + 1, hash.into());
    };
    Ok(Soundness { checked: (due - start - 1) as u64, damage: problem.map(|problem| format!("entry {due} {problem}")) })
}
