//! The sessions that were active lately, and the timeline of one.

use axum::extract::Query;
use axum::response::Response;
use cofferdam_core::count;
use cofferdam_engine::traces::{Event, Filter, Tone, Trace, timestamp};
use cofferdam_engine::{EngineError, Workspace};
use maud::{Markup, html};
use serde::Deserialize;

use super::frame::{Frame, Tab, Text, badge, class_of, nothing, when};

const EVENTS_SURVEYED: usize = 2000;
const MOST_SESSIONS: usize = 50;
const EVENTS_PER_PAGE: usize = 100;

struct Session {
    name: String,
    /// Newest first.
    traces: Vec<Trace>,
}

pub(super) async fn list(frame: Frame) -> Response {
    frame
        .show(Tab::Sessions, "Sessions", |workspace, frame| {
            let sessions = recent(workspace)?;
            Ok(html! {
                div.line.heading { h1 { "Recent sessions" } a href=(frame.link("/timeline")) { "All activity" } }
                @if sessions.is_empty() {
                    (nothing("No sessions yet", "What an agent does through cofferdam shows up here."))
                } @else {
                    ol.card.rows { @for session in &sessions { li { (row(session, frame)) } } }
                }
            })
        })
        .await
}

/// Each is read as its timeline reads it, since a request or a ruling is filed under a session that it doesn't name.
fn recent(workspace: &Workspace) -> Result<Vec<Session>, EngineError> {
    let traces = |filter: &Filter| -> Result<Vec<Trace>, EngineError> {
        Ok(workspace.log(filter, EVENTS_SURVEYED)?.iter().rev().map(Trace::from).collect())
    };
    let mut sessions: Vec<Session> = Vec::new();
    for trace in traces(&Filter::default())? {
        if let Some(name) = trace.context.session_or_sandbox()
            && sessions.len() < MOST_SESSIONS
            && sessions.iter().all(|session| session.name != name)
        {
            let traces = traces(&Filter { session: Some(name.to_owned()), ..Filter::default() })?;
            sessions.push(Session { name: name.to_owned(), traces });
        }
    }
    Ok(sessions)
}

fn row(Session { name, traces }: &Session, frame: &Frame) -> Markup {
    let tallies = [("landed", Tone::Good), ("held", Tone::Held), ("blocked", Tone::Bad)]
        .map(|(word, tone)| (traces.iter().filter(|trace| trace.word == word).count(), word, tone));
    let about = traces.iter().find_map(|trace| trace.context.prompt.as_ref());
    let about = about.or_else(|| traces.iter().find_map(|trace| trace.context.command.as_ref()));
    html! {
        a href=(frame.timeline_link(name)) {
            div {
                div.line {
                    strong.mono.clip { (Text(name)) }
                    @for (number, word, tone) in tallies { @if number > 0 { (badge(tone, &format!("{number} {word}"))) } }
                }
                @if let Some(about) = about { div.quiet.clip { (Text(about)) } }
            }
            div.aside.quiet {
                @if let Some(latest) = traces.first() { (when(latest.at)) }
                div { @if traces.len() == EVENTS_SURVEYED { "the last " } (count(traces.len() as u64, "event")) }
            }
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Window {
    session: Option<String>,
    before: Option<i64>,
}

pub(super) async fn timeline(frame: Frame, Query(Window { session, before }): Query<Window>) -> Response {
    frame
        .show(Tab::Sessions, "Timeline", move |workspace, frame| {
            let events = workspace.log(&Filter { session: session.clone(), before, ..Filter::default() }, EVENTS_PER_PAGE)?;
            let here = session.as_ref().map_or_else(|| frame.link("/timeline?"), |name| frame.timeline_link(name) + "&");
            Ok(html! {
                p.quiet { a href=(frame.link("/sessions")) { "Sessions" } " / timeline, in UTC" }
                h1.mono[session.is_some()] { (Text(session.as_deref().unwrap_or("All activity"))) }
                @if let Some(first) = events.first().filter(|_| events.len() == EVENTS_PER_PAGE) {
                    p { a href={ (here) "before=" (first.seq) } { "Earlier" } }
                }
                @if events.is_empty() { (nothing("Nothing here", "The ledger has no such entries.")) } @else { (steps(&events, frame, true)) }
            })
        })
        .await
}

pub(super) fn steps(events: &[Event], frame: &Frame, names_tasks: bool) -> Markup {
    let (mut day, mut prompt) = (String::new(), None);
    let step = |event: &Event| {
        let (trace, time) = (Trace::from(event), timestamp(event.at));
        let (date, clock) = time.trim_end_matches('Z').split_once('T').unwrap_or_default();
        let is_new_day = std::mem::replace(&mut day, date.to_owned()) != date;
        let asked =
            trace.context.prompt.as_ref().filter(|&asked| prompt.replace(asked.clone()).as_ref() != Some(asked));
        html! {
            @if is_new_day { li.day { (date) } }
            @if let Some(asked) = asked { li.prompt { blockquote { (Text(asked)) } } }
            li.step.(class_of(trace.tone)) {
                time.quiet.mono datetime=(time) { (clock) }
                span { (badge(trace.tone, &trace.word)) }
                span.mono.text { (Text(&trace.text)) }
                @if trace.is_escalation { a.mono href=(frame.escalation_link(&trace.id)) { (trace.id) } }
                @else if event.kind != "task" { span.mono.quiet { (trace.id) } }
                @else if names_tasks { a.mono href=(frame.task_link(&event.id, None)) { (Text(&trace.id)) } }
            }
        }
    };
    let steps: Vec<Markup> = events.iter().map(step).collect();
    html! { ol.card.timeline { @for step in steps { (step) } } }
}
