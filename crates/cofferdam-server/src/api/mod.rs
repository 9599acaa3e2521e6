//! The HTTP API. Its OpenAPI document is made from these handlers.

mod access;
mod changes;
mod commands;
mod decide;
mod document;
mod escalations;
mod files;
mod fleet;
mod operations;
mod problem;
mod sandboxes;
mod tasks;
mod traces;

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::routing::{any, get};
use axum::{Json, Router, middleware};
use utoipa::openapi::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub(crate) use self::access::Caller;
pub(crate) use self::problem::Problem;
use crate::limits::{LARGEST_BODY, LARGEST_PAGE};
use crate::{App, mcp, metrics};

type Reply<T> = Result<Json<T>, Problem>;

fn routes() -> (Router<Arc<App>>, OpenApi) {
    OpenApiRouter::with_openapi(document::frame())
        .routes(routes!(operations::health))
        .routes(routes!(operations::metrics))
        .routes(routes!(operations::workspaces))
        .routes(routes!(decide::decide))
        .routes(routes!(decide::rules_for))
        .routes(routes!(sandboxes::list_sandboxes, sandboxes::create_sandbox))
        .routes(routes!(sandboxes::get_sandbox, sandboxes::remove_sandbox))
        .routes(routes!(sandboxes::pause))
        .routes(routes!(sandboxes::resume))
        .routes(routes!(sandboxes::stop))
        .routes(routes!(sandboxes::fork))
        .routes(routes!(sandboxes::set_expiry))
        .routes(routes!(files::read_file, files::write_file, files::delete_file))
        .routes(routes!(files::list_files))
        .routes(routes!(files::search))
        .routes(routes!(files::edit_file))
        .routes(routes!(files::apply_patch))
        .routes(routes!(commands::exec))
        .routes(routes!(commands::list_processes, commands::start_process))
        .routes(routes!(commands::get_process))
        .routes(routes!(commands::follow_output))
        .routes(routes!(commands::send_input))
        .routes(routes!(commands::kill))
        .routes(routes!(changes::diff))
        .routes(routes!(changes::check))
        .routes(routes!(changes::apply))
        .routes(routes!(changes::discard))
        .routes(routes!(escalations::list_escalations))
        .routes(routes!(escalations::get_escalation))
        .routes(routes!(escalations::request))
        .routes(routes!(escalations::approve))
        .routes(routes!(escalations::reject))
        .routes(routes!(tasks::list_tasks, tasks::create_task))
        .routes(routes!(tasks::get_task))
        .routes(routes!(tasks::follow_task))
        .routes(routes!(tasks::get_artefact))
        .routes(routes!(tasks::cancel_task))
        .routes(routes!(traces::log))
        .routes(routes!(traces::stats))
        .split_for_parts()
}

pub fn openapi() -> OpenApi {
    document::complete(routes().1)
}

pub(crate) fn router(app: &Arc<App>) -> Router<Arc<App>> {
    let (router, document) = routes();
    let document = Arc::new(document::complete(document));
    router
        .route("/openapi.json", get(|_: Caller| async move { Json(document) }))
        .route("/v1/{*rest}", any(async || Problem::new(StatusCode::NOT_FOUND, "/openapi.json lists the routes")))
        .layer(middleware::map_response(problem::from_plain_text))
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .merge(fleet::router())
        .route("/mcp", any(mcp::serve_http))
        .route_layer(middleware::from_fn_with_state(app.clone(), metrics::count))
}

/// The size of a page, if it is within the limit.
fn page_size(asked: Option<usize>) -> Result<usize, Problem> {
    within("limit", asked.unwrap_or(100), LARGEST_PAGE)
}

fn within<T: PartialOrd + From<u8> + std::fmt::Display>(name: &str, value: T, most: T) -> Result<T, Problem> {
    match value >= T::from(1) && value <= most {
        true => Ok(value),
        false => Err(Problem::unfit(format!("`{name}` must be from 1 to {most}"))),
    }
}
