//! How a verdict on an action came about, stage by stage.

use cofferdam_core::{Decision, Proposed, printable};
use cofferdam_engine::{Decided, Stage};

use super::{BOLD, GREEN, RED, YELLOW, diagnostic};

pub fn of(decided: &Decided) -> String {
    let mut text = rows("runs", &decided.commands);
    for stage in &decided.stages {
        text += &rows(stage.name, &steps(stage));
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

fn steps(stage: &Stage) -> Vec<String> {
    let lines = stage.ruling.steps.iter().map(|step| {
        let source = step.scope.map_or("built-in".to_owned(), |scope| scope.to_string());
        format!("{} ({source}): {}", step.entry, step.outcome)
    });
    lines.chain(stage.ruling.steps.is_empty().then(|| "nothing applies".to_owned())).collect()
}

fn rows(title: &str, lines: &[String]) -> String {
    let titles = std::iter::once(title).chain(std::iter::repeat(""));
    titles.zip(lines).map(|(title, line)| format!("{BOLD}{title:12}{BOLD:#} {}\n", printable(line))).collect()
}
