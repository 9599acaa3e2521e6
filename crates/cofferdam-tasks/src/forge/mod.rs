//! Issues and pull requests, by GitHub's REST API. The token stays with the worker, outside every sandbox.

mod address;

use std::net::IpAddr;
use std::time::Duration;

use cofferdam_core::printable;
use cofferdam_engine::{Workspace, http_client};
use serde::Serialize;
use serde_json::Value;
use ureq::RequestBuilder;
use ureq::http::{Response, Uri};

pub use self::address::{IssueName, Repository};
use crate::error::{Doing, variable};
use crate::{Report, Result, Target, TaskError};

const API: &str = "GITHUB_API_URL";
const TOKENS: [&str; 2] = ["GH_TOKEN", "GITHUB_TOKEN"];
const API_VERSION: &str = "2022-11-28";
const TIMEOUT: Duration = Duration::from_secs(10);
const LARGEST_REPLY: u64 = 8 << 20;

pub(crate) struct Forge<'a> {
    repository: &'a Repository,
    url: String,
    token: Option<String>,
    client: ureq::Agent,
}

#[derive(Serialize)]
pub(crate) struct PullRequest<'a> {
    pub title: &'a str,
    pub head: &'a str,
    pub base: &'a str,
    pub body: &'a str,
}

impl IssueName {
    pub fn fetch(&self, workspace: &Workspace, remote: &str) -> Result<Report> {
        let repository = self.repository.clone().map_or_else(|| Repository::of_remote(workspace, remote), Ok)?;
        let forge = Forge::of(&repository)?;
        let issue = read(forge.headed(forge.client.get(format!("{}/issues/{}", forge.url, self.number))).call())?;
        let text = |key: &str| issue[key].as_str().unwrap_or_default();
        Ok(Report { text: format!("{}\n\n{}", text("title"), text("body")), issue: Some(page_of(&issue)?) })
    }
}

impl Target {
    /// Fails unless this process has the settings to open a pull request there.
    pub fn check_settings(&self) -> Result<()> {
        Forge::of(&self.repository)?.require_token()
    }
}

impl<'a> Forge<'a> {
    pub fn of(repository: &'a Repository) -> Result<Self> {
        let api = api_for(&repository.host, variable(API).as_deref())?;
        let url = format!("{api}/repos/{}/{}", repository.owner, repository.name);
        Ok(Self { client: http_client(&url, TIMEOUT), token: TOKENS.into_iter().find_map(variable), repository, url })
    }

    fn require_token(&self) -> Result<()> {
        let missing = || TaskError::Invalid(format!("a pull request needs a token in {}", TOKENS.join(" or ")));
        self.token.as_ref().map(drop).ok_or_else(missing)
    }

    /// Returns the address of the branch's pull request. One that a person has closed is not made again.
    pub fn open_once(&self, request: &PullRequest<'_>) -> Result<String> {
        self.require_token()?;
        if let Some(url) = self.find(request.head)? {
            return Ok(url);
        }
        let post = self.headed(self.client.post(format!("{}/pulls", self.url))).content_type("application/json");
        match read(post.send(serde_json::to_string(request).doing("write the pull request")?)) {
            // An earlier request, whose answer was lost, may have gone through only now.
            Err(refusal @ TaskError::Forge { status: 422, .. }) => self.find(request.head)?.ok_or(refusal),
            made => page_of(&made?),
        }
    }

    fn find(&self, branch: &str) -> Result<Option<String>> {
        let list = self.headed(self.client.get(format!("{}/pulls", self.url))).query("state", "all");
        let found = read(list.query("head", format!("{}:{branch}", self.repository.owner)).call())?;
        found.as_array().into_iter().flatten().find(|pull| pull["head"]["ref"] == branch).map(page_of).transpose()
    }

    fn headed<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        let request = (request.config().http_status_as_error(false).build())
            .header("accept", "application/vnd.github+json")
            .header("x-github-api-version", API_VERSION)
            .header("user-agent", concat!("cofferdam/", env!("CARGO_PKG_VERSION")));
        self.token.iter().fold(request, |request, token| request.header("authorization", format!("Bearer {token}")))
    }
}

/// The token goes only to GitHub or to the address that the user has set, never to one that a remote or a link names.
fn api_for(host: &str, setting: Option<&str>) -> Result<String> {
    let invalid = |problem: String| Err(TaskError::Invalid(problem));
    let url = setting.unwrap_or("https://api.github.com").trim_end_matches('/');
    let address: Uri = url.parse().unwrap_or_default();
    let own = address.host().unwrap_or_default();
    match address.scheme_str() {
        Some("http" | "https") if is_loopback(own) => Ok(url.to_owned()),
        Some("https") if own == host || own.strip_prefix("api.") == Some(host) => Ok(url.to_owned()),
        Some("https") => invalid(format!("the repository is on {host}; set {API} to that forge's API")),
        _ => invalid(format!("{API} must be an https URL, or on this machine")),
    }
}

pub(crate) fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

fn read(reply: Result<Response<ureq::Body>, ureq::Error>) -> Result<Value> {
    let unreachable = |error: ureq::Error| TaskError::ForgeUnreachable(error.to_string());
    let mut reply = reply.map_err(unreachable)?;
    let text = reply.body_mut().with_config().limit(LARGEST_REPLY).read_to_string().map_err(unreachable)?;
    let (status, body) = (reply.status(), serde_json::from_str::<Value>(&text));
    if status.is_success() {
        return body.map_err(|_| TaskError::ForgeUnreachable("its reply is not JSON".to_owned()));
    }
    let body = body.unwrap_or_default();
    let details = body["errors"].as_array().into_iter().flatten();
    let said: Vec<&str> = [&body].into_iter().chain(details).filter_map(|part| part["message"].as_str()).collect();
    Err(TaskError::Forge { status: status.as_u16(), said: format!("{:.500}", printable(&said.join(": "))) })
}

/// It goes into a commit message and a pull request, so it must be one plain word.
fn page_of(thing: &Value) -> Result<String> {
    let is_plain = |url: &&str| url.chars().all(|c| c.is_ascii_alphanumeric() || ":/._-".contains(c));
    let url = thing["html_url"].as_str().filter(is_plain).map(str::to_owned);
    url.ok_or_else(|| TaskError::ForgeUnreachable("its reply has no usable `html_url`".to_owned()))
}

#[cfg(test)]
mod tests {
    use super::api_for;

    #[test]
    fn the_token_goes_to_no_host_that_the_user_did_not_set() {
        assert_eq!(api_for("github.com", None).unwrap(), "https://api.github.com");
        assert_eq!(api_for("git.test", Some("https://git.test/api/v3/")).unwrap(), "https://git.test/api/v3");
        for setting in [None, Some("https://other.test"), Some("http://git.test"), Some("git.test")] {
            assert!(api_for("git.test", setting).is_err(), "{setting:?}");
        }
    }
}
