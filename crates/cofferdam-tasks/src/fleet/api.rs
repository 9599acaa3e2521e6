//! A worker's way to the API.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::Arc;
use std::thread::sleep;
use std::time::Duration;

use cofferdam_core::{Digest, printable};
use cofferdam_engine::http_client;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use ureq::http::{Response, Uri};
use ureq::{Body, RequestBuilder};

use super::{Brief, Claim, Update, WORKER_TOKEN};
use crate::error::{Doing, variable};
use crate::{Result, Task, TaskError};

const URL: &str = "COFFERDAM_API_URL";
const SMALL: Duration = Duration::from_secs(30);
/// For a repository, or a file of it.
const LARGE: Duration = Duration::from_secs(60 * 60);
const BETWEEN_TRIES: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(crate) struct Api {
    url: String,
    token: String,
    client: ureq::Agent,
    notice: fn(&str),
    /// The API's name for it. By default, the one that the API started in.
    workspace: Option<String>,
    /// Until this says so, a request waits for an API that is out of reach.
    gives_up: Arc<dyn Fn() -> bool + Send + Sync>,
}

impl Api {
    /// Fails unless it answers, and takes the token.
    pub fn from_env(notice: fn(&str)) -> Result<Self> {
        let needed = |name, what| {
            variable(name).ok_or_else(|| TaskError::Invalid(format!("a worker of a fleet needs {name}: {what}")))
        };
        let url = needed(URL, "the address of `cofferdam serve`")?.trim_end_matches('/').to_owned();
        let token = needed(WORKER_TOKEN, "the worker's token, which `cofferdam serve` names")?.trim().to_owned();
        if !url.parse::<Uri>().is_ok_and(|address| matches!(address.scheme_str(), Some("http" | "https"))) {
            return Err(TaskError::Invalid(format!("{URL} must be an http or https URL")));
        }
        let client = http_client(&url, SMALL);
        let api = Self { url, token, client, notice, workspace: None, gives_up: Arc::new(|| true) };
        api.get("version", SMALL, json::<String>).and_then(|version| match env!("CARGO_PKG_VERSION") {
            own if own == version => Ok(api),
            own => Err(TaskError::Invalid(format!("the API is cofferdam {version:?}, and this worker is {own}"))),
        })
    }

    pub fn of(&self, workspace: &str, gives_up: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self { workspace: Some(workspace.to_owned()), gives_up: Arc::new(gives_up), ..self.clone() }
    }

    /// One that tries each request once.
    pub fn impatient(&self) -> Self {
        Self { gives_up: Arc::new(|| true), ..self.clone() }
    }

    pub fn claim(&self, task: &str, claim: &Claim) -> Result<Task> {
        self.post(&format!("tasks/{task}/claim"), &encoded(claim)?, SMALL, json)
    }

    pub fn brief(&self, task: &str, is_first: bool) -> Result<Brief> {
        self.get(&format!("tasks/{task}/brief?is_first={is_first}"), SMALL, json)
    }

    pub fn update(&self, update: &Update) -> Result<()> {
        self.post(&format!("tasks/{}/update", update.task.id), &encoded(update)?, SMALL, |_| Ok(()))
    }

    pub fn fetch_pack(&self, task: &str, known: Option<&str>, mut into: &File) -> Result<()> {
        let query = known.map(|known| format!("?known={known}")).unwrap_or_default();
        self.get(&format!("tasks/{task}/pack{query}"), LARGE, |body| {
            into.set_len(0).and_then(|()| into.rewind())?;
            io::copy(&mut body.as_reader(), &mut into).and_then(|_| into.rewind())
        })
    }

    pub fn send_commit(&self, task: &str, shift: &str, commit: &str, pack: &[u8]) -> Result<()> {
        self.post(&format!("tasks/{task}/commit?shift={shift}&commit={commit}"), pack, LARGE, |_| Ok(()))
    }

    pub fn fetch_content(&self, digest: &Digest) -> Result<Vec<u8>> {
        self.get(&format!("contents/{digest}"), LARGE, bytes)
    }

    pub fn send_content(&self, content: &[u8]) -> Result<()> {
        self.post("contents", content, LARGE, |_| Ok(()))
    }

    fn get<T>(&self, route: &str, limit: Duration, read: impl FnMut(&mut Body) -> io::Result<T>) -> Result<T> {
        self.ask(|| self.headed(self.client.get(format!("{}/fleet/{route}", self.url)), limit).call(), read)
    }

    fn post<T>(
        &self,
        route: &str,
        body: &[u8],
        limit: Duration,
        read: impl FnMut(&mut Body) -> io::Result<T>,
    ) -> Result<T> {
        self.ask(|| self.headed(self.client.post(format!("{}/fleet/{route}", self.url)), limit).send(body), read)
    }

    fn headed<B>(&self, request: RequestBuilder<B>, limit: Duration) -> RequestBuilder<B> {
        let config = request.config().http_status_as_error(false).timeout_connect(Some(SMALL));
        (config.timeout_global(Some(limit)).build())
            .header("authorization", format!("Bearer {}", self.token))
            .query_pairs(self.workspace.iter().map(|workspace| ("workspace", workspace)))
    }

    /// Every request can be made twice, so one whose answer is lost is made again.
    fn ask<T>(
        &self,
        send: impl Fn() -> Result<Response<Body>, ureq::Error>,
        mut read: impl FnMut(&mut Body) -> io::Result<T>,
    ) -> Result<T> {
        let mut has_said = false;
        loop {
            let cause = match send() {
                Ok(mut reply) if reply.status().is_success() => match read(reply.body_mut()) {
                    Err(error) if is_of_this_machine(&error) => return Err(error).doing("take the API's answer in"),
                    Err(error) => error.to_string(),
                    Ok(answer) => return Ok(answer),
                },
                // From a proxy in front of it.
                Ok(reply) if matches!(reply.status().as_u16(), 502..=504) => reply.status().to_string(),
                Ok(reply) => return Err(refusal(reply)),
                Err(error) => error.to_string(),
            };
            let error = TaskError::ApiUnreachable(cause);
            if (self.gives_up)() {
                return Err(error);
            }
            if !std::mem::replace(&mut has_said, true) {
                (self.notice)(&format!("{error}; waiting for it"));
            }
            sleep(BETWEEN_TRIES);
        }
    }
}

/// As opposed to the connection's, so that asking again would not help.
fn is_of_this_machine(error: &io::Error) -> bool {
    use io::ErrorKind::{InvalidData, QuotaExceeded, StorageFull};
    matches!(error.kind(), InvalidData | QuotaExceeded | StorageFull)
}

fn refusal(mut reply: Response<Body>) -> TaskError {
    let problem: Value = json(reply.body_mut()).unwrap_or_default();
    let said = format!("{:.1000}", printable(problem["detail"].as_str().unwrap_or("it is no cofferdam API")));
    match reply.status().as_u16() {
        410 => TaskError::ShiftIsOver,
        status => TaskError::Api { status, said },
    }
}

fn bytes(body: &mut Body) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    body.as_reader().read_to_end(&mut bytes).map(|_| bytes)
}

fn json<T: DeserializeOwned>(body: &mut Body) -> io::Result<T> {
    serde_json::from_slice(&bytes(body)?).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
}

fn encoded(message: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(message).doing("write to the API")
}
