//! How a verdict on an action came about, phase by phase.

use cofferdam_core::{Decision, Proposed, printable};
use cofferdam_engine::{Decided, Phase};

use super::{BOLD, GREEN, RED, YELLOW, diagnostic};

pub fn of(decided: &Decided) -> String {
    let mut text = rows("runs", &decided.commands);
    for phase in &decided.phases {
        text += &rows(phase.name, &steps(phase));
    }
    if let Some(Proposed::Shell { .. }) = &decided.rewritten {
        text += &rows("rewritten", std::slice::from_ref(&decided.verdict.action.summary));
    }
    text += &rows("notes", &decided.notes);
    let (style, word) = match decided.verdict.decision {
        Decision::Block => (RED, "blocked"),
        Decision::Escalate => (YELLOW, "held for review"),
        Decision::Allow | Decision::Observe => (GREEN, "allowed"),
    };
    format!("{text}\n{}{style}{word}{style:#} ({})\n", diagnostic::findings(&decided.verdict), decided.verdict.id)
}

fn steps(phase: &Phase) -> Vec<String> {
    let lines = phase.ruling.steps.iter().map(|step| {
        let source = step.scope.map_or("built-in".to_owned(), |scope| scope.to_string());
        format!("{} ({source}): {}", step.entry, step.outcome)
    });
    lines.chain(phase.ruling.steps.is_empty().then(|| "nothing applies".to_owned())).collect()
}

fn rows(title: &str, lines: &[String]) -> String {
    let titles = std::iter::once(title).chain(std::iter::repeat(""));
    titles.zip(lines).map(|(title, line)| format!("{BOLD}{title:12}{BOLD:#} {}\n", printable(line))).collect()
}
