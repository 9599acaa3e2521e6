//! A part of one ledger, on its way to another. A task's worker and its API each keep their own.

use std::collections::HashMap;
use std::ops::ControlFlow;

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use crate::error::Step;
use crate::escalations::{add_alias, find, save, select};
use crate::events::Label;
use crate::ledger::Record;
use crate::rulings::settle;
use crate::{Escalation, Event, Filter, Ledger, Result};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Excerpt {
    /// In order, each with what it can be found by.
    pub events: Vec<(Event, Vec<String>)>,
    pub escalations: Vec<Escalation>,
}

impl Ledger {
    /// The events after this one, and all escalations. Only for a small ledger.
    pub fn excerpt_after(&self, seq: i64) -> Result<Excerpt> {
        // Read first, so that no event names an escalation that is missing.
        let events = self.events_of(&Filter { after: Some(seq), ..Filter::default() })?;
        self.with(|connection| {
            let mut labels: HashMap<i64, Vec<String>> = HashMap::new();
            let mut query = connection.prepare("SELECT seq, label FROM labels WHERE seq > ?")?;
            for row in query.query_map([seq], |row| row.try_into())? {
                let (seq, label) = row?;
                labels.entry(seq).or_default().push(label);
            }
            let labelled = |event: Event| {
                let own = labels.remove(&event.seq).unwrap_or_default();
                (event, own)
            };
            let events = events.into_iter().map(labelled).collect();
            Ok(Excerpt { events, escalations: select(connection, "true", [])? })
        })
    }

    /// A session's events of these kinds, and its escalations.
    pub fn excerpt_of(&self, session: &str, kinds: &[&str]) -> Result<Excerpt> {
        const OF_SESSION: &str = "id IN (SELECT escalation FROM aliases WHERE id IN
            (SELECT id FROM events WHERE seq IN (SELECT seq FROM labels WHERE label = ?1))) OR place = ?2";
        let events = self.events_of(&Filter { session: Some(session.to_owned()), ..Filter::default() })?;
        let wanted = events.into_iter().filter(|event| kinds.contains(&event.kind.as_str()));
        let names = (Label::Session(session).to_string(), format!("{session}/"));
        let escalations = self.with(|connection| select(connection, OF_SESSION, names))?;
        Ok(Excerpt { events: wanted.map(|event| (event, Vec::new())).collect(), escalations })
    }

    fn events_of(&self, filter: &Filter) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        self.forwards(filter, |event| {
            events.push(event);
            ControlFlow::Continue(())
        })?;
        Ok(events)
    }
}

impl Excerpt {
    /// Files the events under `session`. A ruling that is here already stands, as does another session's escalation.
    pub(crate) fn add_to(&self, connection: &Connection, session: &str) -> Step<()> {
        for (event, labels) in &self.events {
            let labels = labels.iter().cloned().chain([Label::Session(session).to_string()]).collect();
            Record::copy_of(event, labels).insert(connection)?;
        }
        let is_own = |it: &Escalation| it.context.session_or_sandbox() == Some(session);
        for escalation in self.escalations.iter().filter(|it| is_own(it)) {
            match (find(connection, &escalation.id)?, &escalation.ruling) {
                (Some(known), _) if known.ruling.is_some() || !is_own(&known) => continue,
                (_, Some(ruling)) => settle(connection, escalation.clone(), ruling)?,
                (_, None) => save(connection, escalation)?,
            }
            add_alias(connection, &escalation.id, &escalation.id)?;
            add_alias(connection, &escalation.verdict.id, &escalation.id)?;
        }
        Ok(())
    }
}
