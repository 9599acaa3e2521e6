//! The review page: HTML from the server, with no script. Maud escapes every value, and none is marked as safe.

mod diff;
mod escalation;
mod frame;
mod outcomes;
mod queue;
mod sessions;
mod sign_in;
mod tasks;

use std::sync::Arc;

use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Router, middleware};

pub(crate) use self::sign_in::BrowserKeys;
use crate::App;

const POLICY: &str =
    "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

pub(crate) fn router(app: &Arc<App>) -> Router<Arc<App>> {
    // Each handler takes a `Frame`, which only a reviewer's request yields.
    let pages = Router::new()
        .route("/queue", get(queue::show))
        .route("/escalations/{id}", get(escalation::show))
        .route("/escalations/{id}/approve", post(escalation::approve))
        .route("/escalations/{id}/reject", post(escalation::reject))
        .route("/tasks", get(tasks::list))
        .route("/tasks/{id}", get(tasks::show))
        .route("/tasks/{id}/{artefact}", get(tasks::artefact))
        .route("/sessions", get(sessions::list))
        .route("/timeline", get(sessions::timeline))
        .route("/outcomes", get(outcomes::show));
    Router::new()
        .route("/", get(sign_in::by_link).post(sign_in::by_form))
        .route("/style.css", get(([(CONTENT_TYPE, "text/css")], include_str!("style.css"))))
        .nest(&app.browser.prefix, pages.clone())
        .merge(pages)
        .fallback(sign_in::lost)
        .layer(middleware::map_response(confine))
}

async fn confine(response: Response) -> impl IntoResponse {
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "same-origin"),
        (CACHE_CONTROL, "no-store"),
    ];
    (headers, response)
}
