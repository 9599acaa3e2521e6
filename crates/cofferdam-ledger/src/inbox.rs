//! Verdicts that wait beside the database, one on each line.
//!
//! Opening SQLite would be a quarter of a hook's time, so a process with nothing to look up appends here instead. Whoever
//! uses the database next first takes in what waits, so a reader never sees the difference.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde_json::json;

use crate::error::Step;
use crate::ledger::{Record, append, beside};
use crate::schema::begin_writing;

/// A few hundred verdicts, which take some milliseconds to move.
const FULL: u64 = 128 << 10;

#[derive(Debug)]
pub(crate) struct Inbox(PathBuf);

impl Inbox {
    pub fn of(ledger: &Path) -> Self {
        Self(beside(ledger, "-inbox"))
    }

    /// Returns false, and adds nothing, if the inbox is full.
    pub fn add(&self, record: &Record) -> Step<bool> {
        // The newline comes first, to end a line that a killed writer left unfinished.
        let line = format!("\n{}", serde_json::to_string(record)?);
        let mut file = File::options().append(true).create(true).mode(0o600).open(&self.0)?;
        file.lock()?;
        let has_room = file.metadata()?.len() < FULL;
        if has_room {
            file.write_all(line.as_bytes())?;
        }
        Ok(has_room)
    }

    pub fn empty_into(&self, connection: &Connection) -> Step<()> {
        if !fs::metadata(&self.0).is_ok_and(|inbox| inbox.len() > 0) {
            return Ok(());
        }
        // In this order, no hook waits for the database.
        let transaction = begin_writing(connection)?;
        let mut file = File::options().read(true).write(true).open(&self.0)?;
        file.lock()?;
        let mut text = Vec::new();
        file.read_to_end(&mut text)?;
        let lines: Vec<&[u8]> = text.split(|&byte| byte == b'\n').collect();

        // A process that was killed after its commit has left behind what it took.
        let taken: Vec<u8> = transaction.query_row("SELECT last_from_inbox FROM chain", [], |row| row.get(0))?;
        let first_new = lines.iter().position(|line| blake3::hash(line) == taken[..]).map_or(0, |last| last + 1);
        let mut last = None;
        for line in &lines[first_new..] {
            match serde_json::from_slice::<Record>(line) {
                Ok(record) => {
                    record.insert(&transaction)?;
                    last = Some(line);
                }
                // The writer of an unfinished line never gave its verdict.
                Err(error) if error.is_eof() => {}
                Err(error) => {
                    let message = format!("a record that waited for the ledger is damaged: {error}");
                    let body = json!({ "message": message, "line": String::from_utf8_lossy(line) });
                    append(&transaction, "failure", "", &body)?;
                }
            }
        }
        if let Some(line) = last {
            transaction.execute("UPDATE chain SET last_from_inbox = ?", [blake3::hash(line).as_bytes()])?;
        }
        transaction.commit()?;
        Ok(file.set_len(0)?)
    }
}
