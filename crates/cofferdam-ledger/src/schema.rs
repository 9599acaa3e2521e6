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
        body TEXT NOT NULL,    -- JSON
        hash BLOB NOT NULL     -- of this row and the hash before it
    ) STRICT;

    -- One row: the last event that was pruned, and the last that was appended.
    CREATE TABLE chain (
        start      INTEGER NOT NULL,
        start_hash BLOB NOT NULL,
        head       INTEGER NOT NULL,
        head_hash  BLOB NOT NULL,
        last_from_inbox BLOB NOT NULL -- the hash of that line
    ) STRICT;
    INSERT INTO chain VALUES (0, x'', 0, x'', x'');

    -- What an event can be found by, such as `rule:syntax`.
    CREATE TABLE labels (
        label TEXT NOT NULL,
        seq   INTEGER NOT NULL,
        PRIMARY KEY (label, seq)
    ) STRICT, WITHOUT ROWID;

    -- What undo needs to know of each landing, without reading its changes.
    CREATE TABLE landings (
        seq     INTEGER PRIMARY KEY REFERENCES events ON DELETE CASCADE,
        id      TEXT NOT NULL UNIQUE,
        changes INTEGER NOT NULL,
        undoes  TEXT NOT NULL  -- a JSON array of ids
    ) STRICT;

    -- How each refusal stands now. How it got there is in the events.
    CREATE TABLE escalations (
        id      TEXT PRIMARY KEY,
        place   TEXT NOT NULL,
        subject TEXT NOT NULL,
        state   TEXT NOT NULL,
        since   INTEGER NOT NULL,
        body    TEXT NOT NULL
    ) STRICT;
    CREATE INDEX evidence_by_key ON events (id) WHERE kind = 'evidence';
    CREATE INDEX escalations_by_place ON escalations (place, subject);
    CREATE INDEX escalations_by_state ON escalations (state, since);

    -- Every verdict's id that names an escalation.
    CREATE TABLE aliases (
        id         TEXT PRIMARY KEY,
        escalation TEXT NOT NULL REFERENCES escalations ON DELETE CASCADE
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX aliases_by_escalation ON aliases (escalation);

    -- Approved actions that have not been taken yet.
    CREATE TABLE passes (
        escalation TEXT PRIMARY KEY REFERENCES escalations ON DELETE CASCADE
    ) STRICT, WITHOUT ROWID;

    -- Approvals that were widened to a rule and a path.
    CREATE TABLE grants (
        holder  TEXT NOT NULL,
        expires INTEGER NOT NULL,
        body    TEXT NOT NULL
    ) STRICT;

    -- The queue. How each task got to where it stands is in the events.
    CREATE TABLE tasks (id TEXT PRIMARY KEY, ended INTEGER, cancelled INTEGER NOT NULL, body TEXT NOT NULL) STRICT;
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
