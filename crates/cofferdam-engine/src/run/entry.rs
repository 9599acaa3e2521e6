//! Everything before the command starts: tidy the stage, get a view from the keeper, launch.

use std::fs;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use cofferdam_sandbox::{Channel, Command, Door, Layers, Mount, Outcome, Running};
use cofferdam_stage::git::{self, CensusTaker, Repository};
use cofferdam_stage::{Folder, StageLock, Start, document};

use super::{Mode, RunOptions, Transaction};
use crate::bed::Bed;
use crate::error::Doing;
use crate::foreign::Survey;
use crate::keeper::{Connection, Entry, Limits, Setup};
use crate::network::Plan;
use crate::provider::Venue;
use crate::sandbox::{SETTINGS, Settings};
use crate::staging::Snapshot;
use crate::{EngineError, Result, Sandbox, Staging, confinement};

/// A command that has started.
pub(super) struct Entered {
    pub running: Running,
    venue: Box<dyn Venue>,
    pub keeper: Connection,
    pub bed: Bed,
    start: Start,
    pub foreign: Survey,
    pub notices: Vec<String>,
}

impl Entered {
    /// Meanwhile it takes a census for `staging`, if what is written there may land.
    pub fn wait(&mut self, timeout: Option<Duration>, staging: Option<&Staging<'_>>) -> Result<Outcome> {
        let mut taker = staging.map(|_| CensusTaker::new(&self.bed.layout, &self.bed.tree, &self.start));
        let mut step = || taker.as_mut().map_or(ControlFlow::Break(()), CensusTaker::step);
        let outcome = self.running.wait_doing(self.venue.allowance(timeout), &mut step)?;
        if let Some((staging, taker)) = staging.zip(taker) {
            staging.census.replace(Some(Arc::new(taker.finish())));
        }
        let outcome = self.venue.conclude(outcome);
        self.notices.extend(self.venue.take_notices());
        Ok(outcome)
    }
}

impl Sandbox<'_> {
    pub(super) fn enter(&self, staging: Option<&Staging<'_>>, options: &RunOptions) -> Result<Entered> {
        let terms = self.task_terms()?;
        let policy = &self.workspace.policy()?.sandbox;
        if staging.is_none() {
            fs::create_dir_all(&self.folder).doing("make the sandbox's folder")?;
        }
        let mut notices = Vec::new();
        let mut venue = options.provider.unwrap_or_default().prepare(self, staging, options, &mut notices)?;
        let dial = Folder::open(&self.folder).doing("open the sandbox's folder")?;
        let bed = self.bed()?;
        let targets = self.targets(&bed);
        let network = self.workspace.plan_network(options, terms.as_ref())?;
        let setup = self.setup(&targets, &network, options)?;
        let foreign = if staging.is_some() { Survey::load(&self.folder, &bed.tree) } else { Survey::default() };

        // Until the keeper has the stage mounted, nobody else may take it for one that is not in use.
        let lock = staging.map(|staging| staging.prepare(&bed, &foreign, options)).transpose()?.flatten();
        let start = Start::now(&bed.layout, &dial).doing("read the clock")?;
        let layers = staging.map(|staging| staging.stage.layers(&bed.tree)).transpose()?;
        let mut layers = layers.into_iter().flatten().map(|(upper, work)| Layers { upper, work });
        let mounts = targets.iter().cloned().zip(bed.roots()).map(|(target, source)| Mount {
            target,
            source,
            layers: layers.next(),
        });
        let entry = Entry {
            setup,
            access: network.access.clone(),
            stage: staging.map(|staging| staging.stage.path().to_owned()),
            transaction: staging.and_then(|staging| staging.id.clone()),
            mounts: mounts.collect(),
            moment: start.moment,
            limits: Limits::of(policy),
            idle: policy.idle,
            expires: self.set_expiry(options)?,
        };
        start.moment.wait_until_past(&dial).doing("read the clock")?;
        let (lifeline, wardens_end) = Channel::pair().doing("make a socket")?;
        let (keeper, admission, keys) = self.admit(&entry, &lifeline, start.index.as_ref())?;
        drop((lock, lifeline));

        let command = Command {
            words: options.words.clone(),
            environment: network.furnish(confinement::environment(&self.name, policy)),
            folder: options.folder.clone(),
            read_only: if options.mode == Mode::ReadOnly { targets.clone() } else { Vec::new() },
            binds: options.furnishings.binds.clone(),
            on_overlay: staging.is_some(),
            max_processes: policy.max_processes,
        };
        let mut sealed = admission.sealed;
        match staging {
            Some(_) => sealed.extend(targets.iter().cloned()),
            // The workspace is the host's own, sockets and all.
            None => sealed.retain(|folder| !targets.iter().any(|target| target.starts_with(folder))),
        }
        let running = venue.launch(&Door::new(keys, sealed)?, wardens_end, command, &targets)?;
        notices.extend(admission.notices);
        Ok(Entered { running, venue, keeper, bed, start, foreign, notices })
    }

    pub(super) fn setup(&self, targets: &[PathBuf], network: &Plan, options: &RunOptions) -> Result<Setup> {
        let (locations, policy) = (&self.workspace.locations, &self.workspace.policy()?.sandbox);
        let (mut hidden, exposed) = confinement::hidden_and_exposed(locations, policy);
        hidden.extend(network.hidden.iter().filter(|file| !policy.expose.contains(file)).cloned());
        let refuse = |reason: String| Err(EngineError::Refused(reason));
        if let Some(place) = hidden.iter().find(|place| targets.iter().any(|target| target.starts_with(place))) {
            return refuse(format!("the workspace lies in {}, which is hidden from sandboxes", place.display()));
        }
        if self.workspace.root().parent().is_none() {
            return refuse("the root folder cannot be a workspace; run cofferdam in a project's folder".to_owned());
        }
        let is_direct = options.mode == Mode::WorkspaceWrite;
        if is_direct
            && [&locations.state, &locations.user_policy].iter().any(|own| own.starts_with(self.workspace.root()))
        {
            return refuse(
                "this workspace holds cofferdam's own state or policy, so writes to it must be staged".to_owned(),
            );
        }
        let caches = confinement::caches(locations, policy, targets);
        let mut harness_state = options.furnishings.caches.clone();
        harness_state.retain(|folder| !targets.iter().any(|target| folder.starts_with(target)));
        let shared_temp = (self.name == Self::AGENT).then(|| self.workspace.make_shared_temp()).transpose()?;
        Ok(Setup { home: locations.home.clone(), hidden, exposed, caches, harness_state, shared_temp, is_direct })
    }

    fn set_expiry(&self, options: &RunOptions) -> Result<Option<SystemTime>> {
        let expires = options.ttl.and_then(|ttl| SystemTime::now().checked_add(ttl));
        if expires.is_some() {
            document::write(&self.folder.join(SETTINGS), &Settings { expires })?;
        }
        Ok(expires)
    }
}

impl Staging<'_> {
    /// Returns the stage's lock, unless it is a new one that needed nothing done.
    fn prepare(&self, bed: &Bed, foreign: &Survey, options: &RunOptions) -> Result<Option<StageLock>> {
        let to_copy = foreign.to_copy();
        let is_new = options.transaction == Some(Transaction::New);
        if is_new && options.scope.is_empty() && to_copy.is_empty() {
            return Ok(None);
        }
        let lock = self.lock()?;
        if !options.scope.is_empty() {
            self.amend_about(&lock, |about| {
                about.scope.retain(|glob| !options.scope.contains(glob));
                about.scope.extend(options.scope.iter().cloned());
            })?;
        }
        let is_live = !is_new && self.tidy(&lock)?;
        if !is_live && !to_copy.is_empty() {
            self.sandbox.on_ground(bed, |ground| Ok(self.stage.copy_up(&lock, ground, &to_copy)?))?;
        }
        Ok(Some(lock))
    }

    /// Drops what is no change, which would hide the host's later edits. Returns whether the stage is in use.
    fn tidy(&self, lock: &StageLock) -> Result<bool> {
        if self.stage.is_untouched() {
            return Ok(self.tenure()?.is_some_and(|tenure| tenure.is_live));
        }
        let Snapshot { bed, mut sealed, is_live, .. } = match self.snapshot(lock) {
            // A command must still be able to make room.
            Err(EngineError::StageTooLarge { .. }) => return Ok(true),
            snapshot => snapshot?,
        };
        if is_live {
            return Ok(true);
        }
        // `git status` rewrites the index, and means nothing by it.
        let internal: Vec<_> =
            sealed.staged.iter().filter(|it| git::is_internal(&it.path, &bed.layout)).cloned().collect();
        if internal
            .iter()
            .all(|it| it.path.name() == b"index" || it.after.as_ref().is_some_and(|after| after.is_folder()))
            && !internal.is_empty()
        {
            let plan = Repository::new(&bed.layout, &self.sandbox.workspace.store).plan(&internal, &bed.tree);
            if plan.is_ok_and(|plan| plan.edits.is_empty() && plan.conflicts.is_empty()) {
                sealed.staged.retain(|it| !git::is_internal(&it.path, &bed.layout));
            }
        }
        self.sandbox.on_ground(&bed, |ground| Ok(self.stage.prune(lock, ground, &sealed)?))?;
        Ok(false)
    }
}
