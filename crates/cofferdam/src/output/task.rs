//! Tasks and their events, for a terminal.

use clap::builder::styling::Style;
use cofferdam_core::printable;
use cofferdam_engine::traces::{Tone, ago, timestamp};
use cofferdam_tasks::{State, Task, TaskEvent};

use super::{BOLD, GREEN, RED, YELLOW};

const LONGEST_TEXT: usize = 200;

pub fn event(event: &TaskEvent) -> String {
    let style = match event.tone {
        Tone::Good => GREEN,
        Tone::Held => YELLOW,
        Tone::Bad => RED,
        Tone::Plain => Style::new(),
    };
    let cut = if event.text.chars().nth(LONGEST_TEXT).is_some() { "…" } else { "" };
    let text = format!("{:.LONGEST_TEXT$}{cut}", event.text);
    format!("{}  {style}{:9}{style:#}  {}\n", timestamp(event.at), printable(&event.word), printable(&text))
}

pub fn row(task: &Task) -> String {
    format!("{}  {:9}  {:15}  {}\n", task.id, task.state, ago(task.created), printable(&task.title))
}

/// How it stands, and what to do next.
pub fn summary(task: &Task) -> String {
    let id = &task.id;
    let next = match (task.state, &task.escalation) {
        (State::Queued, _) if task.order.is_for_fleet => Some(format!("`cofferdam task resume {id}` follows it")),
        (State::Queued, _) => {
            let provider = task.order.provider.unwrap_or_default();
            Some(format!("`SANDBOX_PROVIDER={provider} cofferdam worker`, or `cofferdam task resume {id}`"))
        }
        (State::Waiting, Some(escalation)) if task.order.is_for_fleet => {
            Some(format!("`cofferdam approve {escalation}` or `reject`; a worker then carries on"))
        }
        (State::Waiting, Some(escalation)) => {
            Some(format!("`cofferdam approve {escalation}` or `reject`, then `cofferdam task resume {id}`"))
        }
        (State::Failed, _) => Some(format!("`cofferdam task show {id} --artefact NAME`")),
        _ => None,
    };
    let artefacts: Vec<&str> = task.artefacts.keys().map(String::as_str).collect();
    let lines = [
        ("branch", task.branch.clone()),
        ("pull request", task.pull_request.clone()),
        ("failure", task.failure.as_ref().map(ToString::to_string)),
        ("artefacts", Some(artefacts.join(", "))),
        ("next", next),
    ];
    let line = |(name, text): (&str, Option<String>)| Some(format!("  {name}: {}\n", printable(&text?)));
    let lines: String = lines.into_iter().filter_map(line).collect();
    format!("{BOLD}task {id} {}{BOLD:#}: {}\n{lines}", task.state, printable(&task.title))
}
