//! Forgetting the oldest events. The chain then starts at the last one that went.

use rusqlite::Connection;
use serde_json::json;

use crate::error::Step;
use crate::ledger::append;
use crate::{Ledger, Result, now};

/// Events deleted in one transaction, so that a verdict never waits long for the lock.
const BATCH: i64 = 20_000;

impl Ledger {
    /// Forgets what happened before this time, except escalations that still wait. Returns how many events went.
    pub fn prune(&self, before: i64) -> Result<u64> {
        let mut forgotten = 0;
        while let batch @ 1.. = self.writing(|connection| prune_batch(connection, before))? {
            forgotten += batch as u64;
        }
        self.with(|connection| {
            const ENDED: &str = "state != 'waiting' AND since < ?1 AND coalesce(body ->> '$.ruling.at', 0) < ?1";
            connection.execute(&format!("DELETE FROM escalations WHERE {ENDED}"), [before])?;
            connection.execute("DELETE FROM grants WHERE expires < ?", [now()])?;
            connection.execute("DELETE FROM tasks WHERE ended < ?", [before])?;
            if forgotten > 0 {
                connection.execute("DELETE FROM labels WHERE seq <= (SELECT start FROM chain)", [])?;
                append(connection, "pruning", "", &json!({ "entries": forgotten }))?;
            }
            Ok(forgotten)
        })
    }

    /// The bytes in use. What pruning frees is used again before the file grows.
    pub fn size(&self) -> Result<u64> {
        const USED: &str = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        self.with(|connection| Ok(connection.query_row(USED, [], |row| row.get::<_, i64>(0))? as u64))
    }

    /// Visits the JSON of every event, escalation and task.
    pub fn each_body(&self, mut visit: impl FnMut(&[u8])) -> Result<()> {
        self.with(|connection| {
            const BODIES: &str =
                "SELECT body FROM events UNION ALL SELECT body FROM escalations UNION ALL SELECT body FROM tasks";
            let mut query = connection.prepare(BODIES)?;
            let mut rows = query.query([])?;
            while let Some(row) = rows.next()? {
                visit(row.get_ref(0)?.as_bytes()?);
            }
            Ok(())
        })
    }
}

fn prune_batch(connection: &Connection, before: i64) -> Step<usize> {
    let mut query = connection.prepare("SELECT seq, at, hash FROM events ORDER BY seq LIMIT ?")?;
    let mut rows = query.query([BATCH])?;
    let mut last: Option<(i64, Vec<u8>)> = None;
    while let Some(row) = rows.next()?
        && row.get::<_, i64>(1)? < before
    {
        last = Some((row.get(0)?, row.get(2)?));
    }
    drop(rows);
    let Some((seq, hash)) = last else { return Ok(0) };
    connection.execute("UPDATE chain SET start = ?, start_hash = ?", (seq, hash))?;
    Ok(connection.execute("DELETE FROM events WHERE seq <= ?", [seq])?)
}
