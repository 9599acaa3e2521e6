//! A sandbox's hold on its remote one. In its folder `e2b/`:
//!
//! ```text
//! lease.json  lease.lock    written before the remote sandbox is asked for, so that none is ever unaccounted for
//! paused                    there while that one is paused
//! desk-N.*                  see `desk`
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use cofferdam_stage::{document, remove_tree};
use serde::{Deserialize, Serialize};

use super::control::Session;
use super::desk::Desk;
use super::egress::Hosts;
use super::service::{Answer, BASE, Service};
use crate::error::Doing;
use crate::workspace::new_id;
use crate::{EngineError, Result, Sandbox, SandboxState};

/// The remote sandbox runs out this long after its last use, whatever becomes of this machine.
const LIFE: Duration = Duration::from_secs(15 * 60);
const RECORD: &str = "lease.json";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Lease {
    pub(super) folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Record {
    base: String,
    template: String,
    mark: String,
    /// Not known until the service has answered.
    id: Option<String>,
    /// A request that was tried again may have made more than one.
    may_have_twins: bool,
    /// It has run out by then, unless it is paused.
    until: SystemTime,
    /// What its network lets through; `None` if that is in doubt.
    open: Option<BTreeSet<String>>,
    /// What the command at each desk has added.
    extra: BTreeMap<usize, BTreeSet<String>>,
}

impl Lease {
    pub fn of(sandbox: &Sandbox<'_>) -> Self {
        Self { folder: super::folder(sandbox) }
    }

    /// By the record alone.
    pub fn state(&self) -> Result<SandboxState> {
        Ok(match self.live_record()? {
            Some(_) if self.is_paused() => SandboxState::Paused,
            Some(_) => SandboxState::Idle,
            None => SandboxState::Stopped,
        })
    }

    /// Kills the remote sandbox, if there is one.
    pub fn end(&self) -> Result<()> {
        self.manage(|service, record| self.kill(service, record))
    }

    pub fn pause(&self) -> Result<()> {
        self.manage(|service, record| {
            let Some(id) = &record.id else { return Ok(()) };
            // First, so that a command whose stream breaks knows to wait. It stays if the outcome is in doubt.
            fs::write(self.folder.join("paused"), "").doing("note the pause")?;
            match service.pause(id).map_err(|fault| fault.during("pause the sandbox at E2B"))? {
                true => Ok(()),
                false => self.kill(service, record),
            }
        })
    }

    pub fn resume(&self) -> Result<()> {
        if !self.is_paused() {
            return Ok(());
        }
        self.manage(|service, record| self.connect(service, record, LIFE).map(drop))
    }

    pub(super) fn is_paused(&self) -> bool {
        self.folder.join("paused").exists()
    }

    /// Has `work` done in the remote sandbox, if there is one and it is not paused.
    pub(super) fn visit(&self, work: impl FnOnce(&Service, Session) -> Result<()>) -> Result<()> {
        self.manage(|service, record| {
            let left = record.until.duration_since(SystemTime::now()).unwrap_or_default();
            let session = if self.is_paused() { None } else { self.connect(service, record, left)? };
            session.map_or(Ok(()), |session| work(service, session))
        })
    }

    /// Returns the remote sandbox, running, and whether it had to be made.
    pub(super) fn take(
        &self,
        service: &Service,
        hosts: &BTreeSet<String>,
        expires: Option<SystemTime>,
        notices: &mut Vec<String>,
    ) -> Result<(Session, bool)> {
        fs::create_dir_all(&self.folder).doing("make the sandbox's folder")?;
        let (_lock, life) = (self.lock()?, life(expires));
        let was_there = self.record()?.is_some_and(|record| record.id.is_some());
        if let Some(record) = self.live_record()? {
            self.check_service(service, &record)?;
            if record.template != service.template {
                let reason = format!("this sandbox runs on the template {}; `sandbox stop` ends that", record.template);
                return Err(EngineError::Refused(reason));
            }
            if let Some(session) = self.connect(service, record, life)? {
                // Connecting never shortens its life.
                let shortened = if life < LIFE { service.set_life(&session.id, life) } else { Ok(()) };
                return shortened.map(|()| (session, false)).map_err(|fault| fault.during("set the expiry at E2B"));
            }
        }
        let lost = "the sandbox at E2B is gone, with its processes and ignored files; this is a new one";
        notices.extend(was_there.then(|| lost.to_owned()));
        self.create(service, hosts, life).map(|session| (session, true))
    }

    pub(super) fn renew(&self, service: &Service, session: &Session, expires: Option<SystemTime>) -> Result<()> {
        self.amend(session, |mut record| {
            if self.is_paused() {
                return Ok(());
            }
            self.save_with_life(&mut record, life(expires))?;
            service.set_life(&session.id, life(expires)).map_err(|fault| fault.during("keep the sandbox at E2B"))
        })
    }

    /// Opens `hosts` for the command at `desk`, beside what other commands that still run have added.
    pub(super) fn open(&self, service: &Service, session: &Session, desk: usize, hosts: &Hosts) -> Result<()> {
        self.amend(session, |mut record| {
            record.extra.retain(|&other, _| Desk::is_taken(self, other));
            record.extra.insert(desk, hosts.extra.clone());
            let wanted = hosts.standing.iter().chain(record.extra.values().flatten()).cloned().collect();
            if record.open.take().as_ref() != Some(&wanted) {
                self.save(&record)?;
                service.set_hosts(&session.id, &wanted).map_err(|fault| fault.during("set the network at E2B"))?;
            }
            self.save(&Record { open: Some(wanted), ..record })
        })
    }

    /// After a failure: kills the remote sandbox, unless another command is using it.
    pub(super) fn abandon(&self, service: &Service, session: &Session) -> Result<()> {
        self.amend(session, |record| match record.extra.keys().any(|&desk| Desk::is_taken(self, desk)) {
            true => Ok(()),
            false => self.kill(service, record),
        })
    }

    fn create(&self, service: &Service, hosts: &BTreeSet<String>, life: Duration) -> Result<Session> {
        let mut record = Record {
            base: service.base.clone(),
            template: service.template.clone(),
            mark: [new_id(), new_id(), new_id()].join("-"),
            id: None,
            may_have_twins: true,
            until: SystemTime::now(),
            open: Some(hosts.clone()),
            extra: BTreeMap::new(),
        };
        self.save_with_life(&mut record, life)?;
        let mut is_in_doubt = false;
        let made = service.create(&record.mark, hosts, life, |fault| is_in_doubt |= !fault.left_no_trace());
        record.id = made.as_ref().ok().map(|session| session.id.clone());
        record.may_have_twins = is_in_doubt && kill_twins(service, &record).is_err();
        if made.is_ok() || record.may_have_twins { self.save_with_life(&mut record, life) } else { self.forget() }?;
        made.map_err(|fault| fault.during(&format!("make a sandbox at {}", service.base)))
    }

    /// `None` if it is gone, or was never heard of.
    fn connect(&self, service: &Service, mut record: Record, life: Duration) -> Result<Option<Session>> {
        let Some(id) = record.id.clone() else { return self.kill(service, record).map(|()| None) };
        self.save_with_life(&mut record, life)?;
        match service.connect(&id, life).map_err(|fault| fault.during(&format!("reach {}", service.base)))? {
            Some(session) => Ok(remove_tree(&self.folder.join("paused")).map(|()| Some(session))?),
            None => self.kill(service, Record { id: None, ..record }).map(|()| None),
        }
    }

    fn kill(&self, service: &Service, record: Record) -> Result<()> {
        let twins = if record.may_have_twins { kill_twins(service, &record) } else { Ok(()) };
        let killed = record.id.as_ref().map_or(Ok(()), |id| service.kill(id)).and(twins);
        let what = format!("end the sandbox at {}, which stays on record for `sandbox stop`", service.base);
        killed.map_err(|fault| fault.during(&what)).and_then(|()| self.forget())
    }

    fn manage(&self, work: impl FnOnce(&Service, Record) -> Result<()>) -> Result<()> {
        if !self.folder.is_dir() {
            return Ok(());
        }
        let _lock = self.lock()?;
        let Some(record) = self.live_record()? else { return self.forget() };
        let service = Service::from_env()?;
        self.check_service(&service, &record)?;
        work(&service, record)
    }

    /// Does nothing if the sandbox has been stopped meanwhile.
    fn amend(&self, session: &Session, work: impl FnOnce(Record) -> Result<()>) -> Result<()> {
        let _lock = self.lock()?;
        self.record()?.filter(|record| record.id.as_ref() == Some(&session.id)).map_or(Ok(()), work)
    }

    /// The key is for the service that is named now, and must not go to the one on record.
    fn check_service(&self, service: &Service, record: &Record) -> Result<()> {
        if service.base == record.base {
            return Ok(());
        }
        Err(EngineError::Refused(format!(
            "this sandbox has a remote one at {}: set {BASE} to that, or delete {} to forget it",
            record.base,
            self.folder.join(RECORD).display()
        )))
    }

    fn live_record(&self) -> Result<Option<Record>> {
        Ok(self.record()?.filter(|record| record.until > SystemTime::now() || self.is_paused()))
    }

    fn record(&self) -> Result<Option<Record>> {
        Ok(document::read(&self.folder.join(RECORD))?)
    }

    fn save_with_life(&self, record: &mut Record, life: Duration) -> Result<()> {
        record.until = SystemTime::now() + life;
        self.save(record)
    }

    fn save(&self, record: &Record) -> Result<()> {
        Ok(document::write(&self.folder.join(RECORD), record)?)
    }

    fn forget(&self) -> Result<()> {
        Ok([RECORD, "paused"].iter().try_for_each(|name| remove_tree(&self.folder.join(name)))?)
    }

    fn lock(&self) -> Result<File> {
        let lock = File::create(self.folder.join("lease.lock"));
        lock.and_then(|lock| lock.lock().map(|()| lock)).doing("lock the sandbox's record")
    }
}

fn kill_twins(service: &Service, record: &Record) -> Answer<()> {
    let marked = service.marked(&record.mark)?;
    marked.iter().filter(|&id| record.id.as_ref() != Some(id)).try_for_each(|id| service.kill(id))
}

fn life(expires: Option<SystemTime>) -> Duration {
    expires.map_or(LIFE, |end| end.duration_since(SystemTime::now()).unwrap_or_default().min(LIFE))
}
