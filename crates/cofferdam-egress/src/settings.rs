//! What the proxy is told. These hold real credentials, so none of them can be printed.

use std::ffi::OsString;
use std::path::PathBuf;

use cofferdam_policy::{HostPattern, NetworkPolicy};
use serde::{Deserialize, Serialize};

use crate::Authority;

/// Where programs inside find [`Settings::relay`].
pub const RELAY_HOST: &str = "relay.cofferdam.internal";
pub const RELAY_PORT: u16 = 1;

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub network: NetworkPolicy,
    /// A file of `HostChoices`, which is followed as it changes.
    pub choices: PathBuf,
    /// If set, only these names are left of all that is allowed.
    pub only: Option<Vec<HostPattern>>,
    pub proxies: ProxyVariables,
    pub secrets: Vec<Secret>,
    /// Needed for secrets to be added to TLS connections.
    pub authority: Option<Authority>,
    /// Files of the authorities by which a server is checked before it is sent a secret.
    pub trusted: Vec<PathBuf>,
    /// A command that serves one connection to [`RELAY_HOST`] on its standard input and output.
    pub relay: Vec<OsString>,
    /// For the relay, and for the commands that print secrets.
    pub environment: Vec<(OsString, OsString)>,
}

/// The host's `http_proxy`, `https_proxy` and `no_proxy`; empty where not set.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProxyVariables {
    pub http: String,
    pub https: String,
    pub none: String,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret {
    pub host: HostPattern,
    pub placeholder: String,
    pub source: SecretSource,
    /// Added to downloads only, so that a registry's token can't publish.
    pub read_only: bool,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum SecretSource {
    Value(String),
    /// From a variable that is not set.
    Unset,
    File(PathBuf),
    Command(Vec<String>),
}
