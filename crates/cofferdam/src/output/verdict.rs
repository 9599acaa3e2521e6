//! A whole verdict: its findings, what became of the change, and the ways forward.

use cofferdam_core::{ChangeSet, Decision, Verdict, printable};

use super::{GREEN, RED, YELLOW, changes, diagnostic};

pub fn refusal(verdict: &Verdict) -> String {
    refusal_with(verdict, if verdict.options.is_empty() { "" } else { " Nothing landed, and the change is kept." })
}

/// `fate` says what became of the refused thing.
pub fn refusal_with(verdict: &Verdict, fate: &str) -> String {
    let (style, word) =
        if verdict.decision == Decision::Block { (RED, "blocked") } else { (YELLOW, "held for review") };
    let options: String = verdict.options.iter().map(|option| format!("  {}\n", printable(option))).collect();
    format!("{}{style}{word}{style:#} ({}).{fate}\n{options}", diagnostic::findings(verdict), verdict.id)
}

pub fn acceptance(verdict: &Verdict, set: &ChangeSet, done: &str, afterword: &str) -> String {
    let findings = diagnostic::findings(verdict);
    match changes::total(set) {
        Some(total) => format!("{findings}{}{GREEN}{done}{GREEN:#} {total}{afterword}\n", changes::list(set)),
        None => "no changes\n".to_owned(),
    }
}
