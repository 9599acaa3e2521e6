//! `[network]`

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU16;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::layer::Layer;
use crate::schema::Either;
use crate::values::HostPath;
use crate::{Endpoint, Host, HostPattern};

/// What a sandbox may reach, and how.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NetworkPolicy {
    pub allow: BTreeSet<HostPattern>,
    pub deny: BTreeSet<HostPattern>,
    /// Ports of the host's loopback that appear on the sandbox's.
    pub host_ports: BTreeSet<u16>,
    /// Ports of the sandbox's loopback that appear on the host's.
    pub publish: BTreeSet<u16>,
    /// Whatever listens inside is published.
    pub publish_all: bool,
    /// Where an allowed endpoint leads, in place of DNS.
    pub routes: BTreeMap<Endpoint, Endpoint>,
    pub extra_ca: BTreeSet<PathBuf>,
    /// Replaces the host's variables. Empty for no proxy.
    pub upstream_proxy: Option<String>,
    /// Replaces the host's variable, and is written like it.
    pub no_proxy: Option<String>,
}

impl NetworkPolicy {
    /// The ports of `host` that are open. The host's loopback is never among them: that takes `host_ports`.
    pub fn open_ports(&self, host: &Host) -> BTreeSet<u16> {
        let entries = self.allow.iter().filter(|entry| entry.matches(host) && !host.is_loopback());
        entries.flat_map(HostPattern::ports).copied().filter(|&port| self.denial(host, port).is_none()).collect()
    }

    /// Closes whatever `hosts` don't name, and opens nothing.
    pub fn narrow_to(&mut self, hosts: &[HostPattern]) {
        let narrowed = self.allow.iter().flat_map(|entry| hosts.iter().filter_map(|host| entry.narrowed_to(host)));
        self.allow = narrowed.collect();
        self.host_ports.clear();
    }

    pub fn allows(&self, endpoint: &Endpoint) -> bool {
        self.open_ports(&endpoint.host).contains(&endpoint.port)
    }

    pub fn denial(&self, host: &Host, port: u16) -> Option<&HostPattern> {
        self.deny.iter().find(|entry| entry.covers(host, port))
    }

    /// `host_ports`, less those that a `deny` entry for the loopback closes.
    pub fn open_host_ports(&self) -> impl Iterator<Item = u16> {
        let closes = |entry: &HostPattern, port| {
            entry.single().is_some_and(|host| host.is_loopback() && entry.covers(host, port))
        };
        self.host_ports.iter().copied().filter(move |&port| !self.deny.iter().any(|entry| closes(entry, port)))
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Keys {
    /// Hosts that are reachable; on ports 80 and 443 if the entry names none.
    allow: Vec<HostPattern>,
    /// Hosts that are closed, whatever allows them; on every port if the entry names none.
    deny: Vec<HostPattern>,
    /// Your loopback's ports, shown on the sandbox's.
    host_ports: Vec<NonZeroU16>,
    /// The sandbox's ports, shown on your loopback; or `"auto"` for all that listen.
    publish: Option<Publish>,
    /// Where an allowed `"host:port"` leads, in place of DNS.
    routes: BTreeMap<Endpoint, Endpoint>,
    /// A file of more certificate authorities to trust.
    extra_ca: Option<HostPath>,
    /// Replaces the host's proxy variables; `""` for none.
    upstream_proxy: Option<ProxyUrl>,
    /// Hosts to reach without that proxy.
    no_proxy: Option<NoProxy>,
}

impl Keys {
    pub fn apply(&self, policy: &mut NetworkPolicy, layer: &mut Layer<'_>) {
        if layer.may_tighten() {
            policy.deny.extend(self.deny.iter().cloned());
        }
        for entry in &self.allow {
            let is_denied = layer.managed.network.deny.iter().any(|denied| denied.overrules(entry));
            if layer.may_loosen(&format!("let the sandbox reach {entry}"), is_denied) {
                policy.allow.insert(entry.clone());
            }
        }
        self.join_loopbacks(policy, layer);
        self.set_the_way_out(policy, layer);
    }

    /// What is written here and does nothing.
    pub fn notices(&self) -> impl Iterator<Item = String> {
        let own = self.allow.iter().filter(|entry| entry.single().is_some_and(Host::is_loopback));
        own.map(|entry| format!("`allow` does not open {entry}; list this machine's own ports in `host_ports`"))
    }

    fn join_loopbacks(&self, policy: &mut NetworkPolicy, layer: &mut Layer<'_>) {
        for port in &self.host_ports {
            if layer.may_loosen(&format!("let the sandbox reach port {port} of this machine"), false) {
                policy.host_ports.insert(port.get());
            }
        }
        match &self.publish {
            Some(Publish::Auto) => policy.publish_all |= layer.may_loosen("publish every port of the sandbox", false),
            Some(Publish::Ports(ports)) => {
                let granted = |port: &&u16| layer.may_loosen(&format!("publish port {port} of the sandbox"), false);
                policy.publish.extend(ports.iter().filter(granted));
            }
            None => {}
        }
    }

    fn set_the_way_out(&self, policy: &mut NetworkPolicy, layer: &mut Layer<'_>) {
        let managed = &layer.managed.network;
        let has_firm_proxy = managed.upstream_proxy.is_some();
        for (from, to) in &self.routes {
            let is_firm = managed.routes.get(from).map_or(has_firm_proxy && !to.host.is_loopback(), |firm| firm != to);
            if layer.may_loosen(&format!("send connections for {from} to {to}"), is_firm) {
                policy.routes.insert(from.clone(), to.clone());
            }
        }
        if let Some(file) = self.extra_ca.as_ref().map(|path| path.resolve(layer.sources))
            && layer.may_loosen(&format!("trust the certificate authorities in {file:?}"), false)
        {
            policy.extra_ca.insert(file);
        }
        if let Some(ProxyUrl(url)) = &self.upstream_proxy
            && layer.may_loosen(&format!("use the proxy {:?}", without_password(url)), has_firm_proxy)
        {
            policy.upstream_proxy = Some(url.clone());
        }
        if let Some(NoProxy(hosts)) = &self.no_proxy
            && layer.may_loosen(&format!("reach {hosts:?} without the proxy"), has_firm_proxy)
        {
            let before = policy.no_proxy.take();
            policy.no_proxy = Some(before.map_or_else(|| hosts.clone(), |before| format!("{before},{hosts}")));
        }
    }
}

fn without_password(url: &str) -> &str {
    url.rsplit_once('@').map_or(url, |(_, address)| address)
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "Either<String, Vec<NonZeroU16>>")]
enum Publish {
    Auto,
    Ports(Vec<u16>),
}

impl TryFrom<toml::Value> for Publish {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        if value.as_str() == Some("auto") {
            return Ok(Self::Auto);
        }
        let ports: Vec<NonZeroU16> =
            value.try_into().or(Err("expected \"auto\", or a list of ports such as [3000]"))?;
        Ok(Self::Ports(ports.into_iter().map(u16::from).collect()))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
struct ProxyUrl(String);

impl TryFrom<String> for ProxyUrl {
    type Error = &'static str;

    fn try_from(url: String) -> Result<Self, Self::Error> {
        let address = url.strip_prefix("http://").map(|rest| without_password(rest).trim_end_matches('/'));
        let is_valid = address.and_then(|address| address.parse::<HostPattern>().ok()).is_some();
        let expected = "expected a proxy such as \"http://proxy.example.com:3128\", or \"\" for none";
        (is_valid || url.is_empty()).then_some(Self(url)).ok_or(expected)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "toml::Value")]
#[schemars(with = "Either<String, Vec<String>>")]
struct NoProxy(String);

impl TryFrom<toml::Value> for NoProxy {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        match value {
            toml::Value::String(text) => Ok(Self(text)),
            list => list.try_into().map(|hosts: Vec<String>| Self(hosts.join(","))).or(Err("expected a list of hosts")),
        }
    }
}
