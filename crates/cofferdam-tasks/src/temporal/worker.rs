//! `cofferdam worker`, for a fleet.

use std::sync::Arc;
use std::time::Duration;

use cofferdam_engine::task::new_task_id;
use futures::future::try_join_all;
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};

use super::activities::{Attendant, BETWEEN_HEARTBEATS, Crew, Hand};
use super::settings::Settings;
use super::workflow::{Fix, queue_for};
use super::{runtime, trouble};
use crate::fleet::{Api, Voice, clear_abandoned_seats};
use crate::queue::BETWEEN_LOOKS;
use crate::{Provider, Result, Signals};

const BETWEEN_SWEEPS: Duration = Duration::from_secs(5);
/// A workflow waits this long for the worker that has it cached, which may be dead.
const STICKY_TIMEOUT: Duration = Duration::from_secs(2);
/// For handing tasks back, should the server be out of reach.
const LONGEST_SHUTDOWN: Duration = Duration::from_secs(20);
const MANY: usize = 16;

/// Works until a signal comes. With no provider, it takes nothing.
pub fn work(provider: Option<Provider>, signals: &Signals, voice: Voice) -> Result<()> {
    let settings = Settings::from_env()?;
    let runtime = runtime()?;
    let Some(provider) = provider else {
        runtime.block_on(signal(signals));
        return Ok(());
    };
    let name = format!("{}@{}", std::process::id(), rustix::system::uname().nodename().to_string_lossy());
    let crew = Crew {
        queue: format!("{}.worker.{}", settings.queue, new_task_id()),
        api: Api::from_env(voice.notice)?,
        signals: signals.clone(),
        shifts: Default::default(),
        name,
        provider,
        voice,
    };
    let served = runtime.block_on(serve(&settings, Arc::new(crew)));
    runtime.shutdown_timeout(Duration::from_secs(1));
    served
}

async fn serve(settings: &Settings, crew: Arc<Crew>) -> Result<()> {
    let (client, core) = (settings.connect().await?, Runtime::from_current_tokio(Default::default()).map_err(trouble)?);
    let options = |queue: String, activities| {
        WorkerOptions::new(queue)
            // By default the SDK would read the whole program for a checksum.
            .deployment_options(WorkerDeploymentOptions::from_build_id(env!("CARGO_PKG_VERSION").to_owned()))
            .max_heartbeat_throttle_interval(BETWEEN_HEARTBEATS)
            .sticky_queue_schedule_to_start_timeout(STICKY_TIMEOUT)
            // Or the worker that starts a workflow would take its task ahead of older ones.
            .max_eager_activity_reservations_per_workflow_task(0)
            .tuner(slots(activities))
    };
    let offers =
        |provider| options(queue_for(&settings.queue, provider), 1).register_activities(Attendant(crew.clone()));
    let all = [
        offers(None).register_workflow::<Fix>().map_err(trouble)?.build(),
        offers(Some(crew.provider)).build(),
        options(crew.queue.clone(), MANY).register_activities(Hand(crew.clone())).build(),
    ];
    let workers = all.into_iter().map(|options| Worker::new(&core, client.clone(), options).map_err(trouble));
    let mut workers = workers.collect::<Result<Vec<_>>>()?;
    let stops: Vec<_> = workers.iter().map(Worker::shutdown_handle).collect();
    (crew.voice.notice)(&format!("taking tasks from Temporal, with the provider {}", crew.provider));
    let deadline = async {
        signal(&crew.signals).await;
        stops.iter().for_each(|stop| stop());
        tokio::time::sleep(LONGEST_SHUTDOWN).await;
    };
    tokio::select! {
        ran = try_join_all(workers.iter_mut().map(Worker::run)) => ran.map(drop).map_err(trouble),
        () = deadline => Ok(()),
        () = sweep(crew.voice) => Ok(()),
    }
}

fn slots(activities: usize) -> TunerHolder {
    TunerHolder::builder()
        .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(MANY))
        .activity_task_slot_supplier(FixedSizeSlotSupplier::new(activities))
        .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .build()
}

async fn signal(signals: &Signals) {
    while !signals.has_come() {
        tokio::time::sleep(BETWEEN_LOOKS).await;
    }
}

async fn sweep(voice: Voice) {
    let mut was_well = true;
    while let Ok(swept) = tokio::task::spawn_blocking(clear_abandoned_seats).await {
        if let (Err(error), true) = (&swept, was_well) {
            (voice.notice)(&format!("cannot clear what another worker has left: {error}"));
        }
        was_well = swept.is_ok();
        tokio::time::sleep(BETWEEN_SWEEPS).await;
    }
}
