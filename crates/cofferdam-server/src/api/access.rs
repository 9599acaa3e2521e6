//! Who asks, and about which workspace and sandbox. Every handler but the health check takes one of these.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use cofferdam_engine::review::{Asker, Context};
use serde::Deserialize;

use super::Problem;
use crate::App;
use crate::site::{PREFIX, Place, Site};

#[derive(Clone)]
pub(crate) struct Caller {
    pub is_reviewer: bool,
    pub site: Arc<Site>,
}

/// A caller with the reviewer's token.
pub(super) struct Reviewing(pub Arc<Site>);

#[derive(Deserialize)]
struct Choice {
    workspace: Option<PathBuf>,
}

impl Caller {
    pub fn may_see(&self, context: &Context) -> bool {
        self.asker().may_see(context)
    }

    pub fn asker(&self) -> Asker<'static> {
        if self.is_reviewer { Asker::User } else { Asker::Prefixed(PREFIX) }
    }
}

impl FromRequestParts<Arc<App>> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let is_reviewer = app.reviewer.is_borne_by(&parts.headers);
        if !is_reviewer && !app.agent.is_borne_by(&parts.headers) {
            let detail = "send the agent's or the reviewer's token as `Authorization: Bearer TOKEN`";
            return Err(Problem::new(StatusCode::UNAUTHORIZED, detail));
        }
        Ok(Self { is_reviewer, site: chosen_site(parts, app)? })
    }
}

pub(super) fn chosen_site(parts: &Parts, app: &App) -> Result<Arc<Site>, Problem> {
    let Query(Choice { workspace }) =
        Query::try_from_uri(&parts.uri).map_err(|error| Problem::new(error.status(), error.body_text()))?;
    let site = app.sites().find(|site| workspace.as_ref().is_none_or(|root| *root == site.root)).cloned();
    site.ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "no such workspace is served; /v1/workspaces lists them"))
}

impl FromRequestParts<Arc<App>> for Reviewing {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        match Caller::from_request_parts(parts, app).await? {
            Caller { is_reviewer: true, site } => Ok(Self(site)),
            Caller { .. } => Err(Problem::new(StatusCode::FORBIDDEN, "this needs the reviewer's token")),
        }
    }
}

impl FromRequestParts<Arc<App>> for Place {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let Caller { site, .. } = Caller::from_request_parts(parts, app).await?;
        let names = Path::<HashMap<String, String>>::from_request_parts(parts, app).await;
        let Path(names) = names.map_err(|error| Problem::new(error.status(), error.body_text()))?;
        Ok(Self::of_client(site, names.get("sandbox").map_or("", String::as_str))?)
    }
}
