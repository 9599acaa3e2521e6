//! The keeper's part: it holds the settings, has a proxy running when one is needed, and gathers the refusals.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::time::SystemTime;

use cofferdam_egress::{Authority, Event, Names, Refusal, SecretSource, Settings, certificates_in};
use cofferdam_sandbox::Enclosure;
use rustix::fs::{Mode, OFlags};
use rustix::process::{Resource, Rlimit, setrlimit};

use super::Access;
use super::access::BUNDLE;
use super::proxy::RunningProxy;
use crate::Result;
use crate::error::Doing;

const MOST_REFUSALS: usize = 20;
/// More than the tripwire holds, so that none is left over for the next command.
const MOST_ATTEMPTS_AT_ONCE: usize = 1024;
const MOST_CONTACTS: usize = 200;
/// After this many, the network stays closed until the next command.
const MOST_FAILURES: u32 = 5;

#[derive(Default)]
pub(crate) struct Gateway {
    /// Of the latest command.
    latest: Access,
    /// The commands that are being waited for.
    visits: BTreeMap<u64, Visit>,
    /// What background processes were refused between commands.
    unclaimed: Vec<Refusal>,
    /// The hosts that were connected to, and that no command has taken for the ledger yet.
    contacts: BTreeSet<String>,
    proxy: Option<RunningProxy>,
    failures: u32,
    names: Names,
    authority: Option<Authority>,
    /// What the bundle on the shelf was made from.
    bundled: Vec<PathBuf>,
    choices_modified: Option<SystemTime>,
}

struct Visit {
    access: Access,
    refusals: Vec<Refusal>,
}

impl Gateway {
    /// The command's rules are in force when this returns.
    pub fn admit(&mut self, client: u64, access: Access, enclosure: &Enclosure) -> Result<()> {
        if !access.settings.secrets.is_empty() || !access.settings.environment.is_empty() {
            // A core dump would put credentials on disk. Commands don't inherit the limit.
            setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).doing("forbid core dumps")?;
        }
        self.stock_shelf(&access, enclosure).doing("set up the sandbox's network")?;
        self.visits.insert(client, Visit { access: access.clone(), refusals: std::mem::take(&mut self.unclaimed) });
        (self.latest, self.failures) = (access, 0);
        self.choices_modified = self.choices_modified();
        self.reconfigure();
        self.attend(enclosure);
        Ok(())
    }

    /// What was allowed for this command alone ends with it.
    pub fn release(&mut self, client: u64) {
        if self.visits.remove(&client).is_some() {
            self.reconfigure();
        }
    }

    /// What was refused while this client's command ran; for any other client, while those now running did.
    pub fn refusals(&mut self, client: u64, enclosure: Option<&Enclosure>) -> Vec<Refusal> {
        enclosure.into_iter().for_each(|enclosure| self.attend(enclosure));
        match self.visits.get(&client) {
            Some(visit) => visit.refusals.clone(),
            None => self.visits.values().flat_map(|visit| &visit.refusals).chain(&self.unclaimed).cloned().collect(),
        }
    }

    /// Only a command that is being waited for gets them, since only that one writes them down.
    pub fn take_contacts(&mut self, client: u64) -> BTreeSet<String> {
        if self.visits.contains_key(&client) { std::mem::take(&mut self.contacts) } else { BTreeSet::new() }
    }

    /// When one of these is readable, [`attend`](Self::attend) has work.
    pub fn sources<'a>(&'a self, enclosure: &'a Enclosure) -> [BorrowedFd<'a>; 2] {
        let wiring = enclosure.wiring();
        [wiring.tripwire.as_fd(), self.proxy.as_ref().map_or(wiring.dns.as_fd(), AsFd::as_fd)]
    }

    pub fn attend(&mut self, enclosure: &Enclosure) {
        self.hear(RunningProxy::news);
        let wiring = enclosure.wiring();
        let attempts: Vec<_> = wiring.tripwire.attempts().take(MOST_ATTEMPTS_AT_ONCE).collect();
        let is_needed = self.latest.needs_proxy || !self.names.is_empty() || super::proxy::is_readable(&wiring.dns);
        if self.proxy.is_none() && is_needed {
            self.start(enclosure);
        }
        for attempt in attempts {
            if let Some(host) = self.names.host_at(*attempt.ip()) {
                self.note(Refusal::Closed { host, port: Some(attempt.port()) });
            }
        }
    }

    /// A person may open a port of the host while a command runs. A proxy that is running sees that by itself.
    pub fn follow_choices(&mut self, enclosure: &Enclosure) {
        if self.proxy.is_none() && !self.visits.is_empty() && self.choices_modified() != self.choices_modified {
            self.latest.needs_proxy = true;
            self.attend(enclosure);
        }
    }

    pub fn close(&mut self) {
        self.hear(RunningProxy::news);
        self.proxy = None;
    }

    fn start(&mut self, enclosure: &Enclosure) {
        while self.proxy.is_none() && self.failures < MOST_FAILURES {
            match RunningProxy::start(self.settings(), &self.names, enclosure) {
                Ok(proxy) => self.proxy = Some(proxy),
                Err(cause) => self.fail(cause),
            }
            self.hear(RunningProxy::until_configured);
        }
        // With nobody to answer them, queries would keep waking the keeper.
        while self.proxy.is_none() && super::proxy::is_readable(&enclosure.wiring().dns) {
            let _ = enclosure.wiring().dns.recv(&mut [0]);
        }
    }

    fn reconfigure(&mut self) {
        let settings = self.proxy.is_some().then(|| self.settings());
        if let Some(settings) = settings {
            self.hear(|proxy, heard| proxy.configure(settings, heard));
        }
    }

    /// The latest command's, with what the others that still run have brought.
    fn settings(&self) -> Settings {
        let mut settings = Settings { authority: self.authority.clone(), ..self.latest.settings.clone() };
        for Visit { access, .. } in self.visits.values() {
            settings.network.allow.extend(access.extra_hosts.iter().cloned());
            settings.network.routes.extend(access.extra_routes.iter().cloned());
            for secret in &access.extra_secrets {
                if !settings.secrets.contains(secret) {
                    settings.secrets.push(secret.clone());
                }
            }
            for unset in settings.secrets.iter_mut().filter(|secret| secret.source == SecretSource::Unset) {
                let mut theirs = access.settings.secrets.iter();
                let same = theirs.find(|it| it.placeholder == unset.placeholder && it.host == unset.host);
                unset.source = same.map_or(SecretSource::Unset, |secret| secret.source.clone());
            }
        }
        settings
    }

    /// A proxy that fails to talk is ended, which closes the network.
    fn hear(&mut self, talk: impl FnOnce(&mut RunningProxy, &mut dyn FnMut(Event)) -> io::Result<()>) {
        let Some(mut proxy) = self.proxy.take() else { return };
        let talked = talk(&mut proxy, &mut |event| match event {
            Event::Named(host, address) => drop(self.names.add(host, address)),
            Event::Refused(refusal) => self.note(refusal),
            Event::Reached(endpoint) if self.contacts.len() < MOST_CONTACTS => {
                self.contacts.insert(endpoint.to_string());
            }
            Event::Reached(_) | Event::Configured => {}
        });
        match talked {
            Ok(()) => self.proxy = Some(proxy),
            Err(cause) => self.fail(cause),
        }
    }

    fn fail(&mut self, cause: io::Error) {
        eprintln!("the network's proxy failed: {cause}");
        self.failures += 1;
        if self.failures == MOST_FAILURES {
            self.note(Refusal::failed("keep the proxy running, so the network is closed", cause));
        }
    }

    /// A sandbox has one network, so every command that is running hears of it.
    fn note(&mut self, refusal: Refusal) {
        let unclaimed = self.visits.is_empty().then_some(&mut self.unclaimed);
        for list in self.visits.values_mut().map(|visit| &mut visit.refusals).chain(unclaimed) {
            list.retain(|earlier| *earlier != refusal);
            list.push(refusal.clone());
            list.drain(..list.len().saturating_sub(MOST_REFUSALS));
        }
    }

    fn stock_shelf(&mut self, access: &Access, enclosure: &Enclosure) -> io::Result<()> {
        let (shelf, trusted) = (enclosure.wiring().shelf.as_fd(), &access.settings.trusted);
        if !trusted.is_empty() && *trusted != self.bundled {
            let authority = match &self.authority {
                Some(authority) => authority,
                None => self.authority.insert(Authority::generate().map_err(io::Error::other)?),
            };
            put(shelf, BUNDLE, &(certificates_in(trusted) + &authority.certificate))?;
            self.bundled.clone_from(trusted);
        }
        let mut changed = access.files.iter().filter(|file| !self.latest.files.contains(file));
        changed.try_for_each(|(name, content)| put(shelf, name, content))
    }

    fn choices_modified(&self) -> Option<SystemTime> {
        fs::metadata(&self.latest.settings.choices).and_then(|found| found.modified()).ok()
    }
}

/// A program that is reading the file keeps the old one.
fn put(shelf: BorrowedFd<'_>, name: &str, content: &str) -> io::Result<()> {
    const PARTIAL: &str = ".partial";
    let mode = Mode::from_raw_mode(if content.starts_with("#!") { 0o700 } else { 0o600 });
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC | OFlags::CLOEXEC;
    File::from(rustix::fs::openat(shelf, PARTIAL, flags, mode)?).write_all(content.as_bytes())?;
    Ok(rustix::fs::renameat(shelf, PARTIAL, shelf, name)?)
}
