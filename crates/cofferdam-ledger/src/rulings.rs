//! What a person decided, and what follows from it.

use cofferdam_core::{Digest, RepoPath};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::error::Step;
use crate::escalations::{announce, find, save, select};
use crate::{Escalation, Ledger, Place, Result, State, now};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ruling {
    pub escalation: String,
    pub answer: Answer,
    pub by: String,
    pub at: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The reviewer found that the change strays from the project's design.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub drift: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub grants: Vec<Grant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Answer {
    Approved,
    Rejected,
}

/// An approval that also covers later findings of one rule, in one session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub session: String,
    pub rule: String,
    /// A file, or a folder with all below it.
    pub path: RepoPath,
    pub by: String,
    pub expires: i64,
}

impl Ledger {
    /// `false` if the escalation is not open: of two reviewers at once, only one gets `true`.
    pub fn rule(&self, ruling: &Ruling) -> Result<bool> {
        self.writing(|connection| record(connection, ruling))
    }

    /// Uses up the approval of this action, if there is one that `covers` it.
    pub fn take_pass(&self, subject: &Digest, covers: impl Fn(&Escalation) -> bool) -> Result<Option<Escalation>> {
        self.writing(|connection| {
            let unused = select(connection, "id IN passes AND subject = ?", [subject.to_string()])?;
            let Some(approved) = unused.into_iter().find(covers) else { return Ok(None) };
            connection.execute("DELETE FROM passes WHERE escalation = ?", [&approved.id])?;
            Ok(Some(approved))
        })
    }

    /// Those that have not expired.
    pub fn grants(&self, session: &str) -> Result<Vec<Grant>> {
        self.with(|connection| {
            let mut query = connection.prepare("SELECT body FROM grants WHERE holder = ? AND expires > ?")?;
            let bodies = query.query_map((session, now()), |row| row.get::<_, String>(0))?;
            bodies.map(|body| Ok(serde_json::from_str(&body?)?)).collect()
        })
    }
}

pub(crate) fn record(connection: &Connection, ruling: &Ruling) -> Step<bool> {
    let Some(found) = find(connection, &ruling.escalation)?.filter(|found| found.state.is_open()) else {
        return Ok(false);
    };
    let kind = if ruling.answer == Answer::Approved { "approval" } else { "rejection" };
    announce(connection, kind, &found, ruling)?;
    settle(connection, found, ruling).map(|()| true)
}

/// Gives a ruling its effects.
pub(crate) fn settle(connection: &Connection, escalation: Escalation, ruling: &Ruling) -> Step<()> {
    let state = if ruling.answer == Answer::Approved { State::Approved } else { State::Rejected };
    let settled = Escalation { state, ruling: Some(ruling.clone()), ..escalation };
    save(connection, &settled)?;
    if state == State::Approved && settled.place == Place::Action {
        connection.execute("INSERT INTO passes VALUES (?)", [&settled.id])?;
    }
    for grant in &ruling.grants {
        let values = (&grant.session, grant.expires, serde_json::to_string(grant)?);
        connection.execute("INSERT INTO grants VALUES (?, ?, ?)", values)?;
    }
    Ok(())
}
