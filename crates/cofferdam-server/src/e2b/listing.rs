//! Showing sandboxes, one at a time or in pages.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, State};
use axum::http::Uri;
use axum::response::IntoResponse;
use cofferdam_engine::traces::{milliseconds, timestamp};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::{Value, json};

use super::estate::{Record, Tenant};
use super::{Estate, Failure, Keyed, Named, Reply};

/// The SDKs offer features by it. The next one has metadata on files.
const ENVD_VERSION: &str = "0.6.1";
const LARGEST_PAGE: usize = 100;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Filter {
    metadata: Option<String>,
    state: Option<String>,
    template: Option<String>,
    started_after: Option<String>,
    order: Option<String>,
    limit: Option<usize>,
    next_token: Option<String>,
}

pub(super) async fn get(Named(tenant): Named) -> Json<Value> {
    Json(summary(&tenant))
}

pub(super) async fn list(State(estate): State<Arc<Estate>>, _: Keyed, uri: Uri) -> Reply<impl IntoResponse> {
    let Query(filter) = Query::<Filter>::try_from_uri(&uri).map_err(Failure::unfit)?;
    let limit = Some(filter.limit.unwrap_or(LARGEST_PAGE)).filter(|limit| (1..=LARGEST_PAGE).contains(limit));
    let limit = limit.ok_or_else(|| Failure::unfit(format!("`limit` must be from 1 to {LARGEST_PAGE}")))?;
    let (is_wanted, is_ascending) = (filter.test()?, filter.order.as_deref() == Some("asc"));
    // A place in the order, so that a page is right although others have come and gone.
    let cursor = |tenant: &Tenant| format!("{:020}{}", milliseconds(tenant.record().started), tenant.id);
    let mut page: Vec<_> = estate.all().into_iter().map(|tenant| (cursor(&tenant), tenant)).collect();
    page.retain(|(place, tenant)| {
        let is_ahead = |last: &String| place != last && (place > last) == is_ascending;
        is_wanted(&tenant.record()) && filter.next_token.as_ref().is_none_or(is_ahead)
    });
    page.sort_by(|(a, _), (b, _)| if is_ascending { a.cmp(b) } else { b.cmp(a) });
    let next = (page.len() > limit).then(|| [("X-Next-Token", page[limit - 1].0.clone())]);
    Ok((next, Json(page.iter().take(limit).map(|(_, tenant)| summary(tenant)).collect::<Vec<_>>())))
}

pub(super) fn summary(tenant: &Tenant) -> Value {
    let record = tenant.record();
    json!({
        "sandboxID": tenant.id,
        "templateID": record.template,
        "clientID": "cofferdam",
        "envdVersion": ENVD_VERSION,
        "startedAt": timestamp(milliseconds(record.started)),
        "endAt": timestamp(milliseconds(record.end)),
        "state": state(&record),
        "metadata": record.metadata,
        // Nothing is set aside for one sandbox.
        "cpuCount": 0,
        "memoryMB": 0,
        "diskSizeMB": 0,
        "pausedRetentionSeconds": null,
        "expiresAt": null,
    })
}

fn state(record: &Record) -> &'static str {
    if record.is_paused { "paused" } else { "running" }
}

impl Filter {
    fn test(&self) -> Reply<impl Fn(&Record) -> bool> {
        // The SDKs encode each part twice, within a query that is encoded itself.
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let decode = move |text: &str| decode(&decode(&text.replace('+', " ")));
        let pairs = self.metadata.iter().flat_map(|query| query.split('&')).filter(|pair| !pair.is_empty());
        let pairs = pairs.map(|pair| pair.split_once('=').map(|(key, value)| (decode(key), decode(value))));
        let pairs: Vec<_> =
            pairs.collect::<Option<_>>().ok_or_else(|| Failure::unfit("`metadata` must be KEY=VALUE"))?;
        let after = self.started_after.as_deref().map(|time| time.parse::<jiff::Timestamp>());
        let after = after.transpose().map_err(|_| Failure::unfit("`startedAfter` must be in RFC 3339's format"))?;
        Ok(move |record: &Record| {
            pairs.iter().all(|(key, value)| record.metadata.get(key) == Some(value))
                && self.state.as_ref().is_none_or(|states| states.split(',').any(|it| it == state(record)))
                && self.template.as_ref().is_none_or(|template| *template == record.template)
                && after.is_none_or(|after| milliseconds(record.started) >= after.as_millisecond())
        })
    }
}
