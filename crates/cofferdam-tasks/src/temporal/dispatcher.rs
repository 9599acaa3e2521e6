//! Tells Temporal what the ledger has come to hold: a new task, a ruling, a cancellation. Whoever writes those needs no
//! connection, and nothing is lost while either side is down, since telling twice does no harm.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use cofferdam_engine::{Parked, Workspace};
use temporalio_client::errors::{WorkflowInteractionError, WorkflowStartError};
use temporalio_client::{
    Client, WorkflowIdConflictPolicy, WorkflowIdReusePolicy, WorkflowSignalOptions, WorkflowStartOptions,
};

use super::settings::Settings;
use super::workflow::{Fix, Ticket};
use super::{runtime, trouble};
use crate::error::Doing;
use crate::fleet::dispatchers_file;
use crate::queue::BETWEEN_LOOKS;
use crate::{Queue, Result, State, Task};

const BETWEEN_TRIES: Duration = Duration::from_secs(1);
/// All is told afresh this often, which starts a workflow again that Temporal has lost or an operator has terminated.
const MEMORY: Duration = Duration::from_secs(5 * 60);

/// The last thing that a task's workflow was told.
#[derive(PartialEq)]
enum Told {
    Start,
    Ruling(Option<String>),
    Cancellation,
}

struct Dispatcher {
    settings: Settings,
    client: Option<Client>,
    ledger: Option<Parked>,
    /// The ledger's newest event when all was last told.
    head: Option<i64>,
    told: HashMap<String, Told>,
    afresh_at: Instant,
}

/// Goes on in a thread, for as long as this process lives. `notice` hears when it can't, and when it can again.
pub fn dispatch(workspace: &Workspace, notice: fn(&str)) -> Result<()> {
    let (settings, runtime, root) = (Settings::from_env()?, runtime()?, workspace.root().to_owned());
    let presence = File::create(dispatchers_file(workspace)).and_then(|file| file.lock_shared().map(|()| file));
    let presence = presence.doing("announce the dispatcher")?;
    let run = move || {
        let _presence = presence;
        let (told, afresh_at) = (HashMap::new(), Instant::now());
        let mut dispatcher = Dispatcher { settings, client: None, ledger: None, head: None, told, afresh_at };
        runtime.block_on(dispatcher.run(&root, notice));
    };
    std::thread::Builder::new().spawn(run).map(drop).doing("start the dispatcher")
}

impl Dispatcher {
    async fn run(&mut self, root: &Path, notice: fn(&str)) {
        let mut was_well = true;
        loop {
            let round = self.round(root).await;
            match (&round, was_well) {
                (Err(error), true) => notice(&format!("{error}; the fleet's tasks wait meanwhile")),
                (Ok(()), false) => notice("the fleet's tasks go to Temporal again"),
                _ => {}
            }
            was_well = round.is_ok();
            tokio::time::sleep(if was_well { BETWEEN_LOOKS } else { BETWEEN_TRIES }).await;
        }
    }

    async fn round(&mut self, root: &Path) -> Result<()> {
        let client = match self.client.take() {
            Some(client) => client,
            None => self.settings.connect().await?,
        };
        let workspace = Workspace::reopen(root, self.ledger.take())?;
        let (head, is_afresh) = (Some(workspace.log_head()?), Instant::now() >= self.afresh_at);
        if head != self.head || is_afresh {
            self.catch_up(&client, Queue(&workspace), is_afresh).await?;
        }
        if is_afresh {
            self.afresh_at = Instant::now() + MEMORY;
        }
        (self.head, self.client, self.ledger) = (head, Some(client), workspace.park());
        Ok(())
    }

    async fn catch_up(&mut self, client: &Client, queue: Queue<'_>, is_afresh: bool) -> Result<()> {
        let open = queue.0.tasks()?.ids(false)?;
        for id in Vec::from_iter(self.told.keys().filter(|id| !open.contains(id)).cloned()) {
            // A task that no worker has is ended on the spot.
            if queue.get(&id).is_ok_and(|task| task.state == State::Cancelled) {
                signal(client, &id, &Told::Cancellation).await?;
            }
            self.told.remove(&id);
        }
        for id in open {
            let task = queue.get(&id)?;
            if !task.order.is_for_fleet {
                continue;
            }
            if is_afresh || !self.told.contains_key(&id) {
                self.start(client, queue.0.root(), &task).await?;
                self.told.insert(id.clone(), Told::Start);
            }
            let news = match task.state {
                _ if queue.0.tasks()?.is_to_be_cancelled(&id)? => Told::Cancellation,
                State::Waiting if !queue.is_parked(&task)? => Told::Ruling(task.escalation),
                _ => continue,
            };
            if self.told.get(&id) != Some(&news) {
                signal(client, &id, &news).await?;
                self.told.insert(id, news);
            }
        }
        Ok(())
    }

    /// A task has one workflow at a time, and none after one has completed.
    async fn start(&self, client: &Client, root: &Path, task: &Task) -> Result<()> {
        let ticket = Ticket {
            workspace: root.display().to_string(),
            task: task.id.clone(),
            provider: task.order.provider,
            queue: self.settings.queue.clone(),
            heartbeat_timeout: self.settings.heartbeat_timeout,
        };
        let options = WorkflowStartOptions::new(&self.settings.queue, workflow_of(&task.id))
            .id_conflict_policy(WorkflowIdConflictPolicy::UseExisting)
            .id_reuse_policy(WorkflowIdReusePolicy::AllowDuplicateFailedOnly);
        match client.start_workflow(Fix::run, ticket, options.build()).await {
            Ok(_) | Err(WorkflowStartError::AlreadyStarted { .. }) => Ok(()),
            Err(error) => Err(trouble(error)),
        }
    }
}

async fn signal(client: &Client, task: &str, news: &Told) -> Result<()> {
    let (workflow, options) = (client.get_workflow_handle::<Fix>(workflow_of(task)), WorkflowSignalOptions::default());
    let sent = match news {
        Told::Start => Ok(()),
        Told::Ruling(_) => workflow.signal(Fix::ruled, (), options).await,
        Told::Cancellation => workflow.signal(Fix::cancel, (), options).await,
    };
    match sent {
        // It has completed meanwhile.
        Err(WorkflowInteractionError::NotFound(_)) => Ok(()),
        sent => sent.map_err(trouble),
    }
}

fn workflow_of(task: &str) -> String {
    format!("cofferdam-{task}")
}
