use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, Transaction};
use serde::{Deserialize, Serialize};

use crate::error::{Step, shown};
use crate::events::Label;
use crate::inbox::Inbox;
use crate::schema::{BUSY_TIMEOUT, MIGRATIONS, begin_writing, migrate};
use crate::{Event, LedgerError, Result, chain};

/// A checkpoint costs several disk flushes, but every first opener reads the whole log. This size balances the two.
pub(crate) const CHECKPOINT_AT: u64 = 256 << 10;

/// A record survives a crash of the process. A power cut can lose the latest records, and never damages the file.
#[derive(Debug)]
pub struct Ledger {
    connection: Connection,
    path: PathBuf,
    inbox: Inbox,
}

impl Ledger {
    /// Creates the file and its folder if need be, for their owner alone, and brings the schema up to date.
    pub fn open(path: &Path) -> Result<Self> {
        let connection = connect(path).map_err(|cause| LedgerError::new(path, cause))?;
        let ledger = Self { connection, path: path.to_owned(), inbox: Inbox::of(path) };
        let found = migrate(&ledger.connection, MIGRATIONS).map_err(|cause| LedgerError::new(path, cause.into()))?;
        let known = MIGRATIONS.len() as u32;
        if found > known {
            return Err(LedgerError::TooNew { file: shown(path), found, known });
        }
        Ok(ledger)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn with<T>(&self, step: impl FnOnce(&Connection) -> Step<T>) -> Result<T> {
        let Self { connection, path, inbox } = self;
        // A step within another's transaction or query can't write.
        let is_outermost = connection.is_autocommit() && !connection.is_busy();
        let caught_up = if is_outermost { inbox.empty_into(connection) } else { Ok(()) };
        caught_up.and_then(|()| step(connection)).map_err(|cause| LedgerError::new(path, cause))
    }

    /// All of `step`'s writes are recorded, or none. Nobody else writes meanwhile.
    pub(crate) fn writing<T>(&self, step: impl FnOnce(&Connection) -> Step<T>) -> Result<T> {
        self.with(|connection| {
            let transaction = begin_writing(connection)?;
            let outcome = step(&transaction)?;
            transaction.commit()?;
            Ok(outcome)
        })
    }
}

impl Drop for Ledger {
    fn drop(&mut self) {
        let is_short = fs::metadata(beside(&self.path, "-wal")).is_ok_and(|log| log.len() < CHECKPOINT_AT);
        // If this fails, closing is only slower.
        let _ = self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, is_short);
    }
}

/// Milliseconds since the epoch, as every time in the ledger is.
pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}

/// Returns the event's place in the order of all events.
pub(crate) fn append(connection: &Connection, kind: &str, id: &str, body: &impl Serialize) -> Step<i64> {
    append_labelled(connection, kind, id, body, &[])
}

/// Like [`append`], for an event that a [`Filter`](crate::Filter) should find.
pub(crate) fn append_labelled(
    connection: &Connection,
    kind: &str,
    id: &str,
    body: &impl Serialize,
    labels: &[Label<'_>],
) -> Step<i64> {
    Record::new(kind, id, body, labels)?.insert(connection)
}

/// An event that has no place in the order yet.
#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    at: i64,
    kind: String,
    id: String,
    body: String,
    labels: Vec<String>,
}

impl Record {
    pub fn new(kind: &str, id: &str, body: &impl Serialize, labels: &[Label<'_>]) -> Step<Self> {
        let (body, labels) = (serde_json::to_string(body)?, labels.iter().map(Label::to_string).collect());
        Ok(Self { at: now(), kind: kind.to_owned(), id: id.to_owned(), body, labels })
    }

    pub fn copy_of(event: &Event, labels: Vec<String>) -> Self {
        Self { at: event.at, kind: event.kind.clone(), id: event.id.clone(), body: event.body.to_string(), labels }
    }

    pub fn insert(&self, connection: &Connection) -> Step<i64> {
        let own_transaction = connection.is_autocommit().then(|| begin_writing(connection)).transpose()?;
        let seq = chain::extend(connection, self.at, &self.kind, &self.id, &self.body)?;
        for label in &self.labels {
            connection.prepare_cached("INSERT OR IGNORE INTO labels VALUES (?, ?)")?.execute((label, seq))?;
        }
        own_transaction.map(Transaction::commit).transpose()?;
        Ok(seq)
    }
}

pub(crate) fn beside(ledger: &Path, suffix: &str) -> PathBuf {
    [ledger.as_os_str(), suffix.as_ref()].join("".as_ref()).into()
}

fn connect(path: &Path) -> Step<Connection> {
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_file() => {}
        Ok(_) => return Err("it is not a regular file".into()),
        Err(_) => create_private(path)?,
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.pragma_update(None, "synchronous", "normal")?;
    Ok(connection)
}

/// SQLite would let everyone read a new file. It gives the log this file's mode.
fn create_private(path: &Path) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    }
    match File::options().write(true).create_new(true).mode(0o600).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}
