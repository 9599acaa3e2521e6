//! Counters, in Prometheus's text format.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::extract::{MatchedPath, Request, State};
use axum::middleware::Next;
use axum::response::Response;

use crate::{App, locked};

/// By route and status. A client chooses neither, so there are only so many.
#[derive(Default)]
pub(crate) struct Metrics(Mutex<BTreeMap<(String, u16), (u64, Duration)>>);

pub(crate) async fn count(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().map_or("", MatchedPath::as_str).to_owned();
    let (start, response) = (Instant::now(), next.run(request).await);
    let mut counted = locked(&app.metrics.0);
    let (requests, time) = counted.entry((route, response.status().as_u16())).or_default();
    (*requests, *time) = (*requests + 1, *time + start.elapsed());
    response
}

impl Metrics {
    /// Each gauge is a name, a description and a value.
    pub fn text(&self, gauges: &[(&str, &str, usize)]) -> String {
        const NAME: &str = "cofferdam_http_request_duration_seconds";
        let mut text = format!("# HELP {NAME} Time until the answer begins.\n# TYPE {NAME} summary\n");
        for ((route, status), (requests, time)) in locked(&self.0).iter() {
            let labels = format!("{{route=\"{route}\",status=\"{status}\"}}");
            text += &format!("{NAME}_sum{labels} {}\n{NAME}_count{labels} {requests}\n", time.as_secs_f64());
        }
        for (name, about, value) in gauges {
            text += &format!("# HELP {name} {about}\n# TYPE {name} gauge\n{name} {value}\n");
        }
        text
    }
}
