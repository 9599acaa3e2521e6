//! The ledger's events, and each in one line.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use cofferdam_core::{Decision, Verdict, count};
use cofferdam_egress::Refusal;
use cofferdam_ledger::{Context, Event, Filter, Landing, Ruling, Soundness};
use cofferdam_policy::NetworkPolicy;

use crate::{Result, Workspace};

impl Workspace {
    /// The last `limit` matches, oldest first.
    pub fn log(&self, filter: &Filter, limit: usize) -> Result<Vec<Event>> {
        Ok(self.ledger()?.latest(filter, limit)?)
    }

    /// Every match, oldest first, without holding them all.
    pub fn each_event(&self, filter: &Filter, visit: impl FnMut(Event) -> ControlFlow<()>) -> Result<()> {
        Ok(self.ledger()?.forwards(filter, visit)?)
    }

    /// The place of the newest event.
    pub fn log_head(&self) -> Result<i64> {
        Ok(self.ledger()?.head()?)
    }

    pub fn verify_log(&self) -> Result<Soundness> {
        Ok(self.ledger()?.verify()?)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Good,
    Held,
    Bad,
}

/// An event in words. They may be an agent's, so they need escaping wherever they are shown.
#[derive(Debug)]
pub struct Trace {
    pub at: i64,
    pub id: String,
    pub word: String,
    pub tone: Tone,
    pub text: String,
    pub context: Context,
    /// Its id names an escalation.
    pub is_escalation: bool,
}

impl From<&Event> for Trace {
    fn from(event: &Event) -> Self {
        // An event of a later release is still listed.
        let (word, tone, text) = describe(event).unwrap_or_else(|| (&event.kind, Tone::Plain, event.body.to_string()));
        let context = event.part("/context").unwrap_or_default();
        let is_escalation = ["held", "blocked", "requested", "approved", "rejected"].contains(&word);
        Self { at: event.at, id: format!("{:.8}", event.id), word: word.to_owned(), tone, text, context, is_escalation }
    }
}

fn describe(event: &Event) -> Option<(&str, Tone, String)> {
    let text = |pointer| event.part::<String>(pointer);
    Some(match event.kind.as_str() {
        "verdict" => verdict(&event.part("/verdict")?),
        "landing" => landing(&event.part("")?),
        "request" => ("requested", Tone::Held, text("/why")?),
        "approval" => ("approved", Tone::Good, ruling(&event.part("")?)),
        "rejection" => ("rejected", Tone::Bad, ruling(&event.part("")?)),
        "closure" if text("/state")? == "resolved" => ("resolved", Tone::Good, "repaired, with no person".to_owned()),
        "closure" => ("dropped", Tone::Plain, "the change is no longer staged".to_owned()),
        "network-refusal" => {
            ("refused", Tone::Bad, event.part::<Refusal>("/refusal")?.explain(&NetworkPolicy::default()))
        }
        "expiry" => {
            ("expired", Tone::Held, format!("a kept change, made by {}", text("/context/command").unwrap_or_default()))
        }
        "evidence" => {
            ("ran", Tone::Plain, format!("{}, which exited with {}", text("/command")?, event.part::<i32>("/status")?))
        }
        "contact" => ("contacted", Tone::Plain, event.part::<Vec<String>>("/hosts")?.join(", ")),
        "comment" => ("drift", Tone::Held, text("/body")?),
        "failure" => ("failed", Tone::Bad, text("/message")?),
        "task" => task(event.body["type"].as_str()?, text("/text")?),
        "pruning" => ("pruned", Tone::Plain, count(event.part("/entries")?, "old event")),
        _ => return None,
    })
}

fn verdict(verdict: &Verdict) -> (&'static str, Tone, String) {
    let (word, tone) = match verdict.decision {
        Decision::Allow | Decision::Observe => ("allowed", Tone::Plain),
        Decision::Escalate => ("held", Tone::Held),
        Decision::Block => ("blocked", Tone::Bad),
    };
    let rules: BTreeSet<&str> = verdict.findings.iter().map(|finding| finding.rule.as_str()).collect();
    let rules: String = rules.into_iter().map(|rule| format!(" [{rule}]")).collect();
    (word, tone, format!("{} {}{rules}", verdict.action.kind, verdict.action.summary))
}

fn landing(landing: &Landing) -> (&'static str, Tone, String) {
    if landing.undoes.is_empty() {
        ("landed", Tone::Good, landing.summary.clone())
    } else {
        ("undid", Tone::Held, landing.summary.clone())
    }
}

fn task(word: &str, text: String) -> (&str, Tone, String) {
    let tone = match word {
        "succeeded" => Tone::Good,
        "waiting" | "retry" | "cancel" | "cancelled" => Tone::Held,
        "failed" => Tone::Bad,
        _ => Tone::Plain,
    };
    (word, tone, text)
}

fn ruling(ruling: &Ruling) -> String {
    let widened = if ruling.grants.is_empty() { "" } else { ", for the session" };
    let note = ruling.note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
    format!("by {}{widened}{note}", ruling.by)
}
