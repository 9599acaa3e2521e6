//! Trades the reviewer's token for a cookie.
//!
//! A browser sends a cookie to every port of a host, and an agent's dev server may be on the next one. So the cookie is
//! only for the pages below a random prefix, which no other server knows.

use std::sync::Arc;

use axum::Form;
use axum::extract::{Query, State};
use axum::http::header::{COOKIE, SET_COOKIE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use serde::Deserialize;

use super::frame::{Frame, document};
use super::queue;
use crate::token::{is_same_secret, random_secret};
use crate::{App, Result, ServerError};

const COOKIE_NAME: &str = "cofferdam";

/// They last as long as the server runs.
pub(crate) struct BrowserKeys {
    pub prefix: String,
    cookie: String,
}

impl BrowserKeys {
    pub fn new() -> Result<Self> {
        let secret = || random_secret().map_err(ServerError::Serve);
        Ok(Self { prefix: format!("/review-{:.16}", secret()?), cookie: format!("{COOKIE_NAME}={}", secret()?) })
    }

    pub(super) fn are_in(&self, headers: &HeaderMap) -> bool {
        let lines = headers.get_all(COOKIE).iter().filter_map(|line| line.to_str().ok());
        lines.flat_map(|line| line.split(';')).any(|cookie| is_same_secret(&self.cookie, cookie.trim()))
    }
}

#[derive(Deserialize)]
pub(super) struct Offer {
    token: Option<String>,
}

pub(super) async fn by_link(
    State(app): State<Arc<App>>,
    frame: Result<Frame, Response>,
    Query(offer): Query<Offer>,
) -> Response {
    match frame {
        Ok(frame) => queue::show(frame).await,
        Err(_) => admit(&app, offer),
    }
}

pub(super) async fn by_form(State(app): State<Arc<App>>, Form(offer): Form<Offer>) -> Response {
    admit(&app, offer)
}

/// A page from before a restart has the old prefix.
pub(super) async fn lost() -> Response {
    form(StatusCode::NOT_FOUND, Some("There is no such page. If the server has restarted, sign in again."))
}

fn admit(app: &App, Offer { token }: Offer) -> Response {
    if !token.as_ref().is_some_and(|token| app.reviewer.is(token)) {
        return form(StatusCode::UNAUTHORIZED, token.map(|_| "That is not the reviewer's token."));
    }
    let BrowserKeys { prefix, cookie } = &app.browser;
    let cookie = format!("{cookie}; Path={prefix}; HttpOnly; SameSite=Lax");
    ([(SET_COOKIE, cookie)], Redirect::to(&format!("{prefix}/queue"))).into_response()
}

pub(super) fn form(status: StatusCode, problem: Option<&str>) -> Response {
    let body = html! {
        main.narrow {
            h1 { "Sign in to review" }
            @if let Some(problem) = problem { p.banner.bad role="alert" { (problem) } }
            form.card.decide method="post" action="/" {
                label for="token" { "The reviewer's token" }
                input #token type="password" name="token" required autofocus autocomplete="off";
                p.quiet { code { "cofferdam serve" } " said where to find it when it started." }
                button.primary { "Sign in" }
            }
        }
    };
    (status, [(WWW_AUTHENTICATE, "Bearer")], document("Sign in", &body)).into_response()
}
