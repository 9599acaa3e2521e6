//! The settings in force, kept up with a person's choices.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use cofferdam_policy::{Endpoint, HostChoices, NetworkPolicy};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::sync::watch;

use crate::secrets::Vault;
use crate::tls::Terminator;
use crate::{Event, Inside, Refusal, Settings};

/// Tells one version of a file from the next.
type Version = Option<(u64, i64, i64)>;

pub(crate) struct Rules {
    pub settings: Arc<Settings>,
    /// With the choices applied.
    pub network: NetworkPolicy,
    pub vault: Arc<Vault>,
    pub terminator: Arc<Terminator>,
    upstream: Matcher,
    choices: Version,
}

impl Rules {
    /// What was costly to learn is taken over from `before`, if it still holds.
    fn new(settings: Arc<Settings>, before: Option<&Self>, report: &dyn Fn(Event)) -> Self {
        let choices = version(&settings.choices);
        let mut network = settings.network.clone();
        match HostChoices::load(&settings.choices) {
            Ok(choices) => choices.apply(&mut network),
            // The file may hold denials.
            Err(cause) => {
                report(Event::Refused(Refusal::failed("open the network", cause)));
                network = NetworkPolicy::default();
            }
        }
        if let Some(hosts) = &settings.only {
            network.narrow_to(hosts);
        }
        let variables = &settings.proxies;
        let upstream = Matcher::builder()
            .http(network.upstream_proxy.as_ref().unwrap_or(&variables.http))
            .https(network.upstream_proxy.as_ref().unwrap_or(&variables.https))
            .no(network.no_proxy.as_ref().unwrap_or(&variables.none))
            .build();
        let same = before.filter(|Self { settings: old, .. }| {
            (&old.secrets, &old.authority, &old.trusted) == (&settings.secrets, &settings.authority, &settings.trusted)
        });
        let (vault, terminator) = match same {
            Some(before) => (before.vault.clone(), before.terminator.clone()),
            None => (Arc::new(Vault::new(&settings.secrets)), Arc::new(Terminator::new(&settings))),
        };
        Self { settings, network, vault, terminator, upstream, choices }
    }

    /// The company's proxy, if the way to `endpoint` leads through it.
    pub fn upstream_proxy(&self, endpoint: &Endpoint) -> Option<Intercept> {
        let scheme = if endpoint.port == 80 { "http" } else { "https" };
        let url = format!("{scheme}://{endpoint}").parse().ok()?;
        self.upstream.intercept(&url).filter(|_| !self.network.routes.contains_key(endpoint))
    }
}

fn version(file: &Path) -> Version {
    fs::metadata(file).ok().map(|found| (found.ino(), found.ctime(), found.ctime_nsec()))
}

/// What every task of the proxy shares.
pub(crate) struct Context {
    pub inside: Box<dyn Inside>,
    pub report: Box<dyn Fn(Event) + Send + Sync>,
    rules: watch::Sender<Arc<Rules>>,
}

impl Context {
    pub fn new(settings: Settings, inside: Box<dyn Inside>, report: Box<dyn Fn(Event) + Send + Sync>) -> Self {
        let rules = watch::Sender::new(Arc::new(Rules::new(Arc::new(settings), None, &report)));
        Self { inside, report, rules }
    }

    pub fn configure(&self, settings: Arc<Settings>) {
        let rules = Rules::new(settings, Some(&self.rules.borrow()), &self.report);
        self.rules.send_replace(Arc::new(rules));
    }

    /// Looks at the file of choices each time, so that a choice holds from the very next connection.
    pub fn rules(&self) -> Arc<Rules> {
        let rules = self.rules.borrow().clone();
        if version(&rules.settings.choices) == rules.choices {
            return rules;
        }
        self.configure(rules.settings.clone());
        self.rules.borrow().clone()
    }

    pub fn changes(&self) -> watch::Receiver<Arc<Rules>> {
        self.rules.subscribe()
    }

    /// Returns once the rules no longer pass `test`.
    pub async fn revoked(&self, test: impl Fn(&NetworkPolicy) -> bool) {
        let _ = self.changes().wait_for(|rules| !test(&rules.network)).await;
    }

    pub fn refuse(&self, refusal: Refusal) {
        (self.report)(Event::Refused(refusal));
    }
}
