//! A whole verdict: its findings, what became of the change, and the ways forward.

use cofferdam_core::{ChangeSet, Decision, Verdict, printable};
use cofferdam_engine::Judged;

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

/// What a harness has left on the stage that `flag` names, and how to land it.
pub fn staged(Judged { verdict, set, .. }: &Judged, flag: &str) -> String {
    let Some(total) = changes::total(set) else { return "cofferdam: nothing is staged\n".to_owned() };
    let list = format!("\n{}cofferdam: staged {total}\n", changes::list(set));
    if !verdict.allows() {
        return format!("{list}\n{}", refusal(verdict));
    }
    format!(
        "{list}  see it: cofferdam diff{flag}\n  land it: cofferdam apply{flag}\n  drop it: cofferdam discard{flag}\n"
    )
}
