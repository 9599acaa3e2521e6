//! The service's settings, and how requests to it fail and are tried again.

use std::time::Duration;
use std::{env, io, thread};

use cofferdam_core::printable;
use cofferdam_policy::Host;
use cofferdam_sandbox::SandboxError;
use serde_json::Value;
use ureq::http::{Request, Response, Uri};
use ureq::{Agent, Body};

use crate::{EngineError, Result, http_client};

const KEY: &str = "E2B_API_KEY";
pub(super) const BASE: &str = "E2B_API_BASE_URL";
const HOSTED: &str = "https://api.e2b.app";
const TIMEOUT: Duration = Duration::from_secs(30);
const MOST_ATTEMPTS: u32 = 4;
const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const LONGEST_MESSAGE: usize = 500;
/// A key that is shorter would be found in any text.
const SHORTEST_SOUGHT_KEY: usize = 8;

/// It has no `Debug`, so that the key can't reach a log by accident.
#[derive(Clone)]
pub(super) struct Service {
    key: String,
    pub template: String,
    /// With no slash at the end.
    pub base: String,
    pub timeout: Duration,
    agent: Agent,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    /// The request never left.
    #[error("{0}")]
    Unsent(String),
    /// It may or may not have been carried out.
    #[error("{0}")]
    Broken(String),
    #[error("the answer was {status}: {message}")]
    Answered { status: u16, message: String, is_passing: bool, wait: Option<Duration> },
    /// Trying again would not help.
    #[error("{0}")]
    Lasting(String),
}

pub(super) type Answer<T> = Result<T, Fault>;

/// Counts the attempts at one thing.
#[derive(Default)]
pub(super) struct Patience {
    failures: u32,
}

impl Service {
    pub fn is_named() -> bool {
        variable(KEY).is_some()
    }

    pub fn from_env() -> Result<Self> {
        let refused = EngineError::Refused;
        let needed = |name| variable(name).ok_or_else(|| refused(format!("the provider e2b needs {name}")));
        let (key, template) = (needed(KEY)?, needed("E2B_TEMPLATE_ID")?);
        if !key.bytes().chain(template.bytes()).all(|byte| byte.is_ascii_graphic()) {
            return Err(refused(format!("{KEY} and E2B_TEMPLATE_ID must be ASCII, with no space")));
        }
        let base = variable(BASE).unwrap_or_else(|| HOSTED.to_owned()).trim_end_matches('/').to_owned();
        if !is_safe_for_a_key(&base) {
            return Err(refused(format!("{BASE} must be an https URL, or an http one on the loopback, with no user")));
        }
        let timeout = variable("E2B_REQUEST_TIMEOUT").map_or(Some(TIMEOUT), |text| duration(&text));
        let timeout =
            timeout.ok_or_else(|| refused("E2B_REQUEST_TIMEOUT must be a duration such as 30s".to_owned()))?;
        Ok(Self { agent: http_client(&base, timeout), key, template, base, timeout })
    }

    pub fn is_key_in(&self, text: &str) -> bool {
        text == self.key || self.key.len() >= SHORTEST_SOUGHT_KEY && text.contains(&self.key)
    }

    /// A request to the control plane, which alone is sent the key.
    pub fn request(&self, method: &str, path: &str) -> ureq::http::request::Builder {
        Request::builder().method(method).uri(format!("{}{path}", self.base)).header("X-API-KEY", &self.key)
    }

    /// One attempt. `timeout` covers the reading of the answer too.
    pub fn send(
        &self,
        request: ureq::http::request::Builder,
        body: &[u8],
        timeout: Option<Duration>,
    ) -> Answer<Response<Body>> {
        let request = request.body(body).map_err(|cause| Fault::Lasting(cause.to_string()))?;
        let request = self.agent.configure_request(request).http_status_as_error(false).timeout_global(timeout).build();
        let mut response = self.agent.run(request)?;
        let status = response.status().as_u16();
        if response.status().is_success() {
            return Ok(response);
        }
        let text = response.body_mut().with_config().limit(64 << 10).lossy_utf8(true).read_to_string();
        let text = text.unwrap_or_default();
        let json: Value = serde_json::from_str(&text).unwrap_or_default();
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let is_passing = header("Should-Retry")
            .and_then(|advice| advice.parse().ok())
            .unwrap_or(matches!(status, 429 | 502..=504) || json["error_code"] == "idempotency_in_progress");
        let wait = header("Retry-After").and_then(|seconds| seconds.trim().parse().ok()).map(Duration::from_secs);
        Err(Fault::Answered {
            status,
            message: self.quote(json["message"].as_str().unwrap_or(&text)),
            is_passing,
            wait,
        })
    }

    /// Makes the service's own words safe to print.
    pub fn quote(&self, text: &str) -> String {
        let text = if self.is_key_in(text) { text.replace(&self.key, "[the key]") } else { text.to_owned() };
        printable(&cofferdam_gate::redact(text.trim())).chars().take(LONGEST_MESSAGE).collect()
    }
}

impl Fault {
    pub fn has_status(&self, wanted: u16) -> bool {
        matches!(self, Self::Answered { status, .. } if *status == wanted)
    }

    /// Whether the request is known to have had no effect.
    pub fn left_no_trace(&self) -> bool {
        matches!(self, Self::Unsent(_) | Self::Answered { status: 400..=408 | 410..=499, .. })
    }

    pub fn during(self, what: &str) -> EngineError {
        SandboxError::Remote(format!("cannot {what}: {self}")).into()
    }
}

impl From<ureq::Error> for Fault {
    fn from(error: ureq::Error) -> Self {
        use io::ErrorKind::{ConnectionRefused, HostUnreachable, NetworkUnreachable};
        use ureq::Error::{BodyExceedsLimit, ConnectionFailed, HostNotFound, Io, Timeout};
        // The standard library has no kind for a failed look-up, nor for a certificate that is not trusted.
        let is_before_sending = |cause: &io::Error| {
            matches!(cause.kind(), ConnectionRefused | HostUnreachable | NetworkUnreachable)
                || cause.to_string().starts_with("failed to lookup address")
                || matches!(
                    cause.get_ref().and_then(|it| it.downcast_ref()),
                    Some(rustls::Error::InvalidCertificate(_))
                )
        };
        match &error {
            Io(cause) if is_before_sending(cause) => Self::Unsent(cause.to_string()),
            HostNotFound | ConnectionFailed => Self::Unsent(error.to_string()),
            BodyExceedsLimit(_) => Self::Lasting("the answer is too large".to_owned()),
            Timeout(_) => Self::Broken("no answer came within E2B_REQUEST_TIMEOUT".to_owned()),
            _ => Self::Broken(error.to_string()),
        }
    }
}

impl Patience {
    /// Returns once it is time for another attempt, or gives the fault back.
    pub fn bear(&mut self, fault: Fault) -> Answer<()> {
        self.failures += 1;
        let asked = match fault {
            Fault::Lasting(_) | Fault::Answered { is_passing: false, .. } => return Err(fault),
            _ if self.failures >= MOST_ATTEMPTS => return Err(fault),
            Fault::Answered { wait: Some(wait), .. } if wait > LONGEST_WAIT => {
                return Err(Fault::Lasting(format!("{fault}; try again in {}s", wait.as_secs())));
            }
            Fault::Answered { wait, .. } => wait,
            Fault::Unsent(_) | Fault::Broken(_) => None,
        };
        let own = FIRST_WAIT.mul_f64(f64::from(1 << (self.failures - 1)) * (1.0 + fastrand::f64() / 2.0));
        thread::sleep(asked.unwrap_or(own));
        Ok(())
    }
}

/// For what does no harm if it is done twice.
pub(super) fn persist<T>(mut attempt: impl FnMut() -> Answer<T>) -> Answer<T> {
    let mut patience = Patience::default();
    loop {
        match attempt() {
            Err(fault) => patience.bear(fault)?,
            done => return done,
        }
    }
}

fn variable(name: &str) -> Option<String> {
    env::var_os(name).map(|value| value.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

/// A bare number is seconds.
fn duration(text: &str) -> Option<Duration> {
    let duration = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text)).ok();
    duration.filter(|duration| !duration.is_zero() && duration.as_secs() <= u32::MAX.into())
}

fn is_safe_for_a_key(base: &str) -> bool {
    let is_loopback = |host: &str| host == "[::1]" || host.parse().is_ok_and(|host: Host| host.is_loopback());
    let is_safe = |host: &str| base.starts_with("https://") || base.starts_with("http://") && is_loopback(host);
    !base.contains(['@', '?', '#']) && base.parse::<Uri>().is_ok_and(|uri| uri.host().map(is_safe) == Some(true))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_sent_in_the_clear_only_on_the_loopback() {
        let safe = ["https://api.example.test", "http://127.0.0.1:7717", "http://localhost/e2b", "http://[::1]:1"];
        assert!(safe.into_iter().all(is_safe_for_a_key));
        let others = ["http://api.example.test", "api.example.test", "https://a:b@example.test", "ftp://localhost", ""];
        assert!(!others.into_iter().any(is_safe_for_a_key));
    }
}
