//! Reading events back.

use std::fmt;
use std::ops::ControlFlow;

use cofferdam_core::{Decision, RepoPath};
use rusqlite::types::Value as Sql;
use rusqlite::{Row, params_from_iter};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::Step;
use crate::{Ledger, Result};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    pub seq: i64,
    pub at: i64,
    pub kind: String,
    pub id: String,
    pub body: Value,
}

impl Event {
    /// The body, or the part of it at a JSON pointer, if it has this shape.
    pub fn part<T: DeserializeOwned>(&self, pointer: &str) -> Option<T> {
        T::deserialize(self.body.pointer(pointer)?).ok()
    }

    fn read(row: &Row<'_>) -> Step<Self> {
        let (seq, at, kind, id, body): (_, _, _, _, String) = row.try_into()?;
        Ok(Self { seq, at, kind, id, body: serde_json::from_str(&body)? })
    }
}

/// An event must meet every part that is set.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub id: Option<String>,
    pub kind: Option<String>,
    /// Or a sandbox's name, for what was done in no session.
    pub session: Option<String>,
    pub rule: Option<String>,
    /// A file, or a folder above it.
    pub path: Option<RepoPath>,
    pub decision: Option<Decision>,
    pub since: Option<i64>,
    pub until: Option<i64>,
    /// Places in the order of events, for paging. Neither is included.
    pub after: Option<i64>,
    pub before: Option<i64>,
}

pub(crate) enum Label<'a> {
    Session(&'a str),
    Rule(&'a str),
    Path(&'a RepoPath),
    /// Never `Allow`: most verdicts would pay for it, and a scan soon finds one.
    Decision(Decision),
}

impl fmt::Display for Label<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Session(session) => write!(f, "session:{session}"),
            Self::Rule(rule) => write!(f, "rule:{rule}"),
            Self::Path(path) => write!(f, "path:{}", path.to_str_lossy()),
            Self::Decision(decision) => write!(f, "decision:{decision}"),
        }
    }
}

impl Filter {
    /// Each condition takes one value, wherever it says `?`.
    fn conditions(&self) -> Vec<(&'static str, Sql)> {
        const LABELLED: &str = "seq IN (SELECT seq FROM labels WHERE label = ?)";
        // `0` is the character after `/`.
        const BELOW: &str =
            "seq IN (SELECT seq FROM labels WHERE label = ? OR (label > ? || '/' AND label < ? || '0'))";
        let label = |condition, label: Label<'_>| (condition, label.to_string().into());
        let decided = |decision| match decision {
            Decision::Allow => ("kind = 'verdict' AND body ->> '$.verdict.decision' = ?", decision.to_string().into()),
            _ => label(LABELLED, Label::Decision(decision)),
        };
        let conditions = [
            self.id.clone().map(|id| ("id = ?", id.into())),
            self.kind.clone().map(|kind| ("kind = ?", kind.into())),
            self.session.as_deref().map(|session| label(LABELLED, Label::Session(session))),
            self.rule.as_deref().map(|rule| label(LABELLED, Label::Rule(rule))),
            self.path.as_ref().filter(|path| !path.is_root()).map(|path| label(BELOW, Label::Path(path))),
            self.decision.map(decided),
            self.since.map(|at| ("at >= ?", at.into())),
            self.until.map(|at| ("at < ?", at.into())),
            self.after.map(|seq| ("seq > ?", seq.into())),
            self.before.map(|seq| ("seq < ?", seq.into())),
        ];
        conditions.into_iter().flatten().collect()
    }
}

impl Ledger {
    /// The last `limit` matches, oldest first.
    pub fn latest(&self, filter: &Filter, limit: usize) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        if limit > 0 {
            self.backwards(filter, |event| {
                events.push(event);
                if events.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
        }
        events.reverse();
        Ok(events)
    }

    /// Visits the matches from the oldest on, one at a time.
    pub fn forwards(&self, filter: &Filter, visit: impl FnMut(Event) -> ControlFlow<()>) -> Result<()> {
        self.scan(filter, "ASC", visit)
    }

    pub fn backwards(&self, filter: &Filter, visit: impl FnMut(Event) -> ControlFlow<()>) -> Result<()> {
        self.scan(filter, "DESC", visit)
    }

    /// The place of the newest event that there has been.
    pub fn head(&self) -> Result<i64> {
        self.with(|connection| Ok(connection.query_row("SELECT head FROM chain", [], |row| row.get(0))?))
    }

    fn scan(&self, filter: &Filter, order: &str, mut visit: impl FnMut(Event) -> ControlFlow<()>) -> Result<()> {
        let (conditions, values): (Vec<_>, Vec<_>) = filter.conditions().into_iter().unzip();
        let numbered =
            |(number, condition): (u8, &str)| format!(" AND {}", condition.replace('?', &format!("?{number}")));
        let conditions: String = (1..).zip(conditions).map(numbered).collect();
        let sql = format!("SELECT seq, at, kind, id, body FROM events WHERE true{conditions} ORDER BY seq {order}");
        self.with(|connection| {
            let mut query = connection.prepare(&sql)?;
            let mut rows = query.query(params_from_iter(values))?;
            while let Some(row) = rows.next()?
                && visit(Event::read(row)?).is_continue()
            {}
            Ok(())
        })
    }
}
