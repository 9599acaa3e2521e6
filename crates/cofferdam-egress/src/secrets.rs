//! Swaps placeholders for credentials, in the headers that carry a login and in no other.

use std::ffi::OsString;
use std::io;
use std::process::Stdio;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use bstr::ByteSlice;
use cofferdam_policy::{Endpoint, NetworkPolicy};
use hyper::header::{HeaderMap, HeaderValue};
use hyper::{Method, Request};
use tokio::sync::Mutex;

use crate::rules::Rules;
use crate::tls::{HTTP1, HTTP2};
use crate::{Refusal, Secret, SecretSource, dial};

/// A server echoes many another header, such as `Origin` or a request id, and would hand the credential back.
const LOGIN_HEADERS: [&str; 10] = [
    "authorization",
    "api-key",
    "job-token",
    "private-token",
    "x-api-key",
    "x-auth-token",
    "x-goog-api-key",
    "x-jfrog-art-api",
    "x-nuget-apikey",
    "x-vault-token",
];
/// npm asks for security advisories by POST.
const NPM_AUDIT: &str = "/-/npm/v1/security/";
const COMMAND_OUTPUT_LASTS: Duration = Duration::from_secs(5 * 60);
/// A shorter value would be found in headers that have nothing to do with it.
const SHORTEST_CONCEALED: usize = 8;

pub(crate) struct Vault(Vec<Entry>);

struct Entry {
    secret: Secret,
    /// What its command printed, and when.
    printed: Mutex<Option<(String, Instant)>>,
}

/// What was put into one request.
#[derive(Default)]
pub(crate) struct Swaps<'a>(Vec<(&'a Entry, String)>);

impl Vault {
    pub fn new(secrets: &[Secret]) -> Self {
        Self(secrets.iter().map(|secret| Entry { secret: secret.clone(), printed: Mutex::default() }).collect())
    }

    fn entries<'a>(&'a self, to: &Endpoint) -> impl Iterator<Item = &'a Entry> {
        let is_for = |secret: &Secret| secret.host.covers(&to.host, to.port) && secret.source != SecretSource::Unset;
        self.0.iter().filter(move |entry| is_for(&entry.secret))
    }

    /// Whether this is HTTPS to a host with a credential, as opposed to its mail or database port.
    pub fn ends_tls(&self, to: &Endpoint, protocols: &[Vec<u8>]) -> bool {
        let offers_http = protocols.iter().any(|protocol| [HTTP1, HTTP2].contains(&protocol.as_slice()));
        let is_web_port = |entry: &Entry| protocols.is_empty() && entry.secret.host.ports().contains(&to.port);
        self.entries(to).any(|entry| offers_http || is_web_port(entry))
    }

    pub fn serves_in_clear(&self, to: &Endpoint, network: &NetworkPolicy) -> bool {
        self.entries(to).any(|entry| entry.may_go_in_clear(to, network))
    }

    pub async fn swap<B>(
        &self,
        request: &mut Request<B>,
        to: &Endpoint,
        is_secure: bool,
        rules: &Rules,
    ) -> Result<Swaps<'_>, Refusal> {
        let mut swaps = Swaps::default();
        let entries: Vec<&Entry> = self.entries(to).filter(|entry| entry.fits(request)).collect();
        for entry in entries.into_iter().filter(|entry| is_secure || entry.may_go_in_clear(to, &rules.network)) {
            let placeholder = &entry.secret.placeholder;
            if !logins(request.headers_mut()).any(|login| swapped(login, placeholder, "").is_some()) {
                continue;
            }
            let failed = |cause| Refusal::failed(format_args!("get the credential for {}", to.host), cause);
            let value = entry.value(&rules.settings.environment).await.map_err(failed)?;
            for login in logins(request.headers_mut()) {
                if let Some(bytes) = swapped(login, placeholder, &value) {
                    *login = HeaderValue::from_bytes(&bytes).map_err(|cause| failed(io::Error::other(cause)))?;
                    login.set_sensitive(true);
                }
            }
            swaps.0.push((entry, value));
        }
        Ok(swaps)
    }
}

impl Entry {
    /// The client chooses between HTTP and HTTPS, so plain HTTP needs a person's word, or must stay on this machine.
    fn may_go_in_clear(&self, to: &Endpoint, network: &NetworkPolicy) -> bool {
        let stays_here = network.routes.get(to).is_some_and(|route| route.host.is_loopback());
        (self.secret.host.port == Some(to.port) && to.port != 443) || (stays_here && to.port == 80)
    }

    /// TRACE asks the server to send the request back.
    fn fits<B>(&self, request: &Request<B>) -> bool {
        let path = request.uri().path();
        match *request.method() {
            Method::TRACE => false,
            Method::GET | Method::HEAD => true,
            Method::POST if path.contains(NPM_AUDIT) && !path.contains(['.', '%']) => true,
            _ => !self.secret.read_only,
        }
    }

    async fn value(&self, environment: &[(OsString, OsString)]) -> io::Result<String> {
        let text = match &self.secret.source {
            SecretSource::Value(value) => value.clone(),
            SecretSource::Unset => String::new(),
            SecretSource::File(file) if file.is_file() => std::fs::read_to_string(file)?,
            SecretSource::File(file) => return Err(io::Error::other(format!("{} is not a file", file.display()))),
            SecretSource::Command(words) => {
                let mut printed = self.printed.lock().await;
                match printed.as_ref().filter(|(_, when)| when.elapsed() < COMMAND_OUTPUT_LASTS) {
                    Some((text, _)) => text.clone(),
                    None => printed.insert((output_of(words, environment).await?, Instant::now())).0.clone(),
                }
            }
        };
        match text.trim() {
            "" => Err(io::Error::other("it is empty")),
            value if value.contains(char::is_control) => Err(io::Error::other("it is not one line of text")),
            value => Ok(value.to_owned()),
        }
    }
}

impl Swaps<'_> {
    /// Puts the placeholders back wherever a response's headers repeat a credential.
    pub fn conceal(&self, headers: &mut HeaderMap) {
        for (entry, value) in self.0.iter().filter(|(_, value)| value.len() >= SHORTEST_CONCEALED) {
            for header in headers.values_mut() {
                if let Some(bytes) = swapped(header, value, &entry.secret.placeholder) {
                    *header = HeaderValue::from_bytes(&bytes).unwrap_or(HeaderValue::from_static(""));
                }
            }
        }
    }

    /// The server turned these down, so their commands are asked again next time.
    pub fn expire(&self) {
        self.0.iter().filter_map(|(entry, _)| entry.printed.try_lock().ok()).for_each(|mut printed| *printed = None);
    }
}

fn logins(headers: &mut HeaderMap) -> impl Iterator<Item = &mut HeaderValue> {
    headers.iter_mut().filter(|(name, _)| LOGIN_HEADERS.contains(&name.as_str())).map(|(_, value)| value)
}

/// `None` if the header doesn't hold `old`, plainly or within a Basic login.
fn swapped(header: &HeaderValue, old: &str, new: &str) -> Option<Vec<u8>> {
    let replace = |bytes: &[u8]| bytes.contains_str(old).then(|| bytes.replace(old, new));
    replace(header.as_bytes()).or_else(|| {
        let (scheme, encoded) = header.as_bytes().split_once_str(" ")?;
        let login = BASE64.decode(encoded.trim_ascii()).ok().filter(|_| scheme.eq_ignore_ascii_case(b"basic"))?;
        Some(format!("Basic {}", BASE64.encode(replace(&login)?)).into_bytes())
    })
}

/// Runs in the root folder: the workspace holds whatever an agent has landed. What it prints is never quoted.
async fn output_of(words: &[String], environment: &[(OsString, OsString)]) -> io::Result<String> {
    let (program, arguments) = words.split_first().ok_or(io::ErrorKind::NotFound)?;
    let mut command = tokio::process::Command::new(program);
    command.args(arguments).env_clear().envs(environment.iter().cloned()).current_dir("/");
    let output = dial::in_time(command.stdin(Stdio::null()).kill_on_drop(true).output()).await;
    let output = output.map_err(|cause| io::Error::other(format!("`{program}`: {cause}")))?;
    if !output.status.success() {
        return Err(io::Error::other(format!("`{program}` ended with {}", output.status)));
    }
    String::from_utf8(output.stdout).map_err(|_| io::Error::other(format!("`{program}` did not print text")))
}
