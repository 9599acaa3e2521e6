//! The workspace's lock, and what follows a landing: in the ordinary way, or after a crash.

use std::fs::File;
use std::path::PathBuf;

use cofferdam_core::{Change, Entry, RepoPath, Verdict};
use cofferdam_stage::{Extras, Landed, Landing, Layout, Moment, Plan, Stage, StageError, StageLock, git};
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use serde::{Deserialize, Serialize};

use super::landed_but;
use crate::bed::Bed;
use crate::error::Doing;
use crate::{EngineError, Result, Workspace};

/// How often a landing is planned again because the tree moved under it.
const ATTEMPTS: usize = 8;

/// Covers the merge, the judgement of its result, and the renames. It is taken before any stage's lock.
pub(crate) struct WorkspaceLock(#[expect(dead_code, reason = "closing it unlocks")] File);

/// Ctrl-C or a harness's timeout would leave half a landing, and git's locks, until the next command.
struct DeferredSignals(SigSet);

impl DeferredSignals {
    fn begin() -> Result<Self> {
        let ending = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP, Signal::SIGQUIT]);
        ending.thread_swap_mask(SigmaskHow::SIG_BLOCK).map(Self).doing("defer signals")
    }
}

impl Drop for DeferredSignals {
    fn drop(&mut self) {
        let _ = self.0.thread_set_mask();
    }
}

/// What is left to do once the renames are committed.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sequel {
    entry: Option<cofferdam_ledger::Landing>,
    stage: Option<(Disposal, PathBuf)>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Disposal {
    Clear,
    Remove,
    Settle { outcome: Vec<(RepoPath, Option<Entry>)>, moment: Moment },
    Rebase { outcome: Vec<(RepoPath, Option<Entry>)> },
}

impl Sequel {
    pub fn new(entry: Option<cofferdam_ledger::Landing>, stage: Option<(Disposal, &Stage)>) -> Self {
        Self { entry, stage: stage.map(|(disposal, stage)| (disposal, stage.path().to_owned())) }
    }
}

/// The ledger's entry for a landing; none if nothing lands.
pub(crate) fn entry_for(
    verdict: &Verdict,
    plan: &Plan,
    command: Option<&str>,
    layout: &Layout,
) -> Option<cofferdam_ledger::Landing> {
    // The objects that the repository gains stay when a landing is undone.
    let own_git = layout.git.as_ref().map(|git| layout.relative(&git.common));
    let is_own_object = |edit: &&Change| {
        edit.after.is_some()
            && own_git.as_ref().is_some_and(|git| edit.path.starts_with(git))
            && git::is_object(&edit.path)
    };
    // `undo` must not stop at a landing that only brought git's notes to itself, such as ORIG_HEAD.
    let holds_work = |path: &RepoPath| path.name() == b"index" || git::is_stash_list(path);
    let is_worth_undoing =
        plan.set.needs_judging() || plan.edits.iter().any(|edit| holds_work(&edit.path) && edit.before != edit.after);
    (!plan.edits.is_empty() || plan.set.artefacts > 0).then(|| cofferdam_ledger::Landing {
        id: verdict.id.clone(),
        summary: command.unwrap_or(&verdict.action.summary).to_owned(),
        changes: plan.edits.iter().filter(|edit| is_worth_undoing && !is_own_object(edit)).cloned().collect(),
        artefacts: plan.set.artefacts,
        ..Default::default()
    })
}

pub(crate) fn retrying<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    for _ in 1..ATTEMPTS {
        match attempt() {
            Err(EngineError::Stage(StageError::Raced(_))) => {}
            done => return done,
        }
    }
    attempt()
}

impl Workspace {
    pub(crate) fn landing(&self) -> Landing {
        Landing { folder: self.folder.join("landing"), has_writer: cofferdam_sandbox::is_open_for_writing }
    }

    /// Whoever gets the lock first deals with a landing whose process died.
    pub(crate) fn lock(&self) -> Result<WorkspaceLock> {
        let file = File::open(&self.folder).and_then(|file| file.lock().map(|()| file)).doing("lock the workspace")?;
        let landing = self.landing();
        if landing.is_unfinished() {
            if let Some(Landed { receipt: sequel, .. }) = landing.recover::<Sequel>()? {
                let stage = sequel.stage.as_ref().map(|(_, path)| Stage::open(path.clone())).transpose()?.flatten();
                let lock = stage.as_ref().map(Stage::lock).transpose()?.flatten();
                self.follow_up(sequel, stage.as_ref().zip(lock.as_ref()))?;
            }
            landing.close()?;
        }
        Ok(WorkspaceLock(file))
    }

    /// Returns what to tell the user.
    pub(crate) fn land(
        &self,
        _: &WorkspaceLock,
        plan: &Plan,
        extras: &Extras<'_>,
        bed: &Bed,
        sequel: Sequel,
        stage: Option<(&Stage, &StageLock)>,
    ) -> Result<Vec<String>> {
        let _undisturbed = DeferredSignals::begin()?;
        let landing = self.landing();
        let Landed { receipt: sequel, shortfalls } =
            landing.land(plan, extras, &bed.destination(&self.store), sequel)?;
        let mut notices: Vec<String> =
            shortfalls.iter().map(|error| format!("an artefact did not land: {error}")).collect();
        // The change has landed whatever happens now, and the journal has the next command try again.
        if let Err(error) = self.follow_up(sequel, stage).and_then(|()| Ok(landing.close()?)) {
            notices.push(landed_but("the next command has to finish recording it", &error));
        }
        Ok(notices)
    }

    fn follow_up(&self, sequel: Sequel, stage: Option<(&Stage, &StageLock)>) -> Result<()> {
        // First, since it frees room on a full disk.
        if let Some(((disposal, _), (stage, lock))) = sequel.stage.zip(stage) {
            match disposal {
                Disposal::Clear => stage.clear(),
                Disposal::Remove => stage.remove(),
                Disposal::Settle { outcome, moment } => stage.settle(lock, &outcome, moment),
                Disposal::Rebase { outcome } => stage.rebase(lock, &outcome),
            }?;
        }
        sequel.entry.map_or(Ok(()), |entry| Ok(self.ledger()?.record_landing(&entry)?))
    }
}
