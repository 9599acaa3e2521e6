//! Making a sandbox, and changing its state.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use serde::Deserialize;
use serde_json::Value;

use super::estate::{Record, Tenant};
use super::listing::summary;
use super::network::Network;
use super::process::check_variables;
use super::{Estate, Failure, Keyed, Named, Reply, header, parse};
use crate::ServerError;
use crate::token::random_secret;

const USUAL_LIFE: u32 = 300;
const LONGEST_LIFE: u32 = 30 * 24 * 60 * 60;

/// The template and the machine's size are noted at most: every sandbox is this host, with the workspace.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NewSandbox {
    #[serde(rename = "templateID")]
    template: String,
    timeout: Option<u32>,
    metadata: Option<BTreeMap<String, String>>,
    env_vars: Option<BTreeMap<String, String>>,
    #[serde(rename = "allow_internet_access")]
    allows_internet: Option<bool>,
    network: Option<Network>,
    auto_pause: Option<bool>,
    #[serde(default)]
    auto_resume: Value,
    #[serde(flatten)]
    rest: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
struct Life {
    timeout: Option<u32>,
}

#[derive(Deserialize)]
struct Pause {
    memory: Option<bool>,
}

pub(super) async fn create(
    State(estate): State<Arc<Estate>>,
    _: Keyed,
    headers: HeaderMap,
    body: Bytes,
) -> Reply<(StatusCode, Json<Value>)> {
    let new: NewSandbox = parse(&body)?;
    let is_given = |name: &&str| new.rest.get(*name).is_some_and(|value| !value.is_null());
    if let Some(name) = ["mcp", "iam", "volumeMounts"].into_iter().find(is_given) {
        return Err(Failure::unsupported(&format!("`{name}`")));
    }
    let hosts = new.network.unwrap_or_default().only_hosts(new.allows_internet)?;
    let (now, life, variables) = (SystemTime::now(), life(new.timeout)?, new.env_vars.unwrap_or_default());
    check_variables(&variables)?;
    let record = Record {
        template: new.template,
        metadata: new.metadata.unwrap_or_default(),
        token: random_secret().map_err(ServerError::Serve)?,
        started: now,
        end: now + life,
        is_paused: false,
        pauses_at_end: new.auto_pause == Some(true),
        resumes_on_use: new.auto_resume["enabled"] == true,
        request: header(&headers, "Idempotency-Key").map(|key| (key.to_owned(), blake3::hash(&body).to_string())),
        variables,
        life,
    };
    let make = async move {
        let _turn = estate.making.lock().await;
        let earlier = record.request.as_ref().and_then(|(key, digest)| {
            let is_same = |tenant: &Tenant| tenant.record().request.filter(|it| it.0 == *key).map(|it| it.1 == *digest);
            estate.all().into_iter().find_map(|tenant| Some((is_same(&tenant)?, tenant)))
        });
        match earlier {
            Some((true, tenant)) => Ok(tenant),
            Some((false, _)) => {
                Err(Failure::new(StatusCode::UNPROCESSABLE_ENTITY, "this Idempotency-Key came with another request"))
            }
            None => estate.make(record, hosts).await,
        }
    };
    Ok((StatusCode::CREATED, session(&*to_the_end(make).await?)))
}

pub(super) async fn connect(Named(tenant): Named, body: Bytes) -> Reply<(StatusCode, Json<Value>)> {
    let (life, session) = (life(parse::<Life>(&body)?.timeout)?, session(&tenant));
    let was_paused = to_the_end(async move { tenant.resume(life).await }).await?;
    Ok((if was_paused { StatusCode::CREATED } else { StatusCode::OK }, session))
}

pub(super) async fn set_timeout(Named(tenant): Named, body: Bytes) -> Reply<StatusCode> {
    let seconds = parse::<Life>(&body)?.timeout.ok_or_else(|| Failure::unfit("`timeout` is missing"))?;
    tenant.set_life(life(Some(seconds))?).await.map(|()| StatusCode::NO_CONTENT)
}

pub(super) async fn pause(Named(tenant): Named, body: Bytes) -> Reply<StatusCode> {
    let keeps_memory = parse::<Pause>(&body)?.memory != Some(false);
    to_the_end(async move { tenant.pause(keeps_memory).await }).await.and_then(if_it_was_running)
}

pub(super) async fn set_network(Named(tenant): Named, body: Bytes) -> Reply<StatusCode> {
    let hosts = parse::<Network>(&body)?.only_hosts(None)?;
    to_the_end(async move { tenant.narrow_network(hosts).await }).await.and_then(if_it_was_running)
}

pub(super) async fn kill(Named(tenant): Named) -> Reply<StatusCode> {
    to_the_end(async move { tenant.kill().await }).await.map(|()| StatusCode::NO_CONTENT)
}

/// A client that hangs up must not leave a change of state half made.
pub(super) async fn to_the_end<T: Send + 'static>(work: impl Future<Output = Reply<T>> + Send + 'static) -> Reply<T> {
    tokio::spawn(work).await.map_err(|cause| ServerError::Serve(cause.into()))?
}

fn if_it_was_running(was_running: bool) -> Reply<StatusCode> {
    was_running
        .then_some(StatusCode::NO_CONTENT)
        .ok_or_else(|| Failure::new(StatusCode::CONFLICT, "the sandbox is paused"))
}

fn session(tenant: &Tenant) -> Json<Value> {
    let mut session = summary(tenant);
    session["envdAccessToken"] = tenant.record().token.into();
    Json(session)
}

fn life(seconds: Option<u32>) -> Reply<Duration> {
    match seconds.unwrap_or(USUAL_LIFE) {
        seconds @ ..=LONGEST_LIFE => Ok(Duration::from_secs(seconds.into())),
        _ => Err(Failure::unfit(format!("`timeout` can be at most {LONGEST_LIFE} seconds"))),
    }
}
