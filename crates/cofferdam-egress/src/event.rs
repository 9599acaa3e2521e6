use std::net::{IpAddr, Ipv4Addr};

use cofferdam_core::printable;
use cofferdam_policy::{Endpoint, Host, HostPattern, NetworkPolicy, WEB_PORTS};
use serde::{Deserialize, Serialize};

const LONGEST_QUOTE: usize = 200;

/// What the proxy reports. A refusal is reported before the client can notice it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    /// The latest settings are in force.
    Configured,
    Named(Host, Ipv4Addr),
    /// A connection was made.
    Reached(Endpoint),
    Refused(Refusal),
}

/// Why something did not get through. No field holds a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Refusal {
    /// Unlisted or denied. A DNS query has no port.
    Closed { host: Host, port: Option<u16> },
    /// The client connected to one host, and then asked for another.
    Misnamed { endpoint: Endpoint, claimed: String },
    /// An allowed name led to this machine, to a link-local address or to a denied one.
    Misdirected { endpoint: Endpoint, address: IpAddr },
    /// Allowed, but it went wrong.
    Failed { what: String, cause: String },
}

impl Refusal {
    pub fn failed(what: impl ToString, cause: impl ToString) -> Self {
        Self::Failed { what: what.to_string(), cause: quoted(&cause.to_string()) }
    }

    pub(crate) fn misnamed(endpoint: &Endpoint, claimed: &str) -> Self {
        Self::Misnamed { endpoint: endpoint.clone(), claimed: quoted(claimed) }
    }

    /// Whether these rules would no longer refuse it.
    pub fn is_lifted_by(&self, policy: &NetworkPolicy) -> bool {
        let Self::Closed { host, port } = self else { return false };
        policy.open_ports(host).iter().any(|open| port.is_none_or(|port| port == *open))
    }

    /// One line, safe to print, that ends with the way forward if there is one.
    pub fn explain(&self, policy: &NetworkPolicy) -> String {
        match self {
            Self::Closed { host, port } => explain_closed(host, *port, policy),
            Self::Misnamed { endpoint, claimed } => {
                format!("refused a request for {claimed} on a connection to {endpoint}; connect to that host itself")
            }
            Self::Misdirected { endpoint, address } => format!(
                "refused {endpoint}, which resolves to {address}, a local or denied address; \
                 if that is meant, a person can add it to `routes` under [network]"
            ),
            Self::Failed { what, cause } => format!("cannot {what}: {cause}"),
        }
    }
}

fn explain_closed(host: &Host, port: Option<u16>, policy: &NetworkPolicy) -> String {
    let asked = HostPattern::new(host.clone(), port);
    let port = port.unwrap_or(WEB_PORTS[1]);
    match policy.denial(host, port) {
        Some(entry) => format!("refused {asked}, which the entry \"{entry}\" denies"),
        None => {
            let entry = HostPattern::opening(Endpoint { host: host.clone(), port });
            format!("refused {asked}, which is not listed; a person can allow it with: cofferdam network allow {entry}")
        }
    }
}

fn quoted(text: &str) -> String {
    printable(text).chars().take(LONGEST_QUOTE).collect()
}

/// Why a connection is cut.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Cut {
    #[error("refused")]
    Refused(Refusal),
    /// One end went away, which the other learns as it would without a proxy.
    #[error("broken")]
    Broken,
}

impl From<Refusal> for Cut {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<std::io::Error> for Cut {
    fn from(_: std::io::Error) -> Self {
        Self::Broken
    }
}

impl From<hyper::Error> for Cut {
    fn from(_: hyper::Error) -> Self {
        Self::Broken
    }
}
