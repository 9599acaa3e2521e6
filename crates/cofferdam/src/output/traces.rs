//! The log, a line for each entry, and the story of one line of a file.

use std::io::{self, BufWriter, Stdout, Write};
use std::ops::ControlFlow;

use anstream::{AutoStream, ColorChoice};
use clap::builder::styling::Style;
use cofferdam_core::{RepoPath, printable};
use cofferdam_engine::traces::{Blame, Event, Tone, Trace, ago, timestamp};
use serde_json::json;

use super::{BOLD, GREEN, RED, YELLOW};

const LONGEST_TEXT: usize = 200;

pub struct Printer {
    out: BufWriter<Stdout>,
    json: bool,
    coloured: bool,
    printed: u64,
    failure: Option<io::Error>,
}

impl Printer {
    pub fn new(json: bool) -> Self {
        let coloured = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        Self { out: BufWriter::new(io::stdout()), json, coloured, printed: 0, failure: None }
    }

    /// Breaks once nothing more can be written.
    pub fn print(&mut self, event: &Event) -> ControlFlow<()> {
        let line = if self.json { json_line(event) } else { self.text_line(&event.into()) };
        self.printed += 1;
        self.failure = writeln!(self.out, "{line}").err();
        if self.failure.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// Returns whether the reader is still there.
    pub fn flush(&mut self) -> io::Result<bool> {
        match self.failure.take().map_or_else(|| self.out.flush(), Err) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
            flushed => flushed.map(|()| true),
        }
    }

    pub fn is_unused(&self) -> bool {
        self.printed == 0
    }

    fn text_line(&self, Trace { at, id, word, tone, text, .. }: &Trace) -> String {
        let style = match tone {
            Tone::Good if self.coloured => GREEN,
            Tone::Held if self.coloured => YELLOW,
            Tone::Bad if self.coloured => RED,
            _ => Style::new(),
        };
        let cut = if text.chars().nth(LONGEST_TEXT).is_some() { "…" } else { "" };
        let text = format!("{text:.LONGEST_TEXT$}{cut}");
        format!("{}  {:8}  {style}{word:9}{style:#}  {}", timestamp(*at), printable(id), printable(&text))
    }
}

fn json_line(Event { seq, at, kind, id, body }: &Event) -> String {
    let mut entry = if body.is_object() { body.clone() } else { json!({ "body": body }) };
    for (key, value) in [("seq", json!(seq)), ("time", json!(timestamp(*at))), ("kind", json!(kind)), ("id", json!(id))]
    {
        entry[key] = value;
    }
    super::printable_json(entry.to_string())
}

pub fn blame(path: &RepoPath, line: usize, Blame { text, origin }: &Blame) -> String {
    let heading = format!("{BOLD}{path}:{line}{BOLD:#}  {}\n", printable(text));
    let Some(origin) = origin else {
        return heading + "  not in the ledger: it was written outside cofferdam, or before the oldest entry\n";
    };
    let context = &origin.context;
    let facts = [
        ("written", Some(format!("{} ({}), as {}", timestamp(origin.at), ago(origin.at), origin.id))),
        ("by", Some(origin.summary.clone())),
        ("prompt", context.prompt.clone()),
        ("session", context.session_or_sandbox().map(str::to_owned)),
        ("approver", origin.approval.as_ref().map(|ruling| ruling.by.clone())),
    ];
    let row = |(label, text): (&str, Option<String>)| Some(format!("  {label:8}  {}\n", printable(&text?)));
    heading + &facts.into_iter().filter_map(row).collect::<String>()
}
