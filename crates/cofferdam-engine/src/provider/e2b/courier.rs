//! The process on the host that carries one command to the remote sandbox, and its changes back.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread;
use std::time::{Duration, SystemTime};

use bytesize::ByteSize;
use cofferdam_core::{RepoPath, printable};
use cofferdam_sandbox::{Ending, SandboxError};
use cofferdam_stage::git::Tracked;
use rustix::stdio::{stdin, stdout};
use serde::{Deserialize, Serialize};

use super::attend::Finish;
use super::control::Session;
use super::desk::{Desk, Lane, Tenant};
use super::egress::Hosts;
use super::envd::Envd;
use super::lease::Lease;
use super::line::{Line, News, Order, Packing};
use super::parcel::{DOT_GIT, PART};
use super::service::{Fault, Service};
use crate::error::Doing;
use crate::workspace::new_id;
use crate::{EngineError, Result, Workspace};

const RENEWAL: Duration = Duration::from_secs(60);

/// From `cofferdam run`.
#[derive(Serialize, Deserialize)]
pub(super) struct Commission {
    pub workspace: PathBuf,
    pub sandbox: String,
    pub lease: Lease,
    pub session: Session,
    pub tenant: Tenant,
    pub hosts: Hosts,
    pub words: Vec<OsString>,
    pub variables: Vec<(OsString, OsString)>,
    pub timeout: Option<Duration>,
    pub expires: Option<SystemTime>,
    /// Of the change set, in bytes.
    pub largest: u64,
}

/// To `cofferdam run`.
#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    /// `None` if the stand-in was ended first.
    pub ending: Option<Ending>,
    pub notices: Vec<String>,
}

/// What the courier's main thread waits for.
pub(super) enum Event {
    StandIn(News),
    StandInGone,
    Finished(Result<Finish>),
}

pub(super) struct Courier {
    pub commission: Arc<Commission>,
    pub envd: Arc<Envd>,
    pub stand_in: Arc<Line>,
    pub events: Receiver<Event>,
    pub herald: SyncSender<Event>,
    notices: Vec<String>,
}

/// Standard input is the line to `cofferdam run`, and standard output the one to the stand-in.
pub(super) fn main() -> Result<()> {
    cofferdam_sandbox::close_inherited()?;
    let caller = Line::new(stdin().try_clone_to_owned().doing("reach its caller")?);
    let commission: Arc<Commission> =
        Arc::new(caller.receive().doing("hear from its caller")?.ok_or(SandboxError::Gone)?);
    let (service, mut notices) = (Service::from_env()?, Vec::new());
    let ending = match carry(&commission, &service, &mut notices) {
        Ok(ending) => Some(ending),
        Err(EngineError::Sandbox(SandboxError::Gone)) => None,
        Err(error) => {
            let abandoned = commission.lease.abandon(&service, &commission.session);
            notices.extend(abandoned.err().map(|error| error.to_string()));
            let reason = match error {
                EngineError::Sandbox(SandboxError::Remote(reason)) => reason,
                other => other.to_string(),
            };
            Some(Ending::Failed(reason))
        }
    };
    caller.send(&Report { ending, notices }).doing("report to its caller")
}

/// Fails with [`SandboxError::Gone`] if the stand-in was ended, and the command has been too.
fn carry(commission: &Arc<Commission>, service: &Service, notices: &mut Vec<String>) -> Result<Ending> {
    let Commission { lease, session, tenant, hosts, .. } = &**commission;
    let desk = Desk::take(lease, &session.id, tenant)?;
    lease.open(service, session, desk.number, hosts)?;
    let mut courier = Courier::new(commission, service, desk.number)?;
    let done = courier.deliver(desk.manifest()).and_then(|()| {
        let (ending, has_leftovers) = courier.attend()?;
        Ok((ending, has_leftovers, courier.fetch()?))
    });
    notices.append(&mut courier.notices);
    let standing = Hosts { standing: hosts.standing.clone(), extra: Default::default() };
    let closed = if hosts.extra.is_empty() { Ok(()) } else { lease.open(service, session, desk.number, &standing) };
    let (ending, has_leftovers, manifest) = closed.and(done)?;
    desk.leave(&session.id, tenant, &manifest, has_leftovers).map(|()| ending)
}

impl Courier {
    fn new(commission: &Arc<Commission>, service: &Service, desk: usize) -> Result<Self> {
        let stand_in = Arc::new(Line::new(stdout().try_clone_to_owned().doing("reach the stand-in")?));
        let ((herald, events), is_alone) = (mpsc::sync_channel(1), Arc::new(AtomicBool::new(false)));
        let (line, sender, gone) = (stand_in.clone(), herald.clone(), is_alone.clone());
        thread::spawn(move || {
            while let Ok(Some(news)) = line.receive() {
                let _ = sender.send(Event::StandIn(news));
            }
            gone.store(true, Ordering::Relaxed);
            sender.send(Event::StandInGone)
        });
        let (renewed, renewer) = (commission.clone(), service.clone());
        thread::spawn(move || {
            loop {
                thread::sleep(RENEWAL);
                // There is time for many more tries, and a sandbox that runs out is noticed.
                let _ = renewed.lease.renew(&renewer, &renewed.session, renewed.expires);
            }
        });
        let (lease, job) = (commission.lease.clone(), format!("{}.{}", commission.tenant.stage, new_id()));
        let is_paused = move || lease.is_paused() && !is_alone.load(Ordering::Relaxed);
        let envd = Arc::new(Envd::new(service.clone(), commission.session.clone(), desk, job, is_paused));
        Ok(Self { commission: commission.clone(), envd, stand_in, events, herald, notices: Vec::new() })
    }

    pub fn tell(&self, order: &Order) -> Result<()> {
        Ok(self.stand_in.send(order).map_err(|_| SandboxError::Gone)?)
    }

    fn news(&self) -> Result<News> {
        loop {
            match self.events.recv() {
                Ok(Event::StandIn(News::Failed(reason))) => return Err(SandboxError::Remote(reason).into()),
                // The command has ended since.
                Ok(Event::StandIn(News::Input(_) | News::Signal(_) | News::Closed(_)) | Event::Finished(_)) => {}
                Ok(Event::StandIn(news)) => return Ok(news),
                Ok(Event::StandInGone) | Err(_) => return Err(SandboxError::Gone.into()),
            }
        }
    }

    fn deliver(&mut self, manifest: Option<Vec<u8>>) -> Result<()> {
        let failed = |fault: Fault| fault.during("send the workspace to E2B");
        let News::Files(files) = self.news()? else { return Err(SandboxError::Gone.into()) };
        let (withheld, is_bare) = (self.withheld(files, manifest.is_none())?, manifest.is_none());
        let (words, variables) = (self.commission.words.clone(), self.commission.variables.clone());
        self.tell(&Order::Pack(Packing { words, variables, withheld, manifest: manifest.unwrap_or_default().into() }))?;
        self.envd.install_script().map_err(failed)?;
        let mut number = 0;
        while let News::Part(part) = self.news()? {
            self.envd.put(&format!("in.{number:06}"), &part).map_err(failed)?;
            number += 1;
        }
        self.envd.order("push", &[if is_bare { "bare" } else { "known" }.to_owned()]).map_err(failed)
    }

    /// What the sandbox hides, what the policy denies reading, and git's folder if that would give either away.
    fn withheld(&mut self, files: Vec<RepoPath>, is_news: bool) -> Result<Vec<RepoPath>> {
        let workspace = Workspace::locate(&self.commission.workspace)?;
        let readable: HashSet<RepoPath> = workspace.readable(files.clone())?.into_iter().collect();
        let mut withheld = workspace.hidden_within(&[workspace.root().to_owned()])?;
        withheld.extend(files.into_iter().filter(|file| !readable.contains(file)));
        let bed = workspace.sandbox(&self.commission.sandbox)?.bed()?;
        let mut tracked = Tracked::new(&bed.layout);
        for path in &withheld {
            if tracked.holds(path)? {
                let path = path.to_string();
                let notice =
                    format!("git's folder is not sent to E2B: it holds {}, which may not be read", printable(&path));
                self.notices.extend(is_news.then_some(notice));
                withheld.push(RepoPath::new(DOT_GIT));
                break;
            }
        }
        Ok(withheld)
    }

    /// Has the stand-in write the changes. Returns the manifest of what the desk then holds.
    fn fetch(&mut self) -> Result<Vec<u8>> {
        let failed = |fault: Fault| fault.during("fetch the changes from E2B");
        let Commission { largest, tenant, .. } = &*self.commission;
        self.envd.order("collect", &[PART.to_string()]).map_err(failed)?;
        for number in 0_u64.. {
            if number * PART as u64 > *largest {
                return Err(SandboxError::Remote(format!("the changes are larger than {}", ByteSize(*largest))).into());
            }
            let part = match self.envd.get(&format!("out.{number:06}")) {
                // The last part was a full one. If it was not the last after all, the parcel won't unpack.
                Err(fault) if number > 0 && fault.has_status(404) => Vec::new(),
                part => part.map_err(failed)?,
            };
            let is_last = part.len() < PART;
            self.tell(&Order::Part(part.into()))?;
            if is_last {
                break;
            }
        }
        self.tell(&Order::Unpack { largest: *largest, is_read_only: tenant.lane == Lane::ReadOnly })?;
        let News::Unpacked { manifest, notices } = self.news()? else { return Err(SandboxError::Gone.into()) };
        self.notices.extend(notices);
        Ok(manifest.into_vec())
    }
}
