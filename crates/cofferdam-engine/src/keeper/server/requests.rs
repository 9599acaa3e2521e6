//! Answers the keeper's clients.

use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;

use cofferdam_sandbox::{Channel, Enclosure, Lifeline, SandboxError};
use cofferdam_stage::{Layout, Stage, Start};

use super::Keeper;
use crate::keeper::protocol::{Admission, Occupancy, Reply, Request};
use crate::keeper::tenancy::{Premises, Tenancy};
use crate::keeper::{Entry, Parting, Presence};
use crate::{EngineError, Result};

impl Keeper<'_> {
    pub(super) fn serve_client(&mut self, number: u64) {
        let Some(mut client) = self.clients.remove(&number) else { return };
        let Ok(Some((request, descriptors))) = client.channel.receive_with() else { return self.release(number, None) };
        let channel = &client.channel;
        let answered = match request {
            Request::Stop => {
                self.close();
                Ok(())
            }
            Request::Part(parting) => return self.release(number, Some(parting)),
            Request::Enter(entry) => match self.enter(number, *entry, descriptors, channel) {
                // Hanging up has the client try again, with the next keeper.
                Ok(false) => return self.release(number, None),
                Ok(true) => Ok(()),
                Err(EngineError::Sandbox(error)) => channel.send(&Reply::Failed(error)),
                Err(error) => channel.send(&Reply::Refused(error.to_string())),
            },
            Request::Tenure(stage) => self.tell_tenure(&stage, channel),
            Request::Evict(stage) => {
                self.tenancies
                    .iter_mut()
                    .filter(|it| it.is_on(&stage))
                    .for_each(|it| it.end_all("its stage was discarded"));
                client.evicts = Some(stage);
                Ok(())
            }
            Request::SetPaused(is_paused) => {
                channel.send(&self.set_paused(is_paused).map_or_else(Reply::Failed, |()| Reply::Done))
            }
            Request::Refusals => {
                let enclosure = self.enclosure.as_ref().map(|(enclosure, _)| enclosure);
                let refusals = self.gateway.refusals(number, enclosure);
                channel.send(&Reply::Traffic { refusals, contacts: Vec::from_iter(self.gateway.take_contacts(number)) })
            }
            Request::Presence => channel.send(&Reply::Presence(self.presence())),
        };
        match answered {
            Ok(()) => drop(self.clients.insert(number, client)),
            Err(_) => self.release(number, None),
        }
    }

    /// Returns false if this keeper has to make way for another.
    fn enter(&mut self, client: u64, entry: Entry, descriptors: Vec<OwnedFd>, channel: &Channel) -> Result<bool> {
        if !self.provide(&entry)? {
            return Ok(false);
        }
        self.set_paused(false)?;
        (self.limits, self.idle, self.expires) = (entry.limits, entry.idle, entry.expires.or(self.expires));
        let mut descriptors = descriptors.into_iter();
        let lifeline = Lifeline(descriptors.next().ok_or(SandboxError::Gone)?.into());
        let start = Arc::new(Start {
            moment: entry.moment,
            index: descriptors.next().map(File::from),
            census: None,
            is_foreground: true,
        });
        let (enclosure, _) = self.enclosure.as_ref().ok_or(SandboxError::Gone)?;
        enclosure.refresh()?;
        self.gateway.admit(client, entry.access, enclosure)?;

        let same_stage = self.tenancies.iter().position(|it| entry.stage.as_ref().is_some_and(|stage| it.is_on(stage)));
        let mut tenancy = match same_stage.map(|place| self.tenancies.remove(place)) {
            Some(live) if live.is_live() => live,
            // The stage may have been tidied since that view was mounted, so it can't be used again.
            earlier => {
                let stage = entry.stage.map(Stage::create).transpose()?;
                let premises = Premises::prepare(entry.mounts, stage, start.clone(), enclosure, &mut self.janitor)?;
                let mut tenancy = Tenancy::new(premises, entry.transaction);
                earlier.into_iter().for_each(|earlier| tenancy.succeed(earlier));
                tenancy
            }
        };
        let refreshed = if tenancy.is_live() { tenancy.premises.view.refresh() } else { Ok(()) };
        let admission =
            Admission { sealed: enclosure.sealed_folders().to_vec(), notices: std::mem::take(&mut self.notices) };
        let keys = enclosure.keys(&tenancy.premises.view);
        let is_admitted = refreshed.is_ok() && channel.send_with(&Reply::Admitted(admission), &keys).is_ok();
        if is_admitted {
            tenancy.admit(client, lifeline, start);
        }
        self.tenancies.push(tenancy);
        Ok(refreshed.map(|()| is_admitted)?)
    }

    /// Sees to an enclosure that fits `entry`. Returns false if only a new keeper can.
    fn provide(&mut self, entry: &Entry) -> Result<bool> {
        let is_busy = self.tenancies.iter().any(|tenancy| tenancy.is_live() || tenancy.has_foreground());
        match &self.enclosure {
            _ if self.closing_since.is_some() => {}
            None => {
                let started = entry.setup.spec(self.sandbox).and_then(|spec| Ok(Enclosure::start(&spec)?));
                self.enclosure = Some((started.inspect_err(|_| self.close())?, entry.setup.clone()));
            }
            Some((_, setup)) if is_busy => {
                if let Some(reason) = setup.shortfall(&entry.setup) {
                    let name = &self.sandbox.name;
                    return Err(EngineError::Refused(format!(
                        "processes are running in the sandbox {name}, and {reason}. \
                         End them with `cofferdam sandbox stop --sandbox {name}`, or use another --sandbox"
                    )));
                }
            }
            Some((enclosure, setup)) if *setup != entry.setup || enclosure.is_outdated() => self.close(),
            Some(_) => {}
        }
        if let Some(lower) =
            entry.mounts.first().filter(|lower| lower.source != self.layout.root || self.layout.git.is_none())
        {
            self.layout = Layout::discover(&lower.source)?;
        }
        Ok(self.closing_since.is_none())
    }

    fn release(&mut self, client: u64, parting: Option<Parting>) {
        self.gateway.release(client);
        for tenancy in &mut self.tenancies {
            // The watcher doesn't look into build folders, so a landing is made visible here.
            if !tenancy.release(client, parting, &self.layout) && parting.is_some_and(|parting| parting.has_landed) {
                let _ = tenancy.premises.view.refresh();
            }
        }
    }

    fn tell_tenure(&self, stage: &Path, channel: &Channel) -> std::io::Result<()> {
        let Some(tenancy) = self.tenancies.iter().find(|tenancy| tenancy.is_on(stage)) else {
            return channel.send(&Reply::Tenure(None));
        };
        let start = tenancy.premises.start();
        let occupancy =
            Occupancy { moment: start.moment, is_foreground: start.is_foreground, is_live: tenancy.is_live() };
        channel.send_with(&Reply::Tenure(Some(occupancy)), start.index.as_ref().map(AsFd::as_fd).as_slice())
    }

    fn presence(&self) -> Presence {
        let waited_for = self.tenancies.iter().filter(|tenancy| tenancy.has_foreground());
        Presence {
            is_paused: self.is_paused,
            commands: self.tenancies.iter().map(|tenancy| tenancy.lifelines.len()).sum(),
            in_foreground: waited_for.filter_map(|tenancy| tenancy.transaction.clone()).collect(),
        }
    }

    fn set_paused(&mut self, is_paused: bool) -> Result<(), SandboxError> {
        if let Some((enclosure, _)) = self.enclosure.as_ref().filter(|_| is_paused != self.is_paused) {
            if is_paused { enclosure.pause() } else { enclosure.resume() }?;
            self.is_paused = is_paused;
        }
        Ok(())
    }
}
