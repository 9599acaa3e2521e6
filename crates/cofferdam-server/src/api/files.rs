//! Files, as the sandbox sees them. Each answer is a verdict, with a `result` if it allows.

use axum::Json;
use axum::extract::Query;
use base64::prelude::{BASE64_STANDARD, Engine};
use cofferdam_engine::workbench::{Excerpt, Listing, Matches, Outcome, Page, Replacement, Span, Written};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::{Problem, Reply, page_size, within};
use crate::limits::LARGEST_PART;
use crate::site::Place;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct At {
    /// From the workspace's top, or absolute
    pub path: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Part {
    /// In bytes
    pub offset: Option<usize>,
    /// By default, the most
    #[param(minimum = 4, maximum = 4194304)]
    length: Option<usize>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Selection {
    /// A folder or a file. By default, the whole workspace
    path: Option<String>,
    /// Such as `src/**/*.py`. A bare name counts in any folder
    glob: Option<String>,
    offset: Option<usize>,
    /// By default 100
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Sought {
    /// A regular expression, matched against each line
    pattern: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewContent {
    content: String,
    /// Whether `content` is base64.
    #[serde(default)]
    base64: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Edit {
    path: String,
    old_text: String,
    new_text: String,
    /// Otherwise `old_text` must occur once.
    #[serde(default)]
    replace_all: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Patch {
    /// A unified diff, with paths from the workspace's top.
    patch: String,
}

impl Part {
    /// Long enough for any character, so that a reader always gets on.
    pub fn length(&self) -> Result<usize, Problem> {
        Ok(within("length", self.length.unwrap_or(LARGEST_PART), LARGEST_PART)?.max(4))
    }
}

impl Selection {
    fn page(&self) -> Result<Page, Problem> {
        Ok(Page { offset: self.offset.unwrap_or(0), limit: page_size(self.limit)? })
    }

    fn path(&self) -> &str {
        self.path.as_deref().unwrap_or(".")
    }
}

/// Read a file
#[utoipa::path(get, path = "/v1/sandboxes/{sandbox}/file", params(At, Part), responses((status = 200, description = "The verdict", body = Outcome<Excerpt>)))]
pub(super) async fn read_file(place: Place, Query(at): Query<At>, Query(part): Query<Part>) -> Reply<Outcome<Excerpt>> {
    let span = Span { line: 1, offset: part.offset.unwrap_or(0) as u64, length: part.length()? as u64 };
    Ok(Json(place.with_bench(move |bench| bench.read(&at.path, span)).await?))
}

/// Stage a whole file
#[utoipa::path(put, path = "/v1/sandboxes/{sandbox}/file", params(At), request_body = NewContent, responses((status = 200, description = "The verdict", body = Outcome<Written>)))]
pub(super) async fn write_file(
    place: Place,
    Query(at): Query<At>,
    Json(new): Json<NewContent>,
) -> Reply<Outcome<Written>> {
    let bytes = match new.base64 {
        true => BASE64_STANDARD.decode(new.content).map_err(|error| Problem::unfit(format!("bad base64: {error}")))?,
        false => new.content.into(),
    };
    Ok(Json(place.with_bench(move |bench| bench.write(&at.path, bytes)).await?))
}

/// Stage the deletion of a file or a link
#[utoipa::path(delete, path = "/v1/sandboxes/{sandbox}/file", params(At), responses((status = 200, description = "The verdict", body = Outcome<Written>)))]
pub(super) async fn delete_file(place: Place, Query(at): Query<At>) -> Reply<Outcome<Written>> {
    Ok(Json(place.with_bench(move |bench| bench.delete(&at.path)).await?))
}

/// Stage a replacement of text in a file
#[utoipa::path(post, path = "/v1/sandboxes/{sandbox}/edit", request_body = Edit, responses((status = 200, description = "The verdict", body = Outcome<Written>)))]
pub(super) async fn edit_file(place: Place, Json(edit): Json<Edit>) -> Reply<Outcome<Written>> {
    let edited = place.with_bench(move |bench| {
        bench.edit(&edit.path, &Replacement { old: &edit.old_text, new: &edit.new_text, everywhere: edit.replace_all })
    });
    Ok(Json(edited.await?))
}

/// Stage a patch
#[utoipa::path(post, path = "/v1/sandboxes/{sandbox}/patch", request_body = Patch, responses((status = 200, description = "The verdict", body = Outcome<Written>)))]
pub(super) async fn apply_patch(place: Place, Json(Patch { patch }): Json<Patch>) -> Reply<Outcome<Written>> {
    Ok(Json(place.with_bench(move |bench| bench.patch(&patch)).await?))
}

/// List the files that git tracks or would add
#[utoipa::path(get, path = "/v1/sandboxes/{sandbox}/files", params(Selection), responses((status = 200, description = "The verdict", body = Outcome<Listing>)))]
pub(super) async fn list_files(place: Place, Query(files): Query<Selection>) -> Reply<Outcome<Listing>> {
    let page = files.page()?;
    Ok(Json(place.with_bench(move |bench| bench.list(files.path(), files.glob.as_deref(), page)).await?))
}

/// Find lines in those files
#[utoipa::path(get, path = "/v1/sandboxes/{sandbox}/search", params(Sought, Selection), responses((status = 200, description = "The verdict", body = Outcome<Matches>)))]
pub(super) async fn search(
    place: Place,
    Query(Sought { pattern }): Query<Sought>,
    Query(files): Query<Selection>,
) -> Reply<Outcome<Matches>> {
    let page = files.page()?;
    Ok(Json(place.with_bench(move |bench| bench.search(&pattern, files.path(), files.glob.as_deref(), page)).await?))
}
