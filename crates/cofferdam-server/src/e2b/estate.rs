//! The sandboxes that E2B's clients have, and their lives. Each has its record in its folder, and outlasts a restart.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use cofferdam_engine::network::HostPattern;
use cofferdam_engine::{EngineError, Sandbox, Workspace, document};
use rustix::process::Signal;
use serde::{Deserialize, Serialize};
use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::process::Table;
use super::{Failure, Reply};
use crate::site::{PREFIX, Place, clients_sandboxes};
use crate::token::{is_same_secret, random_secret};
use crate::{App, Result, ServerError, locked};

const RECORD: &str = "e2b.json";
const TICK: Duration = Duration::from_millis(500);

pub(crate) struct Estate {
    pub(super) app: Arc<App>,
    tenants: Mutex<BTreeMap<String, Arc<Tenant>>>,
    /// Held while one is made, so that a request that is repeated finds the first one's.
    pub(super) making: tokio::sync::Mutex<()>,
}

pub(super) struct Tenant {
    pub id: String,
    pub place: Place,
    pub processes: Table,
    file: PathBuf,
    record: Mutex<Record>,
    /// Shared by whatever enters the sandbox, which would wake it or make it anew; exclusive for a change of state.
    turn: RwLock<()>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Record {
    pub template: String,
    pub metadata: BTreeMap<String, String>,
    pub variables: BTreeMap<String, String>,
    pub token: String,
    pub started: SystemTime,
    pub end: SystemTime,
    /// As it was first asked for.
    pub life: Duration,
    pub is_paused: bool,
    pub pauses_at_end: bool,
    pub resumes_on_use: bool,
    /// The request's `Idempotency-Key`, and a digest of its body.
    pub request: Option<(String, String)>,
}

impl Estate {
    pub(crate) fn load(app: Arc<App>, workspace: &Workspace) -> Result<Arc<Self>> {
        let estate = Self { app, tenants: Mutex::default(), making: tokio::sync::Mutex::default() };
        for sandbox in clients_sandboxes(workspace) {
            let file = sandbox.private_file(RECORD);
            if let Some(record) = document::read(&file).map_err(EngineError::from)? {
                estate.add(sandbox.name().trim_start_matches(PREFIX), file, record)?;
            }
        }
        Ok(Arc::new(estate))
    }

    /// Ends or pauses each sandbox when its time is up.
    pub(crate) async fn keep_time(self: Arc<Self>) {
        loop {
            for tenant in self.all().into_iter().filter(|tenant| tenant.is_due()) {
                if let Err(failure) = tenant.run_out().await {
                    eprintln!("cannot end the sandbox {}: {}", tenant.id, failure.of_call()["message"]);
                }
            }
            tokio::time::sleep(TICK).await;
        }
    }

    /// One may have been removed by other means.
    pub(super) fn all(&self) -> Vec<Arc<Tenant>> {
        let mut tenants = locked(&self.tenants);
        tenants.retain(|_, tenant| tenant.file.exists());
        tenants.values().cloned().collect()
    }

    pub(super) fn find(&self, id: &str) -> Option<Arc<Tenant>> {
        locked(&self.tenants).get(id).filter(|tenant| tenant.file.exists()).cloned()
    }

    /// Starting it at once shows whether this machine can, and leaves nothing behind if it can't.
    pub(super) async fn make(&self, record: Record, hosts: Option<Vec<HostPattern>>) -> Reply<Arc<Tenant>> {
        let id = format!("{:.20}", random_secret().map_err(ServerError::Serve)?);
        let (place, stored) = (Place::of_client(self.app.home.clone(), &id)?, record.clone());
        place.create().await?;
        let start = move |sandbox: Sandbox<'_>| {
            let file = sandbox.private_file(RECORD);
            let started = sandbox.clone().workbench().narrow_network(hosts);
            let started = started.and_then(|()| Ok(document::write(&file, &stored)?));
            started.map(|()| file).inspect_err(|_| drop(sandbox.remove()))
        };
        Ok(self.add(&id, place.with_sandbox(start).await?, record)?)
    }

    fn add(&self, id: &str, file: PathBuf, record: Record) -> Result<Arc<Tenant>> {
        let (place, record) = (Place::of_client(self.app.home.clone(), id)?, Mutex::new(record));
        let (processes, turn) = Default::default();
        let tenant = Arc::new(Tenant { id: id.to_owned(), place, processes, file, record, turn });
        locked(&self.tenants).insert(id.to_owned(), tenant.clone());
        Ok(tenant)
    }
}

impl Tenant {
    pub fn record(&self) -> Record {
        locked(&self.record).clone()
    }

    pub fn is_opened_by(&self, token: &str) -> bool {
        is_same_secret(&locked(&self.record).token, token)
    }

    /// While this is held, the sandbox is neither paused nor ended.
    pub async fn enter(&self) -> Reply<RwLockReadGuard<'_, ()>> {
        let turn = self.turn.read().await;
        if self.file.exists() && !locked(&self.record).is_paused { Ok(turn) } else { Err(Failure::not_running()) }
    }

    pub async fn set_life(&self, life: Duration) -> Reply<()> {
        let _turn = self.alone().await?;
        self.amend(|record| record.end = SystemTime::now() + life)
    }

    /// Returns whether it was running.
    pub async fn pause(&self, keeps_memory: bool) -> Reply<bool> {
        let _turn = self.alone().await?;
        self.freeze(keeps_memory).await
    }

    /// Lets it run for at least `life`. Returns whether it was paused.
    pub async fn resume(&self, life: Duration) -> Reply<bool> {
        let _turn = self.alone().await?;
        let (was_paused, end) = (self.record().is_paused, SystemTime::now() + life);
        self.place.with_sandbox(|sandbox| sandbox.resume()).await?;
        self.amend(|it| (it.is_paused, it.end) = (false, if was_paused { end } else { it.end.max(end) }))?;
        Ok(was_paused)
    }

    /// Returns whether it was running; otherwise nothing is done.
    pub async fn narrow_network(&self, hosts: Option<Vec<HostPattern>>) -> Reply<bool> {
        let (_turn, is_running) = (self.alone().await?, !self.record().is_paused);
        if is_running {
            self.place.with_bench(|bench| bench.narrow_network(hosts)).await?;
        }
        Ok(is_running)
    }

    /// Deletes it, with all that it has staged.
    pub async fn kill(&self) -> Reply<()> {
        let _turn = self.alone().await?;
        self.end_processes().await;
        Ok(self.place.remove().await?)
    }

    fn is_due(&self) -> bool {
        let record = locked(&self.record);
        !record.is_paused && record.end <= SystemTime::now()
    }

    /// Nobody asked for this, so what it has staged is kept, as an expired sandbox of the HTTP API.
    async fn run_out(&self) -> Reply<()> {
        let Ok(_turn) = self.alone().await else { return Ok(()) };
        if !self.is_due() {
            return Ok(());
        }
        if self.record().pauses_at_end {
            return self.freeze(true).await.map(drop);
        }
        std::fs::remove_file(&self.file).map_err(ServerError::Serve)?;
        self.end_processes().await;
        let retire = |sandbox: Sandbox<'_>| {
            sandbox.stop().and_then(|()| sandbox.expire_after(Duration::ZERO))?;
            sandbox.status().map(|status| status.staged == 0 && status.kept.is_empty())
        };
        if self.place.with_sandbox(retire).await? {
            self.place.remove().await?;
        }
        Ok(())
    }

    async fn freeze(&self, keeps_memory: bool) -> Reply<bool> {
        if self.record().is_paused {
            return Ok(false);
        }
        if !keeps_memory {
            self.end_processes().await;
        }
        self.place.with_sandbox(move |sandbox| if keeps_memory { sandbox.pause() } else { sandbox.stop() }).await?;
        self.amend(|record| record.is_paused = true).map(|()| true)
    }

    /// One that has only just been started would otherwise start the sandbox again.
    async fn end_processes(&self) {
        let running = self.processes.running();
        running.iter().for_each(|started| started.process.signal(Signal::KILL));
        for started in running {
            started.process.output.read(u64::MAX).await;
        }
    }

    async fn alone(&self) -> Reply<RwLockWriteGuard<'_, ()>> {
        let turn = self.turn.write().await;
        if self.file.exists() { Ok(turn) } else { Err(Failure::no_sandbox()) }
    }

    fn amend(&self, change: impl FnOnce(&mut Record)) -> Reply<()> {
        let mut record = locked(&self.record);
        change(&mut record);
        Ok(document::write(&self.file, &*record).map_err(EngineError::from)?)
    }
}
