//! What a client asks of a sandbox's network. It can close what the policy allows, and never open more.

use cofferdam_engine::network::HostPattern;
use serde::Deserialize;
use serde_json::Value;

use super::{Failure, Reply};

const EVERYWHERE: &str = "0.0.0.0/0";
/// No sandbox has IPv6.
const ALL_OF_IPV6: &str = "::/0";
const MOST_HOSTS: usize = 200;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Network {
    allow_out: Option<Vec<String>>,
    deny_out: Option<Vec<String>>,
    #[serde(rename = "allow_internet_access")]
    allows_internet: Option<bool>,
    rules: Value,
    egress_proxy: Value,
}

impl Network {
    /// `None` if nothing is to be closed. A denial that can't be kept is an error, never ignored.
    pub fn only_hosts(self, allows_internet: Option<bool>) -> Reply<Option<Vec<HostPattern>>> {
        if self.rules.as_object().is_some_and(|rules| !rules.is_empty()) || !self.egress_proxy.is_null() {
            return Err(Failure::unsupported("`rules` or `egressProxy` from a client; they belong in the policy"));
        }
        let (allowed, denied) = (self.allow_out.unwrap_or_default(), self.deny_out.unwrap_or_default());
        let is_closed =
            allows_internet.or(self.allows_internet) == Some(false) || denied.iter().any(|it| it == EVERYWHERE);
        if !is_closed && denied.iter().any(|range| range != ALL_OF_IPV6) {
            return Err(Failure::unsupported(&format!("denying less than {EVERYWHERE}; list what is allowed instead")));
        }
        // At E2B, an allowance beats a denial.
        if !is_closed || allowed.iter().any(|range| range == EVERYWHERE) {
            return Ok(None);
        }
        if allowed.len() > MOST_HOSTS {
            return Err(Failure::unfit(format!("`allowOut` can have at most {MOST_HOSTS} entries")));
        }
        let host = |entry: &String| {
            let host = entry.strip_suffix("/32").unwrap_or(entry).parse::<HostPattern>().ok();
            let unfit = || Failure::unfit(format!("{entry:?} is no name, `*.name` or single IPv4 address"));
            host.filter(|host| host.port.is_none()).ok_or_else(unfit)
        };
        allowed.iter().map(host).collect::<Reply<_>>().map(Some)
    }
}
