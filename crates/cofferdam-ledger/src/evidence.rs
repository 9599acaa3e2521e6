use cofferdam_core::Digest;
use rusqlite::OptionalExtension;
use serde::Serialize;

use crate::events::Label;
use crate::ledger::append_labelled;
use crate::{Ledger, Result};

/// A command that cofferdam itself ran, and how it ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Evidence {
    /// Without secrets.
    pub command: String,
    pub status: i32,
    pub tree: Digest,
    pub sandbox: String,
}

impl Ledger {
    /// `key` stands for the exact command and the tree together.
    pub fn record_evidence(&self, key: &Digest, evidence: &Evidence) -> Result<()> {
        let labels = [Label::Session(&evidence.sandbox)];
        self.with(|connection| append_labelled(connection, "evidence", &key.to_string(), evidence, &labels).map(drop))
    }

    /// The status of the last run that was recorded under `key`.
    pub fn evidence_status(&self, key: &Digest) -> Result<Option<i32>> {
        const LAST: &str = "SELECT body ->> 'status' FROM events WHERE kind = 'evidence' AND id = ?1 ORDER BY seq DESC";
        self.with(|connection| Ok(connection.query_row(LAST, [key.to_string()], |row| row.get(0)).optional()?))
    }
}
