//! E2B's control plane: making, finding, pausing and killing sandboxes.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use cofferdam_policy::HostPattern;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::service::{Answer, Fault, Service, persist};

/// The key in a sandbox's metadata that holds our mark.
const MARK: &str = "cofferdam";
const LARGEST_ANSWER: u64 = 8 << 20;
const MOST_PAGES: usize = 1000;
/// The first that takes a file as a plain body. It can close a command's input, too.
const OLDEST_ENVD: [u32; 3] = [0, 5, 7];
/// These serve every sandbox under one name.
const OWN_DOMAINS: [&str; 3] = ["e2b.app", "e2b.dev", "e2b.pro"];
pub(super) const ENVD_PORT: u16 = 49983;

/// The way into a running sandbox.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Session {
    #[serde(rename = "sandboxID")]
    pub id: String,
    envd_version: String,
    pub envd_access_token: Option<String>,
    pub traffic_access_token: Option<String>,
    domain: Option<String>,
}

impl Session {
    fn checked(self) -> Answer<Self> {
        let version: Vec<u32> = self.envd_version.split('.').map_while(|part| part.parse().ok()).collect();
        let is_host = |domain: &String| domain.parse().is_ok_and(|host: HostPattern| host.single().is_some());
        let problem = match () {
            () if !is_id(&self.id) || !self.domain.iter().filter(|it| !it.is_empty()).all(is_host) => {
                "the answer names no usable sandbox"
            }
            () if version[..] < OLDEST_ENVD[..] => "the template's envd is older than 0.5.7; build the template again",
            () => return Ok(self),
        };
        Err(Fault::Lasting(problem.to_owned()))
    }

    /// Where envd answers. A service with no domain of sandboxes serves it beside the control plane.
    pub fn address(&self, base: &str) -> String {
        let implied = || base.strip_prefix("https://api.").and_then(|rest| rest.split('/').next());
        match self.domain.as_deref().filter(|domain| !domain.is_empty()).or_else(implied) {
            Some(domain) if OWN_DOMAINS.contains(&domain) => format!("https://sandbox.{domain}"),
            Some(domain) if base.starts_with("https://") => format!("https://{ENVD_PORT}-{}.{domain}", self.id),
            _ => base.to_owned(),
        }
    }
}

impl Service {
    /// `mark` makes it idempotent, and finds the sandbox if the answer is lost. `hear` is told of each failed attempt.
    pub fn create(
        &self,
        mark: &str,
        hosts: &BTreeSet<String>,
        life: Duration,
        mut hear: impl FnMut(&Fault),
    ) -> Answer<Session> {
        let mut network = closed_but_for(hosts);
        network["allowPublicTraffic"] = false.into();
        let body = json!({"templateID": self.template, "timeout": seconds(life), "metadata": {MARK: mark}, "network": network});
        persist(|| {
            let request = self.request("POST", "/v2/sandboxes").header("Idempotency-Key", mark);
            self.exchange(request, &body)
                .and_then(|(bytes, _)| parse(&bytes))
                .and_then(Session::checked)
                .inspect_err(&mut hear)
        })
    }

    /// Resumes it if it is paused. `None` if it is gone.
    pub fn connect(&self, id: &str, life: Duration) -> Answer<Option<Session>> {
        match self.call("POST", &format!("/v2/sandboxes/{id}/connect"), &json!({"timeout": seconds(life)})) {
            Err(fault) if fault.has_status(404) => Ok(None),
            answer => parse::<Session>(&answer?)?.checked().map(Some),
        }
    }

    pub fn set_life(&self, id: &str, life: Duration) -> Answer<()> {
        self.call("POST", &format!("/sandboxes/{id}/timeout"), &json!({"timeout": seconds(life)})).map(drop)
    }

    pub fn set_hosts(&self, id: &str, hosts: &BTreeSet<String>) -> Answer<()> {
        self.call("PUT", &format!("/sandboxes/{id}/network"), &closed_but_for(hosts)).map(drop)
    }

    /// Returns whether it is still there.
    pub fn pause(&self, id: &str) -> Answer<bool> {
        match self.call("POST", &format!("/sandboxes/{id}/pause"), &json!({})) {
            Err(fault) if fault.has_status(404) => Ok(false),
            // It is paused already.
            Err(fault) if fault.has_status(409) => Ok(true),
            answer => answer.map(|_| true),
        }
    }

    pub fn kill(&self, id: &str) -> Answer<()> {
        match self.call("DELETE", &format!("/sandboxes/{id}"), &Value::Null) {
            Err(fault) if fault.has_status(404) => Ok(()),
            answer => answer.map(drop),
        }
    }

    /// The sandboxes that were made with `mark`. The filter is checked, since the caller is about to kill them.
    pub fn marked(&self, mark: &str) -> Answer<Vec<String>> {
        let (mut ids, mut cursor, mut cursors) = (Vec::new(), String::new(), HashSet::new());
        while cursors.insert(cursor.clone()) && cursors.len() <= MOST_PAGES {
            let path = format!("/v2/sandboxes?metadata={MARK}%3D{mark}&state=running,paused&limit=100{cursor}");
            let (page, next) = persist(|| self.exchange(self.request("GET", &path), &Value::Null))?;
            let page: Vec<Value> = parse(&page)?;
            let ours = page.iter().filter(|listed| listed["metadata"][MARK] == mark);
            ids.extend(ours.filter_map(|listed| listed["sandboxID"].as_str()).filter(|id| is_id(id)).map(String::from));
            let Some(next) = next.filter(|next| !next.is_empty()) else { return Ok(ids) };
            cursor = format!("&nextToken={}", utf8_percent_encode(&next, NON_ALPHANUMERIC));
        }
        Err(Fault::Lasting("the list of sandboxes has no end".to_owned()))
    }

    fn call(&self, method: &str, path: &str, body: &Value) -> Answer<Vec<u8>> {
        persist(|| self.exchange(self.request(method, path), body)).map(|(bytes, _)| bytes)
    }

    /// Returns the answer, and the cursor of the next page.
    fn exchange(&self, request: ureq::http::request::Builder, body: &Value) -> Answer<(Vec<u8>, Option<String>)> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let request = request.header("Content-Type", "application/json");
        let mut response = self.send(request, body.as_bytes(), Some(self.timeout))?;
        let next = response.headers().get("X-Next-Token").and_then(|next| next.to_str().ok()).map(String::from);
        Ok((response.body_mut().with_config().limit(LARGEST_ANSWER).read_to_vec()?, next))
    }
}

/// At E2B, an allowance beats a denial.
fn closed_but_for(hosts: &BTreeSet<String>) -> Value {
    json!({"allowOut": hosts, "denyOut": ["0.0.0.0/0"]})
}

fn seconds(life: Duration) -> u64 {
    life.as_secs() + 1
}

fn is_id(id: &str) -> bool {
    (1..=57).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
}

/// The parser's own message could quote the answer.
fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Answer<T> {
    serde_json::from_slice(bytes).map_err(|_| Fault::Lasting("the answer is not in E2B's format".to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn session(id: &str, version: &str, domain: Option<&str>) -> Answer<Session> {
        parse::<Session>(json!({"sandboxID": id, "envdVersion": version, "domain": domain}).to_string().as_bytes())?
            .checked()
    }

    #[test]
    fn envd_is_found_as_the_sdks_find_it() {
        for (base, domain, expected) in [
            ("https://api.e2b.app", None, "https://sandbox.e2b.app"),
            ("https://api.box.test:8443", None, "https://49983-i7.box.test:8443"),
            ("https://api.e2b.app", Some("own.test"), "https://49983-i7.own.test"),
            ("https://tunnel.test", None, "https://tunnel.test"),
            ("http://127.0.0.1:7717", Some(""), "http://127.0.0.1:7717"),
        ] {
            assert_eq!(session("i7", "0.6.13", domain).unwrap().address(base), expected);
        }
    }

    #[test]
    fn an_answer_that_would_bend_a_url_or_has_an_old_envd_is_refused() {
        assert!(session("../i7", "0.6.0", None).is_err());
        assert!(session("i7", "0.6.0", Some("own.test/path")).is_err());
        assert!(session("i7", "0.5.6", None).is_err());
    }
}
