//! Host names and ports, as the network's rules spell them.

use std::fmt;
use std::net::Ipv4Addr;
use std::num::NonZeroU16;
use std::str::FromStr;

use cofferdam_core::printable;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What an `allow` entry with no port opens.
pub const WEB_PORTS: [u16; 2] = [80, 443];

#[derive(Debug, thiserror::Error)]
#[error("`{}` {problem}", printable(text))]
pub struct HostError {
    text: String,
    problem: &'static str,
}

/// A DNS name in lower case with no final dot, or an IPv4 address. Safe to print, and to paste into a shell.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Host(String);

impl Host {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn address(&self) -> Option<Ipv4Addr> {
        self.0.parse().ok()
    }

    pub fn is_loopback(&self) -> bool {
        self.0.rsplit('.').next() == Some("localhost") || self.address().is_some_and(|address| address.is_loopback())
    }
}

impl From<Ipv4Addr> for Host {
    fn from(address: Ipv4Addr) -> Self {
        Self(address.to_string())
    }
}

impl FromStr for Host {
    type Err = HostError;

    fn from_str(text: &str) -> Result<Self, HostError> {
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        let is_label = |label: &str| {
            (1..=63).contains(&label.len())
                && !label.starts_with('-')
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
        };
        // Resolvers read `0x7f.1` and `2130706433` as addresses.
        let is_number = |label: &str| label.starts_with("0x") || label.bytes().all(|byte| byte.is_ascii_digit());
        let is_name = name.len() <= 253 && name.split('.').all(is_label) && !name.rsplit('.').take(1).any(is_number);
        if is_name || name.parse::<Ipv4Addr>().is_ok() {
            return Ok(Self(name));
        }
        Err(invalid(text, "is not a host name or an IPv4 address"))
    }
}

/// One port of one host.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Endpoint {
    pub host: Host,
    pub port: u16,
}

impl FromStr for Endpoint {
    type Err = HostError;

    fn from_str(text: &str) -> Result<Self, HostError> {
        match split_port(text)? {
            (host, Some(port)) => Ok(Self { host: host.parse()?, port }),
            (_, None) => Err(invalid(text, "needs a port, as in \"api.example.com:443\"")),
        }
    }
}

/// `name`, `*.name` for every name below it, or `*` for every name; each with or without a port.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct HostPattern {
    names: Names,
    pub port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Names {
    One(Host),
    Below(Host),
    All,
}

impl HostPattern {
    pub fn new(host: Host, port: Option<u16>) -> Self {
        Self { names: Names::One(host), port }
    }

    /// The shortest `allow` entry that opens this endpoint.
    pub fn opening(Endpoint { host, port }: Endpoint) -> Self {
        let port = (host.is_loopback() || !WEB_PORTS.contains(&port)).then_some(port);
        Self::new(host, port)
    }

    /// The host, unless this is a wildcard.
    pub fn single(&self) -> Option<&Host> {
        match &self.names {
            Names::One(host) => Some(host),
            Names::Below(_) | Names::All => None,
        }
    }

    /// No wildcard matches an address.
    pub fn matches(&self, host: &Host) -> bool {
        match &self.names {
            Names::One(one) => one == host,
            Names::Below(parent) => host.0.strip_suffix(&parent.0).is_some_and(|rest| rest.ends_with('.')),
            Names::All => host.address().is_none(),
        }
    }

    /// Read as a `deny` entry, for which no port means every port.
    pub fn covers(&self, host: &Host, port: u16) -> bool {
        self.matches(host) && self.port.is_none_or(|own| own == port)
    }

    /// Whether this `deny` entry leaves nothing of an `allow` entry open.
    pub fn overrules(&self, allowed: &Self) -> bool {
        self.names_all_of(allowed) && (self.port.is_none() || self.port == allowed.port)
    }

    /// Whatever the ports.
    pub fn names_all_of(&self, other: &Self) -> bool {
        match (&self.names, &other.names) {
            (_, Names::One(host)) => self.matches(host),
            (Names::Below(_), Names::Below(parent)) => self.names == other.names || self.matches(parent),
            (names, _) => *names == Names::All,
        }
    }

    /// This entry, with its own port, for only those of its names that `other` has too. `None` if there are none.
    pub fn narrowed_to(&self, other: &Self) -> Option<Self> {
        let narrower = if other.names_all_of(self) { Some(self) } else { self.names_all_of(other).then_some(other) };
        narrower.map(|narrower| Self { names: narrower.names.clone(), port: self.port })
    }

    /// Read as an `allow` entry.
    pub fn ports(&self) -> &[u16] {
        if self.port.is_some() { self.port.as_slice() } else { &WEB_PORTS }
    }
}

impl FromStr for HostPattern {
    type Err = HostError;

    fn from_str(text: &str) -> Result<Self, HostError> {
        let (names, port) = split_port(text)?;
        let names = match names.strip_prefix("*.") {
            Some(parent) => match parent.parse::<Host>() {
                Ok(parent) if parent.address().is_none() => Names::Below(parent),
                _ => return Err(invalid(text, "needs a host name after `*.`")),
            },
            None if names == "*" => Names::All,
            None if names.contains('*') => return Err(invalid(text, "may have a `*` only as its whole first label")),
            None => Names::One(names.parse()?),
        };
        Ok(Self { names, port })
    }
}

fn split_port(text: &str) -> Result<(&str, Option<u16>), HostError> {
    if text.contains('/') {
        return Err(invalid(text, "is not a host; leave out the scheme and the path, as in \"api.example.com\""));
    }
    match text.split_once(':') {
        None => Ok((text, None)),
        Some((_, rest)) if rest.contains(':') => Err(invalid(text, "looks like an IPv6 address; list the host's name")),
        Some((host, port)) => match port.parse::<NonZeroU16>() {
            Ok(port) => Ok((host, Some(port.get()))),
            Err(_) => Err(invalid(text, "needs a port from 1 to 65535 after the colon")),
        },
    }
}

fn invalid(text: &str, problem: &'static str) -> HostError {
    HostError { text: text.to_owned(), problem }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.names {
            Names::One(host) => write!(f, "{host}")?,
            Names::Below(parent) => write!(f, "*.{parent}")?,
            Names::All => f.write_str("*")?,
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

macro_rules! stored_as_text {
    ($($kind:ty),*) => {$(
        impl TryFrom<String> for $kind {
            type Error = HostError;

            fn try_from(text: String) -> Result<Self, HostError> {
                text.parse()
            }
        }

        impl From<$kind> for String {
            fn from(value: $kind) -> Self {
                value.to_string()
            }
        }
    )*};
}

stored_as_text!(Host, Endpoint, HostPattern);

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(text: &str) -> HostPattern {
        text.parse().unwrap()
    }

    #[test]
    fn a_wildcard_matches_whole_labels_below_its_name_and_no_address() {
        for (written, host, expected) in [
            ("*.example.test", "a.b.EXAMPLE.test.", true),
            ("*.example.test", "example.test", false),
            ("*.example.test", "badexample.test", false),
            ("example.test", "a.example.test", false),
            ("*", "example.test", true),
            ("*", "192.0.2.1", false),
        ] {
            assert_eq!(pattern(written).matches(&host.parse().unwrap()), expected, "{written} {host}");
        }
    }

    #[test]
    fn what_is_no_host_is_refused() {
        let texts = ["", "https://a.test", "a.test:0", "a.test:x", "[::1]:80", "a*.test", "a b", "0x7f.1", "-a", "a;b"];
        for text in texts.into_iter().chain(["2130706433", "*.192.0.2.1", "a..test", "10.0.0.0/8"]) {
            assert!(text.parse::<HostPattern>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_denial_overrules_only_what_it_wholly_covers() {
        assert!(pattern("*.test").overrules(&pattern("*.a.test:22")));
        assert!(!pattern("a.test:22").overrules(&pattern("a.test")));
        assert!(!pattern("x.a.test").overrules(&pattern("*.a.test")));
    }
}
