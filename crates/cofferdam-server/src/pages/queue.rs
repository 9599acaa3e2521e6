//! What waits for a person, oldest first.

use axum::response::Response;
use cofferdam_engine::review::Escalation;
use cofferdam_engine::traces::Tone;
use maud::{Markup, html};

use super::frame::{Frame, Tab, Text, badge, nothing, when};

pub(super) async fn show(frame: Frame) -> Response {
    frame
        .show(Tab::Queue, "Queue", |workspace, frame| {
            let queue = workspace.queue()?;
            Ok(html! {
                h1 { "Waiting for review " span.quiet { (queue.len()) } }
                @if queue.is_empty() {
                    (nothing("Nothing waits", "A change that is held, or that an agent asks an exception for, shows up here."))
                } @else {
                    ol.card.rows { @for escalation in &queue { li { (row(escalation, frame)) } } }
                }
            })
        })
        .await
}

fn row(escalation: &Escalation, frame: &Frame) -> Markup {
    let Escalation { id, verdict, why, context, .. } = escalation;
    html! {
        a href=(frame.escalation_link(id)) {
            div {
                div.line {
                    strong.mono.clip { (Text(&verdict.action.summary)) }
                    @for rule in escalation.rules() { (badge(Tone::Held, rule)) }
                }
                @if let Some(finding) = verdict.objections().next() { div.clip { (Text(&finding.message)) } }
                @if let Some(why) = why { div.quiet.clip { "The agent: “" (Text(why)) "”" } }
            }
            div.aside.quiet {
                (when(escalation.asked.unwrap_or(escalation.since)))
                div.mono.clip { (Text(context.session_or_sandbox().unwrap_or(id))) }
            }
        }
    }
}
