//! envd's service for processes. Each is judged as a shell command before it starts.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use base64::prelude::{BASE64_STANDARD, Engine};
use cofferdam_engine::provider::e2b::connect::read_frame;
use cofferdam_engine::workbench::Setting;
use futures_util::StreamExt;
use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::control::to_the_end;
use super::estate::Tenant;
use super::{Estate, Failure, Inside, Reply, header, parse, wire};
use crate::limits::LARGEST_BODY;
use crate::locked;
use crate::processes::{Launch, Process};

/// A sandbox's commands. Their numbers are this table's own, and mean nothing to `kill`.
#[derive(Default)]
pub(super) struct Table {
    started: Mutex<Vec<Started>>,
    count: AtomicU32,
}

#[derive(Clone, Serialize)]
pub(super) struct Started {
    pid: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    tag: Option<String>,
    config: Config,
    #[serde(skip)]
    pub process: Arc<Process>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Config {
    cmd: String,
    args: Vec<String>,
    envs: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cwd: Option<String>,
}

#[derive(Deserialize)]
struct Start {
    process: Config,
    pty: Option<Value>,
    tag: Option<String>,
    stdin: Option<bool>,
}

pub(super) async fn start(
    State(estate): State<Arc<Estate>>,
    Inside(tenant): Inside,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let start = async move {
        let Start { process: config, pty, tag, stdin } = wire::message(&body)?;
        if pty.is_some() {
            return Err(Failure::unsupported("terminals"));
        }
        check_variables(&config.envs)?;
        let timeout = header(&headers, "Connect-Timeout-Ms").map(str::parse).transpose().map_err(Failure::unfit)?;
        let mut variables = tenant.record().variables;
        variables.extend(config.envs.clone());
        let launch = Launch {
            command: config.script()?,
            timeout: timeout.filter(|&milliseconds| milliseconds > 0).map(Duration::from_millis),
            takes_input: stdin != Some(false),
            is_background: true,
            setting: Setting { variables, needs_bash: true },
            format: wire::EVENTS,
        };
        let _turn = tenant.enter().await?;
        let process = Failure::unless_allowed(estate.app.processes.start(&tenant.place, launch).await?)?;
        let started = Started { pid: tenant.processes.count.fetch_add(1, Ordering::Relaxed) + 1, tag, config, process };
        locked(&tenant.processes.started).push(started.clone());
        let (ended, table) = (started.process.clone(), tenant.clone());
        tokio::spawn(async move {
            ended.output.read(u64::MAX).await;
            locked(&table.processes.started).retain(|it| !Arc::ptr_eq(&it.process, &ended));
        });
        Ok(started)
    };
    match to_the_end(start).await {
        Ok(Started { pid, process, .. }) => wire::follow(pid, process, 0),
        Err(failure) => wire::short_stream(Err(failure)),
    }
}

/// As with envd, what was printed before is not sent again.
pub(super) async fn connect(Inside(tenant): Inside, body: Bytes) -> Response {
    match wire::message(&body).and_then(|request| select(&tenant, &request)) {
        Ok(Started { pid, process, .. }) => wire::follow(pid, process.clone(), process.output.length()),
        Err(failure) => wire::short_stream(Err(failure)),
    }
}

pub(super) async fn call(Inside(tenant): Inside, Path(method): Path<String>, body: Bytes) -> Response {
    let call = async {
        let request: Value = parse(&body)?;
        let process = || select(&tenant, &request).map(|started| started.process);
        match method.as_str() {
            "List" => return Ok(json!({"processes": tenant.processes.running()})),
            "SendInput" => feed(&*process()?, &request).await?,
            // Closing it twice is no error.
            "CloseStdin" => drop(process()?.feed(&[], true).await),
            "SendSignal" => process()?.signal(match (request["signal"].as_str(), request["signal"].as_u64()) {
                (Some("SIGNAL_SIGTERM"), _) | (_, Some(15)) => Signal::TERM,
                (Some("SIGNAL_SIGKILL"), _) | (_, Some(9)) => Signal::KILL,
                _ => return Err(Failure::unfit("the signal must be SIGNAL_SIGTERM or SIGNAL_SIGKILL")),
            }),
            _ => return Err(Failure::unsupported("this call")),
        }
        Ok(json!({}))
    };
    wire::answer(call.await)
}

pub(super) async fn stream_input(Inside(tenant): Inside, body: Body) -> Response {
    let relay = async {
        let (mut chunks, mut pending, mut process) = (body.into_data_stream(), Vec::new(), None);
        while let Some(chunk) = chunks.next().await {
            pending.extend(chunk.map_err(Failure::unfit)?);
            loop {
                let mut rest = &pending[..];
                let message: Value = match read_frame(&mut rest, LARGEST_BODY) {
                    Ok(Some((_, content))) => parse(&content)?,
                    Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(Failure::unfit(error)),
                    _ => break,
                };
                pending.drain(..pending.len() - rest.len());
                if let Some(start) = message.get("start") {
                    process = Some(select(&tenant, start)?.process);
                } else if let Some(data) = message.get("data") {
                    feed(process.as_ref().ok_or_else(|| Failure::unfit("no process is named"))?, data).await?;
                }
            }
        }
        if pending.is_empty() { Ok(json!({})) } else { Err(Failure::unfit("the last frame is cut short")) }
    };
    wire::short_stream(relay.await)
}

pub(super) fn check_variables(variables: &BTreeMap<String, String>) -> Reply<()> {
    match variables.iter().find(|(name, value)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')) {
        Some((name, _)) => Err(Failure::unfit(format!("{name:?} cannot be a variable, or cannot have that value"))),
        None => Ok(()),
    }
}

/// A path as one word of a command. The workspace stands in for the home folder.
pub(super) fn quoted_path(path: &str) -> Reply<String> {
    let path = from_home(path);
    quoted(&if path.starts_with('/') { path.to_owned() } else { format!("./{path}") })
}

pub(super) fn from_home(path: &str) -> &str {
    if path == "~" { "." } else { path.strip_prefix("~/").map_or(path, |rest| rest.trim_start_matches('/')) }
}

fn quoted(word: &str) -> Reply<String> {
    shlex::try_quote(word).map(String::from).map_err(Failure::unfit)
}

async fn feed(process: &Process, request: &Value) -> Reply<()> {
    let text = request["input"]["stdin"].as_str().ok_or_else(|| Failure::unfit("`input.stdin` is missing"))?;
    let closed = |_| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, "stdin is closed, or was never opened");
    process.feed(&BASE64_STANDARD.decode(text).map_err(Failure::unfit)?, false).await.map_err(closed)
}

fn select(tenant: &Tenant, request: &Value) -> Reply<Started> {
    let (pid, tag) = (request["process"]["pid"].as_u64(), request["process"]["tag"].as_str());
    let is_meant = |it: &Started| pid == Some(it.pid.into()) || tag.is_some() && tag == it.tag.as_deref();
    let found = tenant.processes.running().into_iter().find(is_meant);
    found.ok_or_else(|| Failure::new(StatusCode::NOT_FOUND, "no such process is running"))
}

impl Table {
    pub fn running(&self) -> Vec<Started> {
        locked(&self.started).iter().filter(|it| it.process.output.exit().is_none()).cloned().collect()
    }
}

impl Config {
    /// What the SDKs wrap in a login shell is unwrapped, so that the policy sees it as written and `PATH` stays.
    fn script(&self) -> Reply<String> {
        let words: Vec<&str> = [&self.cmd].into_iter().chain(&self.args).map(String::as_str).collect();
        let script = match words[..] {
            ["", ..] => return Err(Failure::unfit("`cmd` is missing")),
            ["/bin/bash", "-l", "-c", script] if !script.contains('\0') => script.to_owned(),
            _ => words.into_iter().map(quoted).collect::<Reply<Vec<_>>>()?.join(" "),
        };
        Ok(match self.cwd.as_deref().filter(|folder| !folder.is_empty()) {
            Some(folder) => format!("cd {} || exit; {script}", quoted_path(folder)?),
            None => script,
        })
    }
}
