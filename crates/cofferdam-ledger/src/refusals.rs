use cofferdam_core::Decision;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::events::Label;
use crate::ledger::append_labelled;
use crate::{Context, Ledger, Result};

const KIND: &str = "network-refusal";

#[derive(Serialize)]
struct Body<'a, T> {
    refusal: &'a T,
    context: &'a Context,
}

impl Ledger {
    /// Records something that a sandbox's network did not let through.
    pub fn record_refusal(&self, refusal: &impl Serialize, context: &Context) -> Result<()> {
        let labels: Vec<_> =
            [Label::Rule("network"), Label::Decision(Decision::Block)].into_iter().chain(context.label()).collect();
        self.with(|connection| append_labelled(connection, KIND, "", &Body { refusal, context }, &labels).map(drop))
    }

    /// Latest first. One that another version wrote, and this one can't read, is left out.
    pub fn latest_refusals<T: DeserializeOwned>(&self, most: usize) -> Result<Vec<T>> {
        self.with(|connection| {
            let mut query =
                connection.prepare("SELECT body -> 'refusal' FROM events WHERE kind = ? ORDER BY seq DESC LIMIT ?")?;
            let rows = query.query_map((KIND, most as i64), |row| row.get(0))?.collect::<Result<Vec<String>, _>>()?;
            Ok(rows.iter().filter_map(|text| serde_json::from_str(text).ok()).collect())
        })
    }
}
