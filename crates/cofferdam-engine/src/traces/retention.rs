//! `[ledger] retain`: forgets the oldest history, with the contents and kept changes that go with it.
//!
//! A sandbox's own stage and whatever waits for a person are never touched.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use cofferdam_core::Digest;
use cofferdam_ledger::{Filter, Place, now};
use cofferdam_stage::StageError;
use serde::Serialize;

use super::time::milliseconds;
use crate::error::Doing;
use crate::workspace::names_in;
use crate::{Result, Sandbox, Staging, Workspace};

/// No bound on size costs the user the `undo` of what has just landed.
const ALWAYS_KEPT: i64 = 60 * 60 * 1000;
const BETWEEN_PRUNINGS: Duration = Duration::from_secs(6 * 60 * 60);

#[derive(Debug, Default, Serialize)]
pub struct Pruned {
    pub events: u64,
    /// The ids of the kept changes that were dropped.
    pub expired: Vec<String>,
    /// What is left, in bytes.
    pub size: u64,
}

impl Workspace {
    /// For upkeep in the background. Pruning reads the whole ledger, so it is not done for every new keeper.
    pub(crate) fn prune_if_due(&self) -> Result<()> {
        let stamp = self.folder.join("pruned");
        let age = fs::metadata(&stamp).and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age < BETWEEN_PRUNINGS) {
            return Ok(());
        }
        fs::write(stamp, "").doing("note the time of pruning")?;
        self.prune().map(drop)
    }

    pub fn prune(&self) -> Result<Pruned> {
        let retention = self.policy()?.retention;
        let (mut pruned, start) = (Pruned::default(), now());
        let mut cutoff = start.saturating_sub(i64::try_from(retention.age.as_millis()).unwrap_or(i64::MAX));
        loop {
            pruned.events += self.ledger()?.prune(cutoff)?;
            let kept = self.expire_kept_changes(cutoff, &mut pruned.expired)?;
            pruned.size = kept + self.store.collect(&self.named_contents()?)? + self.ledger()?.size()?;
            if pruned.size <= retention.size || cutoff >= start - ALWAYS_KEPT {
                return Ok(pruned);
            }
            // A quarter of the time that is left at each step.
            let oldest = self.oldest_event()?.unwrap_or(cutoff).max(cutoff);
            cutoff = (oldest + (start - oldest) / 4).min(start - ALWAYS_KEPT);
        }
    }

    fn oldest_event(&self) -> Result<Option<i64>> {
        let mut oldest = None;
        self.ledger()?.forwards(&Filter::default(), |event| {
            oldest = Some(event.at);
            ControlFlow::Break(())
        })?;
        Ok(oldest)
    }

    /// Returns the bytes of those that stay.
    fn expire_kept_changes(&self, cutoff: i64, expired: &mut Vec<String>) -> Result<u64> {
        let waiting: Vec<Place> = self.queue()?.into_iter().map(|escalation| escalation.place).collect();
        let mut left = 0;
        for sandbox in self.try_sandboxes()? {
            for staging in sandbox.transactions()? {
                if !waiting.contains(&staging.place()) && staging.expire(cutoff)? {
                    expired.extend(staging.id);
                } else {
                    left += staging.stage.activity(true).bytes;
                }
            }
        }
        Ok(left)
    }

    /// Every digest that a stage, an event or an escalation spells out, whatever it is there for.
    fn named_contents(&self) -> Result<HashSet<Digest>> {
        let mut named = HashSet::new();
        for sandbox in self.try_sandboxes()? {
            sandbox.stages()?.iter().try_for_each(|staging| digests_in_records(staging.stage.path(), &mut named))?;
        }
        // What has left a stage meanwhile is in the ledger once its landing is over.
        drop(self.lock()?);
        let ledger = self.ledger()?;
        ledger.each_body(|body| named.extend(digests_in(body)))?;
        for escalation in ledger.escalations_since(0)? {
            match self.store.read(&escalation.exhibit) {
                // What is gone or damaged can't be approved either.
                Err(StageError::Io { cause, .. }) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::Other) => {
                }
                exhibit => named.extend(digests_in(&exhibit?)),
            }
        }
        // A task's last change is all that there is of it once its sandbox is gone.
        for id in ledger.tasks().ids(false)? {
            let task = ledger.tasks().get::<serde_json::Value>(&id)?.unwrap_or_default().to_string();
            named.extend(digests_in(task.as_bytes()).flat_map(|it| self.contents_named_by(&it).unwrap_or_default()));
        }
        Ok(named)
    }
}

impl<'w> Sandbox<'w> {
    fn stages(&self) -> Result<Vec<Staging<'w>>> {
        Ok(self.transactions()?.into_iter().chain([self.staging()?]).collect())
    }
}

impl Staging<'_> {
    /// Drops a kept change that nobody has worked on since `cutoff`, and says so in the log and to the next command.
    fn expire(&self, cutoff: i64) -> Result<bool> {
        let (workspace, path) = (self.sandbox.workspace, self.stage.path());
        let is_old =
            || fs::metadata(path).and_then(|found| found.modified()).is_ok_and(|time| milliseconds(time) < cutoff);
        if !is_old() {
            return Ok(false);
        }
        let _held = workspace.lock()?;
        let (Some(id), Some(_lock)) = (&self.id, self.stage.lock()?) else { return Ok(false) };
        if !is_old() || self.tenure()?.is_some() {
            return Ok(false);
        }
        if self.stage.is_untouched() {
            return Ok(self.stage.remove().map(|()| false)?);
        }
        let context = workspace.context(Some(&self.sandbox.name), self.about()?.command.as_deref());
        workspace.ledger()?.record_expiry(id, &context)?;
        let command = context.command.as_deref().unwrap_or_default();
        let note = format!("the kept change {id} ({command}) never landed, and `[ledger] retain` has dropped it");
        workspace.leave_note(id, &context, &note)?;
        self.stage.remove()?;
        Ok(true)
    }
}

fn digests_in_records(stage: &Path, named: &mut HashSet<Digest>) -> Result<()> {
    for name in names_in(stage)?.iter().filter(|name| name.ends_with(".json")) {
        match fs::read(stage.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            record => named.extend(digests_in(&record.doing("read a stage's record")?)),
        }
    }
    Ok(())
}

pub(crate) fn digests_in(json: &[u8]) -> impl Iterator<Item = Digest> {
    json.split(|&byte| byte == b'"').filter_map(|text| str::from_utf8(text).ok()?.parse().ok())
}
