//! The ledger, and what is worked out from it.

use std::ops::ControlFlow;

use axum::Json;
use axum::extract::Query;
use cofferdam_engine::EngineError;
use cofferdam_engine::traces::{self, Filter, Stats, now};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::access::Reviewing;
use super::{Caller, Reply, page_size, within};

/// For one page. So that a page is soon answered, also if the caller may see little.
const MOST_SCANNED: usize = 20_000;
const DAY: i64 = 24 * 60 * 60 * 1000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct LogQuery {
    /// The `seq` after which to start
    after: Option<i64>,
    /// By default 100
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
    /// Such as `verdict`, `landing` or `approval`
    kind: Option<String>,
    id: Option<String>,
    rule: Option<String>,
    /// Or a sandbox. Those of this API start with `api.`
    session: Option<String>,
    /// A file, or a folder above it
    path: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct LogEntry {
    seq: i64,
    /// Milliseconds since the epoch.
    at: i64,
    kind: String,
    id: String,
    body: Value,
}

#[derive(Default, Serialize, ToSchema)]
pub(super) struct Log {
    events: Vec<LogEntry>,
    /// The `after` of the next page, if there may be one.
    next: Option<i64>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Period {
    /// How far back. By default 30
    #[param(minimum = 1, maximum = 3660)]
    days: Option<i64>,
    /// The date after which `by_day` starts
    after: Option<String>,
    /// Of the entries in `by_day`. By default 100
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
}

/// Only `by_day` grows with the period, so it is what is paged. The other figures cover the whole period on each page.
#[derive(Serialize)]
pub(super) struct StatsPage {
    #[serde(flatten)]
    stats: Stats,
    next: Option<String>,
}

impl StatsPage {
    fn new(mut stats: Stats, after: &str, limit: usize) -> Self {
        let mut days = stats.by_day.into_iter().filter(|(day, _)| day.as_str() > after);
        stats.by_day = days.by_ref().take(limit).collect();
        let next = days.next().and(stats.by_day.keys().next_back().cloned());
        Self { stats, next }
    }
}

/// Page through the ledger. An agent sees only what came through this API
#[utoipa::path(get, path = "/v1/log", params(LogQuery), responses((status = 200, description = "Oldest first", body = Log)))]
pub(super) async fn log(caller: Caller, Query(query): Query<LogQuery>) -> Reply<Log> {
    let LogQuery { after, limit, kind, id, rule, session, path } = query;
    let filter = Filter { after, kind, id, rule, session, path: path.as_deref().map(Into::into), ..Filter::default() };
    let (site, limit) = (caller.site.clone(), page_size(limit)?);
    let page = site.with_workspace(move |workspace| -> Result<Log, EngineError> {
        let (mut log, mut scanned) = (Log::default(), 0);
        workspace.each_event(&filter, |event| {
            let is_visible = caller.may_see(&event.part("/context").unwrap_or_default());
            let traces::Event { seq, at, kind, id, body } = event;
            log.events.extend(is_visible.then_some(LogEntry { seq, at, kind, id, body }));
            scanned += 1;
            log.next = (log.events.len() == limit || scanned == MOST_SCANNED).then_some(seq);
            if log.next.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(log)
    });
    Ok(Json(page.await?))
}

/// Measure rework, as `cofferdam stats --json` does. Needs the reviewer's token
#[utoipa::path(get, path = "/v1/stats", params(Period), responses((status = 200, description = "The figures, and as `next` the `after` of the next page", body = std::collections::HashMap<String, Value>)))]
pub(super) async fn stats(Reviewing(site): Reviewing, Query(period): Query<Period>) -> Reply<StatsPage> {
    let since = now() - within("days", period.days.unwrap_or(30), 3660)? * DAY;
    let limit = page_size(period.limit)?;
    let stats = site.with_workspace(move |workspace| workspace.stats(since)).await?;
    Ok(Json(StatsPage::new(stats, &period.after.unwrap_or_default(), limit)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_day_is_on_one_page_of_the_stats() {
        let page = |after| {
            let by_day =
                ["2001-01-30", "2001-01-31", "2001-02-02", "2001-02-03"].map(|day| (day.into(), <_>::default()));
            let StatsPage { stats, next } =
                StatsPage::new(Stats { by_day: by_day.into(), ..Stats::default() }, after, 2);
            (Vec::from_iter(stats.by_day.into_keys()).join(" "), next)
        };
        assert_eq!(page(""), ("2001-01-30 2001-01-31".into(), Some("2001-01-31".into())));
        assert_eq!(page("2001-01-31"), ("2001-02-02 2001-02-03".into(), None));
    }
}
