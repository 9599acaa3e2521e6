//! One escalation with all that a ruling needs, and the ruling itself.

use axum::Form;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use cofferdam_core::{Decision, Finding};
use cofferdam_engine::review::{Dossier, Escalation, Place, Reviewer, State, Widening};
use cofferdam_engine::traces::Tone;
use maud::{Markup, html};
use serde::Deserialize;

use super::diff;
use super::frame::{Frame, Tab, Text, badge, class_of, when};

/// A checkbox is only sent when it is ticked.
#[derive(Deserialize)]
pub(super) struct Ruling {
    note: Option<String>,
    widen: Option<String>,
    drift: Option<String>,
}

pub(super) async fn show(frame: Frame, Path(id): Path<String>) -> Response {
    frame
        .show(Tab::Queue, "Escalation", move |workspace, frame| {
            Ok(draw(&workspace.dossier(workspace.escalation(&id)?)?, frame))
        })
        .await
}

pub(super) async fn approve(frame: Frame, Path(id): Path<String>, Form(ruling): Form<Ruling>) -> Response {
    let back = frame.escalation_link(&id);
    let widening = if ruling.widen.is_some() { Widening::SamePaths } else { Widening::None };
    let approved =
        frame.app.with_workspace(move |workspace| workspace.approve(&id, &Reviewer::local(ruling.note), &widening));
    let verdict = match approved.await {
        Ok(approved) if approved.judged.verdict.allows() => return Redirect::to(&back).into_response(),
        Ok(approved) => approved.judged.verdict,
        Err(error) => return frame.failure(&error),
    };
    let content = html! {
        h1 { "Nothing landed" }
        p.banner.bad role="alert" { "The change was judged afresh, and the approval does not cover this." }
        @for it in verdict.objections() { (finding(it)) }
        a href=(frame.escalation_link(&verdict.id)) { "Back to the escalation" }
    };
    frame.page(StatusCode::CONFLICT, Tab::Queue, "Nothing landed", &content)
}

pub(super) async fn reject(frame: Frame, Path(id): Path<String>, Form(ruling): Form<Ruling>) -> Response {
    let back = frame.escalation_link(&id);
    let reviewer = Reviewer::local(ruling.note);
    match frame.app.with_workspace(move |workspace| workspace.reject(&id, &reviewer, ruling.drift.is_some())).await {
        Ok(_) => Redirect::to(&back).into_response(),
        Err(error) => frame.failure(&error),
    }
}

fn draw(dossier: &Dossier, frame: &Frame) -> Markup {
    let Escalation { id, verdict, why, since, state, .. } = &dossier.escalation;
    html! {
        p.quiet { a href=(frame.link("/queue")) { "Queue" } " / " span.mono { (id) } " · refused " (when(*since)) }
        h1.mono { (Text(&verdict.action.summary)) }
        (standing(&dossier.escalation))
        div.columns {
            div {
                @for it in &verdict.findings { (finding(it)) }
                @if let Some(why) = why { section.card.padded { h2 { "The agent's reason" } blockquote { (Text(why)) } } }
                (diff::draw(&dossier.patch))
                @if !dossier.effects.is_empty() {
                    section.card.padded { h2 { "Beyond the diff" } pre { (Text(&dossier.effects.join("\n"))) } }
                }
            }
            aside {
                @if state.is_open() { (choices(dossier, frame)) }
                (circumstances(dossier, frame))
            }
        }
    }
}

fn standing(escalation: &Escalation) -> Markup {
    let (tone, words) = match (escalation.state, &escalation.place) {
        (State::Waiting, _) => return html! {},
        (State::Blocked, _) => (Tone::Held, "Blocked. The agent has not asked for an exception"),
        (State::Superseded, _) => {
            (Tone::Held, "The agent has changed this since. An approval lands only what is shown here")
        }
        (State::Approved, Place::Action) => (Tone::Good, "Approved, to pass once"),
        (State::Approved, _) if escalation.context.task.is_some() => (Tone::Good, "Approved, for the task's branch"),
        (State::Approved, Place::Stage { .. }) => (Tone::Good, "Approved and landed"),
        (State::Rejected, _) => (Tone::Bad, "Rejected"),
        (State::Resolved, _) => (Tone::Good, "The agent repaired this itself"),
        (State::Dropped, _) => (Tone::Plain, "This change is no longer staged"),
    };
    html! {
        p.banner.(class_of(tone)) role="status" {
            strong { (words) }
            @if let Some(ruling) = &escalation.ruling {
                " by " (Text(&ruling.by)) ", " (when(ruling.at))
                @if !ruling.grants.is_empty() { ", and widened for the session" }
                @if let Some(note) = &ruling.note { ": “" (Text(note)) "”" }
            }
        }
    }
}

fn finding(finding: &Finding) -> Markup {
    let tone = match finding.decision {
        Decision::Block => Tone::Bad,
        Decision::Escalate => Tone::Held,
        Decision::Observe | Decision::Allow => Tone::Plain,
    };
    let owners = Some(finding.owners.join(", ")).filter(|owners| !owners.is_empty());
    let facts = [
        ("Why", finding.why.as_ref()),
        ("Instead", Some(&finding.instead)),
        ("Owners", owners.as_ref()),
        ("Commit", finding.commit.as_ref()),
    ];
    html! {
        section.card.padded.finding.(class_of(tone)) {
            div.line {
                (badge(tone, &finding.rule))
                @if let Some(path) = &finding.path {
                    span.mono.quiet.clip { (path) @if let Some(line) = finding.line { ":" (line) } }
                }
            }
            h2 { (Text(&finding.message)) }
            @if let Some(snippet) = &finding.snippet { pre { (Text(snippet)) } }
            dl.pairs { @for (label, text) in facts { @if let Some(text) = text { dt { (label) } dd { (Text(text)) } } } }
        }
    }
}

fn choices(Dossier { escalation, branch, .. }: &Dossier, frame: &Frame) -> Markup {
    let (link, verdict) = (frame.escalation_link(&escalation.id), &escalation.verdict);
    let can_widen =
        escalation.context.session_or_sandbox().is_some() && verdict.objections().any(|it| it.path.is_some());
    let yes = match (&escalation.place, branch) {
        (Place::Action, _) => "Approve once",
        (_, Some(_)) => "Approve and commit",
        _ if escalation.context.task.is_some() => "Approve and commit",
        (_, None) => "Approve and land",
    };
    html! {
        // Enter in a checkbox presses the first button, so that one is disabled.
        form.card.decide method="post" action={ (link) "/reject" } {
            button hidden disabled {}
            h2 { "Your decision" }
            label for="note" { "Note for the agent" }
            textarea #note name="note" rows="3" {}
            @if verdict.objections().any(|finding| finding.firm) {
                p.quiet { "No approval can lift this." }
            } @else {
                button #approve .primary formaction={ (link) "/approve" } { (yes) }
                @if can_widen { label.option { input type="checkbox" name="widen"; "and allow these rules on these paths for the session" } }
            }
            button #reject .danger { "Reject" }
            label.option { input type="checkbox" name="drift"; "and count it as drift from the design" }
        }
    }
}

fn circumstances(Dossier { escalation, branch, .. }: &Dossier, frame: &Frame) -> Markup {
    let Escalation { context, verdict, .. } = escalation;
    let unfinished =
        context.command.as_ref().filter(|&command| verdict.evidence.iter().all(|run| run.command != *command));
    html! {
        section.card.padded {
            h2 { "From the sandbox" }
            dl.stacked {
                @if let Some(prompt) = &context.prompt { dt { "The user asked" } dd { (Text(prompt)) } }
                @for run in &verdict.evidence { dt { "Ran, and exited with " (run.status) } dd { pre { (Text(&run.command)) } } }
                @if let Some(command) = unfinished { dt { "Command" } dd { pre { (Text(command)) } } }
                @if let Some(branch) = branch { dt { "Branch" } dd.mono { (Text(branch)) } }
                @if !verdict.satisfied.is_empty() {
                    dt { "Passed" }
                    dd.line.wrap { @for rule in &verdict.satisfied { (badge(Tone::Good, rule)) } }
                }
                @if let Some(session) = context.session_or_sandbox() {
                    dt { "Session" }
                    dd.mono { a href=(frame.timeline_link(session)) { (Text(session)) } }
                }
            }
        }
    }
}
