//! A workspace that is served, and the sandboxes that clients have in it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use cofferdam_engine::workbench::Workbench;
use cofferdam_engine::{EngineError, Parked, Sandbox, Workspace};
use tokio::sync::Semaphore;

use crate::{Limits, Result, ServerError, locked};

/// Starts the name of each sandbox and session of an HTTP client. So none can name the user's own, or a harness's.
pub(crate) const PREFIX: &str = "api.";
/// More threads than this would only wait for the ledger.
const DECIDERS: usize = 8;

pub(crate) struct Site {
    pub root: PathBuf,
    pub deciders: Semaphore,
    most_sandboxes: usize,
    parked: Mutex<Vec<Parked>>,
    /// The sandboxes that this server may have started.
    used: Mutex<BTreeSet<String>>,
    /// Held while a sandbox is made, which for a fork can take long.
    admission: Mutex<()>,
}

/// One sandbox of a site, by the engine's name for it.
#[derive(Clone)]
pub(crate) struct Place {
    pub site: Arc<Site>,
    pub sandbox: String,
}

impl Site {
    pub fn new(workspace: &Workspace, limits: Limits) -> Arc<Self> {
        Arc::new(Self {
            root: workspace.root().to_owned(),
            deciders: Semaphore::new(DECIDERS),
            most_sandboxes: limits.sandboxes,
            parked: Mutex::default(),
            used: Mutex::default(),
            admission: Mutex::default(),
        })
    }

    /// The engine blocks on locks and on the disk, so it gets a thread. The policy is read afresh each time.
    pub async fn with_workspace<T: Send + 'static, E>(
        self: &Arc<Self>,
        work: impl FnOnce(&Workspace) -> Result<T, E> + Send + 'static,
    ) -> Result<T>
    where
        ServerError: From<E>,
    {
        let site = self.clone();
        let done = tokio::task::spawn_blocking(move || -> Result<T> {
            let parked = locked(&site.parked).pop();
            let workspace = Workspace::reopen(&site.root, parked).map_err(ServerError::Engine)?;
            let done = work(&workspace);
            let (ledger, mut parked) = (workspace.park(), locked(&site.parked));
            if parked.len() < DECIDERS {
                parked.extend(ledger);
            }
            Ok(done?)
        });
        done.await.map_err(|cause| ServerError::Serve(cause.into()))?
    }

    /// Has `make` add a sandbox, if there is room.
    pub fn admit(&self, workspace: &Workspace, make: impl FnOnce() -> Result<(), EngineError>) -> Result<()> {
        let _turn = locked(&self.admission);
        match clients_sandboxes(workspace).count() {
            count if count >= self.most_sandboxes => Err(ServerError::TooManySandboxes(count)),
            _ => Ok(make()?),
        }
    }

    pub fn stop_sandboxes(&self) -> Result<()> {
        let workspace = Workspace::locate(&self.root)?;
        Ok(locked(&self.used).iter().map(|name| workspace.sandbox(name)?.stop()).fold(Ok(()), Result::and)?)
    }
}

impl Place {
    /// `name` is the client's.
    pub fn of_client(site: Arc<Site>, name: &str) -> Result<Self, EngineError> {
        if name.is_empty() || name.starts_with('.') {
            return Err(EngineError::BadName(name.to_owned()));
        }
        Ok(Self { site, sandbox: format!("{PREFIX}{name}") })
    }

    pub async fn with_sandbox<T: Send + 'static>(
        &self,
        work: impl FnOnce(Sandbox<'_>) -> Result<T, EngineError> + Send + 'static,
    ) -> Result<T> {
        let Self { site, sandbox: name } = self.clone();
        let in_sandbox = move |workspace: &Workspace| {
            let sandbox = workspace.sandbox(&name)?.existing()?;
            locked(&site.used).insert(name);
            work(sandbox)
        };
        self.site.with_workspace(in_sandbox).await
    }

    pub async fn with_bench<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Workbench<'_>) -> Result<T, EngineError> + Send + 'static,
    ) -> Result<T> {
        self.with_sandbox(|sandbox| work(&sandbox.workbench())).await
    }

    pub async fn create(&self) -> Result<()> {
        let Self { site, sandbox: name } = self.clone();
        let create = move |workspace: &Workspace| {
            let sandbox = workspace.sandbox(&name)?;
            match sandbox.clone().existing() {
                Ok(_) => Err(ServerError::Engine(EngineError::SandboxExists(name))),
                Err(_) => site.admit(workspace, || sandbox.create()),
            }
        };
        self.site.with_workspace(create).await
    }

    pub async fn remove(&self) -> Result<()> {
        self.with_sandbox(|sandbox| sandbox.remove()).await?;
        locked(&self.site.used).remove(&self.sandbox);
        Ok(())
    }

    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.site, &other.site) && self.sandbox == other.sandbox
    }
}

pub(crate) fn clients_sandboxes(workspace: &Workspace) -> impl Iterator<Item = Sandbox<'_>> {
    workspace.sandboxes().into_iter().filter(|sandbox| sandbox.name().starts_with(PREFIX))
}
