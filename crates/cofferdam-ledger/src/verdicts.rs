use cofferdam_core::Verdict;
use serde::Serialize;

use crate::ledger::append;
use crate::{Ledger, Result};

/// Where a verdict was given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Context {
    pub sandbox: Option<String>,
    pub command: Option<String>,
}

#[derive(Serialize)]
struct Body<'a> {
    verdict: &'a Verdict,
    context: &'a Context,
}

impl Ledger {
    pub fn record_verdict(&self, verdict: &Verdict, context: &Context) -> Result<()> {
        self.with(|connection| append(connection, "verdict", &verdict.id, &Body { verdict, context }).map(drop))
    }
}
