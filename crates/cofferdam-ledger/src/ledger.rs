use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};
use serde::Serialize;

use crate::error::{Step, shown};
use crate::schema::{BUSY_TIMEOUT, MIGRATIONS, migrate};
use crate::{LedgerError, Result};

/// A checkpoint costs several disk flushes, but every first opener reads the whole log. This size balances the two.
pub(crate) const CHECKPOINT_AT: u64 = 256 << 10;

/// A record survives a crash of the process. A power cut can lose the latest records, and never damages the file.
#[derive(Debug)]
pub struct Ledger {
    connection: Connection,
    path: PathBuf,
}

impl Ledger {
    /// Creates the file and its folder if need be, for their owner alone, and brings the schema up to date.
    pub fn open(path: &Path) -> Result<Self> {
        let connection = connect(path).map_err(|cause| LedgerError::new(path, cause))?;
        let ledger = Self { connection, path: path.to_owned() };
        let found = ledger.with(|connection| Ok(migrate(connection, MIGRATIONS)?))?;
        let known = MIGRATIONS.len() as u32;
        if found > known {
            return Err(LedgerError::TooNew { file: shown(path), found, known });
        }
        Ok(ledger)
    }

    pub(crate) fn with<T>(&self, step: impl FnOnce(&Connection) -> Step<T>) -> Result<T> {
        step(&self.connection).map_err(|cause| LedgerError::new(&self.path, cause))
    }
}

impl Drop for Ledger {
    fn drop(&mut self) {
        let mut log = self.path.clone().into_os_string();
        log.push("-wal");
        let is_short = fs::metadata(log).is_ok_and(|log| log.len() < CHECKPOINT_AT);
        // If this fails, closing is only slower.
        let _ = self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, is_short);
    }
}

/// Returns the event's place in the order of all events.
pub(crate) fn append(connection: &Connection, kind: &str, id: &str, body: &impl Serialize) -> Step<i64> {
    let at = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
    let values = (at, kind, id, serde_json::to_string(body)?);
    connection.execute("INSERT INTO events (at, kind, id, body) VALUES (?, ?, ?, ?)", values)?;
    Ok(connection.last_insert_rowid())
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
