//! What every page has around it, and the small parts that several share.

use std::sync::Arc;

use axum::extract::{FromRequestParts, OriginalUri};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{Html, IntoResponse, Response};
use cofferdam_core::printable;
use cofferdam_engine::traces::{Tone, ago, timestamp};
use cofferdam_engine::{EngineError, Workspace};
use maud::{DOCTYPE, Markup, Render, html};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::sign_in;
use crate::{App, ServerError};

/// Proof that a request is the reviewer's, and the means to answer it.
#[derive(Clone)]
pub(super) struct Frame {
    pub app: Arc<App>,
    is_browser: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tab {
    Queue,
    Tasks,
    Sessions,
    Outcomes,
}

impl FromRequestParts<Arc<App>> for Frame {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        let is_browser =
            parts.extensions.get::<OriginalUri>().is_some_and(|uri| uri.path().starts_with(&app.browser.prefix));
        if (is_browser && app.browser.are_in(&parts.headers)) || app.reviewer.is_borne_by(&parts.headers) {
            Ok(Self { app: app.clone(), is_browser })
        } else {
            Err(sign_in::form(StatusCode::UNAUTHORIZED, None))
        }
    }
}

impl Frame {
    pub fn link(&self, path: &str) -> String {
        format!("{}{path}", if self.is_browser { self.app.browser.prefix.as_str() } else { "" })
    }

    pub fn escalation_link(&self, id: &str) -> String {
        self.link(&format!("/escalations/{}", encoded(id)))
    }

    pub fn task_link(&self, id: &str, artefact: Option<&str>) -> String {
        let artefact = artefact.map(|name| format!("/{}", encoded(name))).unwrap_or_default();
        self.link(&format!("/tasks/{}{artefact}", encoded(id)))
    }

    pub fn timeline_link(&self, session: &str) -> String {
        self.link(&format!("/timeline?session={}", encoded(session)))
    }

    /// Draws a page from the workspace, or else says what went wrong.
    pub async fn show(
        self,
        tab: Tab,
        title: &'static str,
        draw: impl FnOnce(&Workspace, &Self) -> Result<Markup, EngineError> + Send + 'static,
    ) -> Response {
        self.try_show(tab, title, |workspace, frame| Ok(draw(workspace, frame)?)).await
    }

    /// Like [`show`](Self::show), for a page that reads more than the engine has.
    pub async fn try_show(
        self,
        tab: Tab,
        title: &'static str,
        draw: impl FnOnce(&Workspace, &Self) -> Result<Markup, ServerError> + Send + 'static,
    ) -> Response {
        let frame = self.clone();
        match self.app.home.with_workspace(move |workspace| draw(workspace, &frame)).await {
            Ok(content) => self.page(StatusCode::OK, tab, title, &content),
            Err(error) => self.failure(&error),
        }
    }

    pub fn failure(&self, error: &ServerError) -> Response {
        let content = html! {
            h1 { "That did not work" }
            p.banner.bad role="alert" { (Text(&error.to_string())) }
            a href=(self.link("/queue")) { "Back to the queue" }
        };
        self.page(error.status(), Tab::Queue, "Error", &content)
    }

    pub fn page(&self, status: StatusCode, current: Tab, title: &str, content: &Markup) -> Response {
        let tabs = [
            (Tab::Queue, "Queue", "/queue"),
            (Tab::Tasks, "Tasks", "/tasks"),
            (Tab::Sessions, "Sessions", "/sessions"),
            (Tab::Outcomes, "Outcomes", "/outcomes"),
        ];
        let workspace = self.app.home.root.file_name().unwrap_or_default().to_string_lossy();
        let body = html! {
            a.skip href="#content" { "Skip to the content" }
            header.top { div {
                span.brand { "cofferdam" }
                span.quiet { (Text(&workspace)) }
                nav { @for (tab, name, path) in tabs {
                    a href=(self.link(path)) aria-current=[(tab == current).then_some("page")] { (name) }
                } }
            } }
            main #content { (content) }
        };
        (status, document(title, &body)).into_response()
    }
}

pub(super) fn document(title: &str, body: &Markup) -> Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · cofferdam" }
                link rel="stylesheet" href="/style.css";
                link rel="icon" href="data:,";
            }
            body { (body) }
        }
    };
    Html(page.into_string())
}

/// Untrusted text, with control characters and direction overrides spelled out. Line breaks are kept.
pub(super) struct Text<'a>(pub &'a str);

impl Render for Text<'_> {
    fn render_to(&self, page: &mut String) {
        self.0.split('\n').map(printable).collect::<Vec<_>>().join("\n").render_to(page);
    }
}

pub(super) fn badge(tone: Tone, word: &str) -> Markup {
    html! { span.badge.(class_of(tone)) { (Text(word)) } }
}

pub(super) fn class_of(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain => "plain",
        Tone::Good => "good",
        Tone::Held => "held",
        Tone::Bad => "bad",
    }
}

pub(super) fn when(at: i64) -> Markup {
    html! { time datetime=(timestamp(at)) title=(timestamp(at)) { (ago(at)) } }
}

pub(super) fn nothing(title: &str, explanation: &str) -> Markup {
    html! { div.card.empty { h2 { (title) } p.quiet { (explanation) } } }
}

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}
