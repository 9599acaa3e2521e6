//! Works out what one command may reach, and what it must be told in order to get there.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use cofferdam_egress::{ProxyVariables, Secret, SecretSource, Settings};
use cofferdam_policy::{Credential, CredentialSource, Endpoint, HostChoices, HostPattern, NetworkPolicy};
use cofferdam_sandbox::SHELF;
use serde::{Deserialize, Serialize};

use super::registries;
use crate::task::{REGISTRIES, Terms};
use crate::{EngineError, Mode, Result, RunOptions, Workspace};

/// On the shelf: the host's authorities, `extra_ca` and the sandbox's own.
pub(super) const BUNDLE: &str = "authorities.pem";
/// Each names a file of authorities to some program.
const BUNDLE_VARIABLES: [&str; 14] = [
    "SSL_CERT_FILE",
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
    "CURL_CA_BUNDLE",
    "DENO_CERT",
    "GIT_SSL_CAINFO",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "HTTPLIB2_CA_CERTS",
    "NIX_SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "npm_config_cafile",
];
/// Where Debian, Fedora, openSUSE and Alpine keep theirs.
const SYSTEM_BUNDLES: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
/// The way through the company's proxy is taken outside. Inside, these would only lead astray.
const PROXY_VARIABLES: [&str; 6] =
    ["all_proxy", "http_proxy", "https_proxy", "no_proxy", "npm_config_https_proxy", "npm_config_proxy"];

/// What the keeper is told. It holds real credentials.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Access {
    pub(super) settings: Settings,
    /// Allowed while this command runs.
    pub(super) extra_hosts: Vec<HostPattern>,
    /// These hold while this command runs, whatever later commands bring.
    pub(super) extra_secrets: Vec<Secret>,
    pub(super) extra_routes: Vec<(Endpoint, Endpoint)>,
    /// Names and contents, for the shelf.
    pub(super) files: Vec<(String, String)>,
    /// Some listener must be there before any name is asked for.
    pub(super) needs_proxy: bool,
}

/// One command's network.
#[derive(Default)]
pub(crate) struct Plan {
    pub access: Access,
    /// Files whose credentials the proxy now stands in for.
    pub hidden: Vec<PathBuf>,
    variables: Vec<(String, String)>,
    withheld: Vec<String>,
    git_settings: Vec<(String, String)>,
}

impl Workspace {
    pub(crate) fn plan_network(&self, options: &RunOptions, terms: Option<&Terms>) -> Result<Plan> {
        let (extra_hosts, extra) = (&options.allowed_hosts, &options.furnishings);
        let (policy, choices) = (self.policy()?, HostChoices::load(&self.choices_file())?);
        if let Some(own) = extra_hosts.iter().find(|entry| entry.single().is_some_and(|host| host.is_loopback())) {
            let reason =
                format!("--allow-host does not open this machine's ports; use `cofferdam network allow {own}`");
            return Err(EngineError::Refused(reason));
        }
        let mut plan = Plan::default();
        plan.variables.extend(extra.variables.iter().cloned());
        let is_left_open = |extra: &&Credential| policy.credentials.iter().all(|own| own.env != extra.env);
        extra.credentials.iter().filter(is_left_open).for_each(|credential| plan.add_credential(credential));
        (plan.access.extra_secrets, plan.access.extra_routes) =
            (plan.access.settings.secrets.clone(), extra.routes.clone());
        let is_granted = |name: &str| {
            terms.is_none_or(|terms| terms.names(name)) || extra.credentials.iter().any(|own| own.env == name)
        };
        for credential in &policy.credentials {
            if is_granted(&credential.env) { plan.add_credential(credential) } else { plan.withhold(&credential.env) }
        }
        plan.withheld.extend(policy.sandbox.pass_env.iter().filter(|name| !is_granted(name)).cloned());
        if !choices.registries.is_empty() {
            let own = plan.access.settings.secrets.len();
            registries::stand_in_for_tokens(&mut plan, &choices.registries, &self.locations.home, self.root());
            if !is_granted(REGISTRIES) {
                plan.access.settings.secrets.truncate(own);
            }
        }
        plan.trust_authorities(&policy.network)?;
        // Such a command could rewrite the settings by which the host's git reaches a remote.
        // A task's branch is pushed from outside.
        if options.mode != Mode::WorkspaceWrite && terms.is_none() {
            self.plan_relay(&mut plan, &choices.added_to(&policy.git));
        }

        let mut whole = policy.network.clone();
        choices.apply(&mut whole);
        let is_address = |entry: &HostPattern| entry.single().is_some_and(|host| host.address().is_some());
        let has_ports = whole.publish_all || !whole.publish.is_empty() || !whole.host_ports.is_empty();
        let access = &mut plan.access;
        access.needs_proxy = has_ports || whole.allow.iter().chain(extra_hosts).any(is_address);
        access.extra_hosts = extra_hosts.to_vec();
        let settings = &mut access.settings;
        (settings.network, settings.choices) = (policy.network.clone(), self.choices_file());
        (settings.only, settings.proxies) = (extra.only_hosts.clone(), proxy_variables());
        let runs_command = |secret: &Secret| matches!(secret.source, SecretSource::Command(_));
        if !settings.relay.is_empty() || settings.secrets.iter().any(runs_command) {
            settings.environment = env::vars_os().collect();
        }
        Ok(plan)
    }
}

impl Plan {
    /// Adjusts the environment that the command would otherwise get.
    pub fn furnish(&self, mut environment: Vec<(OsString, OsString)>) -> Vec<(OsString, OsString)> {
        let is_replaced = |name: &OsStr| {
            let mut own = self.variables.iter().map(|(name, _)| name).chain(&self.withheld);
            own.any(|own| name == own.as_str()) || PROXY_VARIABLES.iter().any(|proxy| name.eq_ignore_ascii_case(proxy))
        };
        let is_secret = |value: &OsStr| {
            let mut sources = self.access.settings.secrets.iter().map(|secret| &secret.source);
            sources.any(|source| matches!(source, SecretSource::Value(secret) if value == secret.as_str()))
        };
        environment.retain(|(name, value)| !is_replaced(name) && !is_secret(value));
        environment.extend(self.variables.iter().map(|(name, value)| (name.into(), value.into())));
        self.git_settings.iter().for_each(|(key, value)| add_git_setting(&mut environment, key, value));
        environment
    }

    pub(super) fn configure_git(&mut self, key: String, value: &str) {
        self.git_settings.push((key, value.to_owned()));
    }

    pub(super) fn set(&mut self, name: &str, value: impl Into<String>) {
        self.variables.retain(|(earlier, _)| earlier != name);
        self.variables.push((name.to_owned(), value.into()));
    }

    /// Returns the file's path inside.
    pub(super) fn shelve(&mut self, name: &str, content: String) -> String {
        self.access.files.push((name.to_owned(), content));
        format!("{SHELF}/{name}")
    }

    pub(super) fn add_secret(&mut self, secret: Secret) {
        self.access.settings.secrets.push(secret);
    }

    /// Under its own name, and under any other that has the same value.
    fn withhold(&mut self, name: &str) {
        let Some(secret) = variable(name) else { return };
        let holders = env::vars_os().filter(|(_, value)| value == secret.as_str());
        self.withheld.extend(holders.filter_map(|(name, _)| name.into_string().ok()));
    }

    fn add_credential(&mut self, Credential { host, env: name, source }: &Credential) {
        let source = match source {
            CredentialSource::Variable => variable(name).map_or(SecretSource::Unset, SecretSource::Value),
            CredentialSource::File(file) => SecretSource::File(file.clone()),
            CredentialSource::Command(words) => SecretSource::Command(words.clone()),
        };
        // A program that finds no token says so, which is clearer than a server's refusal.
        match source {
            SecretSource::Unset => self.withheld.push(name.clone()),
            _ => self.set(name, placeholder(name)),
        }
        self.add_secret(Secret { host: host.clone(), placeholder: placeholder(name), source, read_only: false });
    }

    fn trust_authorities(&mut self, network: &NetworkPolicy) -> Result<()> {
        if self.access.settings.secrets.is_empty() && network.extra_ca.is_empty() {
            return Ok(());
        }
        if let Some(missing) = network.extra_ca.iter().find(|file| !file.is_file()) {
            return Err(EngineError::Refused(format!("the policy's `extra_ca`, {}, is not a file", missing.display())));
        }
        let system = SYSTEM_BUNDLES.iter().map(Path::new).find(|file| file.exists()).map(Path::to_owned);
        let named =
            BUNDLE_VARIABLES.iter().filter_map(env::var_os).map(PathBuf::from).filter(|file| file.is_absolute());
        let mut trusted: Vec<PathBuf> = named.chain(system).chain(network.extra_ca.iter().cloned()).collect();
        trusted.sort();
        trusted.dedup();
        self.access.settings.trusted = trusted;
        BUNDLE_VARIABLES.iter().for_each(|name| self.set(name, format!("{SHELF}/{BUNDLE}")));
        Ok(())
    }
}

fn add_git_setting(environment: &mut Vec<(OsString, OsString)>, key: &str, value: &str) {
    const COUNT: &str = "GIT_CONFIG_COUNT";
    let count = environment.extract_if(.., |(name, _)| name == COUNT).last();
    let number: usize = count.and_then(|(_, count)| count.to_str()?.parse().ok()).unwrap_or(0);
    environment.extend([
        (format!("GIT_CONFIG_KEY_{number}").into(), key.into()),
        (format!("GIT_CONFIG_VALUE_{number}").into(), value.into()),
        (COUNT.into(), (number + 1).to_string().into()),
    ]);
}

/// The same every time, so that a file which a program has saved it to stays good.
pub(crate) fn placeholder(name: &str) -> String {
    format!("cofferdam-{name}-placeholder")
}

/// `None` if it is not set, or is empty.
pub(super) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn proxy_variables() -> ProxyVariables {
    let either_case = |name: &str| variable(name).or_else(|| variable(&name.to_ascii_uppercase()));
    let or_all = |name| either_case(name).or_else(|| either_case("all_proxy")).unwrap_or_default();
    ProxyVariables {
        http: or_all("http_proxy"),
        https: or_all("https_proxy"),
        none: either_case("no_proxy").unwrap_or_default(),
    }
}
