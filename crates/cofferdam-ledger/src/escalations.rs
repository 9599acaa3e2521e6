//! Refusals that a person can rule on. However often one change is judged, it is one escalation.

use std::collections::BTreeSet;
use std::fmt;

use cofferdam_core::{Digest, Verdict};
use rusqlite::{Connection, Params};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::Step;
use crate::ledger::append_labelled;
use crate::verdicts::labels_of;
use crate::{Context, Ledger, Result, Ruling, now};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Escalation {
    /// The id of the first verdict on it. Those of later ones name it too.
    pub id: String,
    pub state: State,
    /// When it was first refused.
    pub since: i64,
    /// When it began to wait for a person.
    pub asked: Option<i64>,
    pub place: Place,
    /// Stands for the exact change or action.
    pub subject: Digest,
    /// Where the store has what was judged.
    pub exhibit: Digest,
    /// The latest.
    pub verdict: Verdict,
    pub context: Context,
    /// The agent's reason.
    pub why: Option<String>,
    pub ruling: Option<Ruling>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// Nobody has asked for an exception.
    Blocked,
    Waiting,
    /// Its stage was refused again, with other content.
    Superseded,
    Approved,
    Rejected,
    /// Its stage was repaired, and needed no person.
    Resolved,
    /// Its stage was discarded.
    Dropped,
}

/// Where the refused thing is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Place {
    Stage {
        sandbox: String,
        transaction: Option<String>,
    },
    /// It was only proposed. Once approved, it passes the next time.
    Action,
}

impl Escalation {
    /// The rules that object, each once.
    pub fn rules(&self) -> Vec<&str> {
        let rules: BTreeSet<&str> = self.verdict.objections().map(|finding| finding.rule.as_str()).collect();
        rules.into_iter().collect()
    }
}

impl State {
    /// Whether a person can still rule on it.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Blocked | Self::Waiting | Self::Superseded)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl Place {
    pub(crate) fn key(&self) -> String {
        match self {
            Self::Stage { sandbox, transaction } => format!("{sandbox}/{}", transaction.as_deref().unwrap_or_default()),
            Self::Action => String::new(),
        }
    }
}

impl Ledger {
    /// Opens `new`, or brings the open escalation on the same subject up to date. Returns the one that stands.
    pub fn open_escalation(&self, mut new: Escalation) -> Result<Escalation> {
        self.writing(|connection| {
            let (alias, place) = (new.verdict.id.clone(), new.place.key());
            let rivals = match new.place {
                Place::Stage { .. } => select(connection, "place = ?", [place])?,
                Place::Action => select(connection, "place = ? AND subject = ?", [place, new.subject.to_string()])?,
            };
            // Each session that proposes an action has its own escalation, and so its own note and grants.
            let session = new.context.session_or_sandbox().map(str::to_owned);
            let is_rival =
                |it: &Escalation| it.place != Place::Action || it.context.session_or_sandbox() == session.as_deref();
            for mut rival in rivals.into_iter().filter(|rival| rival.state.is_open() && is_rival(rival)) {
                if rival.subject == new.subject {
                    let state = if rival.why.is_some() { State::Waiting } else { new.state };
                    let asked = rival.asked.or(new.asked);
                    new = Escalation { id: rival.id, since: rival.since, why: rival.why, state, asked, ..new };
                } else if rival.state != State::Superseded {
                    rival.state = State::Superseded;
                    save(connection, &rival)?;
                }
            }
            save(connection, &new)?;
            add_alias(connection, &alias, &new.id)?;
            Ok(new)
        })
    }

    /// By the id of any verdict on it.
    pub fn escalation(&self, id: &str) -> Result<Option<Escalation>> {
        self.with(|connection| find(connection, id))
    }

    /// Oldest first.
    pub fn waiting(&self) -> Result<Vec<Escalation>> {
        self.with(|connection| select(connection, "state = 'waiting'", []))
    }

    pub fn escalations_since(&self, since: i64) -> Result<Vec<Escalation>> {
        self.with(|connection| select(connection, "since >= ?", [since]))
    }

    pub fn approved_since(&self, since: i64) -> Result<Vec<Escalation>> {
        self.with(|connection| select(connection, "state = 'approved' AND since >= ?", [since]))
    }

    /// The latest rejection of this very change or action, wherever it was.
    pub fn rejection_of(&self, subject: &Digest) -> Result<Option<Ruling>> {
        let found =
            self.with(|connection| select(connection, "state = 'rejected' AND subject = ?", [subject.to_string()]))?;
        Ok(found.into_iter().next_back().and_then(|escalation| escalation.ruling))
    }

    /// Puts it before a person. `None` if it is not open.
    pub fn request(&self, id: &str, why: &str) -> Result<Option<Escalation>> {
        self.writing(|connection| {
            let Some(found) = find(connection, id)?.filter(|found| found.state.is_open()) else { return Ok(None) };
            let asked = found.asked.or_else(|| Some(now()));
            let found = Escalation { state: State::Waiting, why: Some(why.to_owned()), asked, ..found };
            save(connection, &found)?;
            announce(connection, "request", &found, &json!({ "why": why }))?;
            Ok(Some(found))
        })
    }

    /// Ends what is open at a stage, with no ruling. With `only`, just that one.
    pub fn close_escalations(&self, place: &Place, only: Option<&str>, state: State) -> Result<()> {
        self.writing(|connection| {
            for found in select(connection, "place = ?", [place.key()])? {
                if matches!(found.state, State::Blocked | State::Waiting) && only.is_none_or(|id| id == found.id) {
                    announce(connection, "closure", &found, &json!({ "state": state }))?;
                    save(connection, &Escalation { state, ..found })?;
                }
            }
            Ok(())
        })
    }
}

pub(crate) fn add_alias(connection: &Connection, alias: &str, id: &str) -> Step<()> {
    Ok(connection.execute("INSERT OR IGNORE INTO aliases VALUES (?, ?)", (alias, id)).map(drop)?)
}

pub(crate) fn find(connection: &Connection, id: &str) -> Step<Option<Escalation>> {
    Ok(select(connection, "id = (SELECT escalation FROM aliases WHERE id = ?)", [id])?.pop())
}

pub(crate) fn select(connection: &Connection, condition: &str, values: impl Params) -> Step<Vec<Escalation>> {
    let mut query = connection.prepare(&format!("SELECT body FROM escalations WHERE {condition} ORDER BY since"))?;
    query.query_map(values, |row| row.get::<_, String>(0))?.map(|body| Ok(serde_json::from_str(&body?)?)).collect()
}

pub(crate) fn save(connection: &Connection, escalation: &Escalation) -> Step<()> {
    const UPSERT: &str = "INSERT INTO escalations VALUES (?1, ?2, ?3, ?4, ?5, ?6)
        ON CONFLICT DO UPDATE SET state = ?4, body = ?6";
    let Escalation { id, place, subject, state, since, .. } = escalation;
    let body = serde_json::to_string(escalation)?;
    connection.execute(UPSERT, (id, place.key(), subject.to_string(), state.to_string(), since, body))?;
    Ok(())
}

/// Appends an event that the escalation's session, rules and paths will find.
pub(crate) fn announce(connection: &Connection, kind: &str, about: &Escalation, body: &impl Serialize) -> Step<()> {
    append_labelled(connection, kind, &about.id, body, &labels_of(&about.verdict, &about.context)).map(drop)
}
