use std::thread::sleep;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

pub(crate) const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

/// Entry `n` takes the schema from version `n` to `n + 1`. Add to the end; never edit one that was released.
pub(crate) const MIGRATIONS: &[&str] = &["
    CREATE TABLE events (
        seq  INTEGER PRIMARY KEY,
        at   INTEGER NOT NULL, -- milliseconds since the epoch
        kind TEXT NOT NULL,
        id   TEXT NOT NULL,
        body TEXT NOT NULL     -- JSON
    ) STRICT;

    -- What undo needs to know of each landing, without reading its changes.
    CREATE TABLE landings (
        seq     INTEGER PRIMARY KEY REFERENCES events,
        id      TEXT NOT NULL UNIQUE,
        changes INTEGER NOT NULL,
        undoes  TEXT NOT NULL  -- a JSON array of ids
    ) STRICT;
"];

/// Runs the migrations that are missing, and returns the version that the file had.
pub(crate) fn migrate(connection: &Connection, migrations: &[&str]) -> rusqlite::Result<u32> {
    let found = version(connection)?;
    if found as usize >= migrations.len() {
        return Ok(found);
    }
    use_write_ahead_log(connection)?;
    let transaction = begin_writing(connection)?;
    // Another process may have done the work while this one waited for the lock.
    let found = version(&transaction)?;
    for (reached, migration) in (1_u32..).zip(migrations).skip(found as usize) {
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", reached)?;
    }
    transaction.commit()?;
    Ok(found)
}

/// Takes the lock first: a transaction that starts by reading fails at once if it then meets another writer.
pub(crate) fn begin_writing(connection: &Connection) -> rusqlite::Result<Transaction<'_>> {
    Transaction::new_unchecked(connection, TransactionBehavior::Immediate)
}

fn version(connection: &Connection) -> rusqlite::Result<u32> {
    connection.pragma_query_value(None, "user_version", |row| row.get(0))
}

/// The switch upgrades a read lock, so SQLite reports a rival without waiting for it.
fn use_write_ahead_log(connection: &Connection) -> rusqlite::Result<()> {
    let deadline = Instant::now() + BUSY_TIMEOUT;
    loop {
        match connection.pragma_update(None, "journal_mode", "wal") {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && Instant::now() < deadline => {
                sleep(Duration::from_millis(2));
            }
            outcome => return outcome,
        }
    }
}
