//! The tasks, newest first, and the replay of one.

use axum::extract::{Path, Query};
use axum::response::Response;
use cofferdam_engine::task::sandbox_name;
use cofferdam_engine::traces::{Filter, Tone};
use cofferdam_tasks::{Queue, State, Task};
use maud::{Markup, html};
use serde::Deserialize;

use super::frame::{Frame, Tab, Text, badge, nothing, when};
use super::sessions;
use crate::ServerError;

const TASKS_PER_PAGE: u32 = 50;
const EVENTS_SHOWN: usize = 500;

#[derive(Deserialize)]
pub(super) struct Page {
    #[serde(default)]
    offset: u32,
}

pub(super) async fn list(frame: Frame, Query(Page { offset }): Query<Page>) -> Response {
    frame
        .try_show(Tab::Tasks, "Tasks", move |workspace, frame| {
            let tasks = Queue(workspace).latest(TASKS_PER_PAGE + 1, offset)?;
            Ok(html! {
                h1 { "Tasks" }
                @if tasks.is_empty() {
                    (nothing("No tasks", "A bug report that is given to `cofferdam fix` shows up here."))
                } @else {
                    ol.card.rows { @for task in tasks.iter().take(TASKS_PER_PAGE as usize) { li { (row(task, frame)) } } }
                }
                @if tasks.len() > TASKS_PER_PAGE as usize {
                    p { a href={ (frame.link("/tasks?offset=")) (offset.saturating_add(TASKS_PER_PAGE)) } { "Earlier" } }
                }
            })
        })
        .await
}

fn row(task: &Task, frame: &Frame) -> Markup {
    html! {
        a href=(frame.task_link(&task.id, None)) {
            div {
                div.line { strong.clip { (Text(&task.title)) } (standing(task)) }
                div.quiet.clip { (Text(&task.outcome())) }
            }
            div.aside.quiet { (when(task.created)) div.mono { (Text(&task.id)) } }
        }
    }
}

fn standing(task: &Task) -> Markup {
    let tone = match task.state {
        State::Succeeded => Tone::Good,
        State::Waiting => Tone::Held,
        State::Failed => Tone::Bad,
        State::Queued | State::Running | State::Cancelled => Tone::Plain,
    };
    match task.step.filter(|_| task.state == State::Running) {
        Some(step) => badge(tone, &format!("running: {step}")),
        None => badge(tone, &task.state.to_string()),
    }
}

pub(super) async fn show(frame: Frame, Path(id): Path<String>) -> Response {
    frame
        .try_show(Tab::Tasks, "Task", move |workspace, frame| {
            let (task, session) = (Queue(workspace).get(&id)?, sandbox_name(&id));
            let events = workspace.log(&Filter { session: Some(session.clone()), ..Filter::default() }, EVENTS_SHOWN)?;
            Ok(html! {
                p.quiet { a href=(frame.link("/tasks")) { "Tasks" } " / " span.mono { (Text(&task.id)) } ", in UTC" }
                h1 { (Text(&task.title)) " " (standing(&task)) }
                @if let Some(failure) = &task.failure {
                    p.banner.bad { strong { (failure.domain) ": " } (Text(&failure.message)) }
                }
                @if let Some(escalation) = task.escalation.as_ref().filter(|_| task.state == State::Waiting) {
                    p.banner.held { "It waits for a ruling on " a.mono href=(frame.escalation_link(escalation)) { (Text(escalation)) } }
                }
                div.columns {
                    div {
                        @if let Some(first) = events.first().filter(|_| events.len() == EVENTS_SHOWN) {
                            p { a href={ (frame.timeline_link(&session)) "&before=" (first.seq) } { "Earlier" } }
                        }
                        (sessions::steps(&events, frame, false))
                    }
                    aside.card.padded { h2 { "About" } (facts(&task, frame)) }
                }
            })
        })
        .await
}

fn facts(task: &Task, frame: &Frame) -> Markup {
    let order = &task.order;
    let facts = [
        ("Agent", Some(order.agent.shown())),
        ("Attempt", Some(format!("{} of {}", task.attempt, order.attempts))),
        ("Provider", order.provider.map(|provider| provider.to_string())),
        ("Base", Some(format!("{} at {:.10}", order.base_name, order.base))),
        ("Branch", task.branch.clone()),
    ];
    html! {
        dl.stacked {
            @for (name, text) in facts { @if let Some(text) = text { dt { (name) } dd.mono { (Text(&text)) } } }
            @if let Some(url) = &task.pull_request {
                dt { "Pull request" }
                dd.mono { a href=[url.starts_with("https://").then_some(url)] { (Text(url)) } }
            }
            dt { "Artefacts" }
            @for name in task.artefacts.keys() { dd { a.mono href=(frame.task_link(&task.id, Some(name))) { (Text(name)) } } }
        }
    }
}

pub(super) async fn artefact(frame: Frame, Path((id, name)): Path<(String, String)>) -> Response {
    frame
        .try_show(Tab::Tasks, "Artefact", move |workspace, frame| -> Result<Markup, ServerError> {
            let content = Queue(workspace).artefact(&Queue(workspace).get(&id)?, &name)?;
            let text = String::from_utf8_lossy(&content);
            Ok(html! {
                p.quiet { a href=(frame.link("/tasks")) { "Tasks" } " / " a.mono href=(frame.task_link(&id, None)) { (Text(&id)) } }
                h1.mono { (Text(&name)) }
                @if name == "patch" { (super::diff::draw(&text)) } @else { div.card.padded { pre { (Text(&text)) } } }
            })
        })
        .await
}
