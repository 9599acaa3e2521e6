//! One view and the commands in it, from the first one's start until the last process is gone and its writes are sealed.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use cofferdam_sandbox::{Enclosure, Lifeline, Mount, Notice, View};
use cofferdam_stage::{Activity, Layout, Moment, Stage, Start};

use super::Parting;
use super::chores::{Chore, EndedChore, RunningChore};
use super::janitor::{Janitor, MountedFolder};
use crate::{Result, Sandbox};

/// Background processes have gone quiet when their stage stays the same for this long.
const QUIET: Duration = Duration::from_millis(250);
/// A process that never goes quiet, such as one that logs, still has its writes landed this often.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// Looking at a stage takes at most about this share of the time.
const LOOKS_PER_WAIT: u32 = 20;

/// The part that the watcher's thread uses too.
pub(super) struct Premises {
    pub view: View,
    pub mounts: Vec<Mount>,
    pub folders: Vec<MountedFolder>,
    pub stage: Option<Stage>,
    pub began: Moment,
    /// Some process listens for file events.
    pub is_watched: AtomicBool,
    /// Cleared when the last process is gone: from then on the stage may be changed from outside.
    pub is_live: AtomicBool,
    start: Mutex<Arc<Start>>,
}

impl Premises {
    /// Mounts the view, unless the janitor has it ready.
    pub fn prepare(
        mounts: Vec<Mount>,
        stage: Option<Stage>,
        start: Arc<Start>,
        enclosure: &Enclosure,
        janitor: &mut Janitor,
    ) -> Result<Self> {
        let folders = MountedFolder::of(&mounts);
        let spare = stage.as_ref().and_then(|stage| janitor.hand_out(stage, &folders));
        Ok(Self {
            view: spare.map_or_else(|| enclosure.view(&mounts), Ok)?,
            mounts,
            folders,
            stage,
            began: start.moment,
            is_watched: false.into(),
            is_live: true.into(),
            start: Mutex::new(start),
        })
    }

    /// The start of the oldest command whose writes may not be sealed yet.
    pub fn start(&self) -> Arc<Start> {
        self.start.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn set_start(&self, start: Arc<Start>) {
        *self.start.lock().unwrap_or_else(PoisonError::into_inner) = start;
    }
}

pub(super) struct Tenancy {
    pub premises: Arc<Premises>,
    pub transaction: Option<String>,
    pub since: Instant,
    /// One for each command that still has a process.
    pub lifelines: Vec<Lifeline>,
    /// The clients that wait for a command, oldest first.
    foreground: Vec<(u64, Arc<Start>)>,
    /// Writes may have come after the last seal.
    is_unsealed: bool,
    /// What is unsealed was cut short, so it may be half written.
    was_killed: bool,
    pub remove_stage: bool,
    /// The stage as it was last seen, and as it was last sealed.
    seen: Option<Activity>,
    settled: Option<(Activity, Instant)>,
    next_look: Instant,
    /// After a chore that failed to seal: when that was, and how long the next one waits.
    setback: Option<(Instant, Duration)>,
    /// A running chore, with the start that holds once it has sealed.
    chore: Option<(RunningChore, Option<Start>)>,
}

impl Tenancy {
    pub fn new(premises: Premises, transaction: Option<String>) -> Self {
        Self {
            premises: Arc::new(premises),
            transaction,
            since: Instant::now(),
            lifelines: Vec::new(),
            foreground: Vec::new(),
            is_unsealed: false,
            was_killed: false,
            remove_stage: false,
            seen: None,
            settled: None,
            next_look: Instant::now() + QUIET,
            setback: None,
            chore: None,
        }
    }

    pub fn stage_path(&self) -> Option<&Path> {
        self.premises.stage.as_ref().map(Stage::path)
    }

    pub fn is_on(&self, stage: &Path) -> bool {
        self.stage_path() == Some(stage)
    }

    pub fn is_live(&self) -> bool {
        !self.lifelines.is_empty()
    }

    pub fn has_foreground(&self) -> bool {
        !self.foreground.is_empty()
    }

    pub fn is_over(&self) -> bool {
        !self.is_live() && !self.has_foreground() && !self.is_unsealed && self.chore.is_none()
    }

    pub fn admit(&mut self, client: u64, lifeline: Lifeline, start: Arc<Start>) {
        if self.foreground.is_empty() {
            self.premises.set_start(start.clone());
        }
        self.foreground.push((client, start));
        self.lifelines.push(lifeline);
    }

    /// Takes over from a tenancy of the same stage whose processes are gone, but whose clients are not.
    pub fn succeed(&mut self, earlier: Self) {
        self.premises.set_start(earlier.premises.start());
        (self.foreground, self.chore) = (earlier.foreground, earlier.chore);
    }

    /// A client has left: with a parting if it sealed what its command wrote. Returns whether it was one of ours.
    pub fn release(&mut self, client: u64, parting: Option<Parting>, layout: &Layout) -> bool {
        let Some(place) = self.foreground.iter().position(|(waiting, _)| *waiting == client) else { return false };
        self.foreground.remove(place);
        let Some(Parting { remove_stage, .. }) = parting else {
            (self.is_unsealed, self.was_killed) = (self.premises.stage.is_some(), true);
            return true;
        };
        self.remove_stage = remove_stage && self.foreground.is_empty();
        self.is_unsealed = self.is_live() && !self.remove_stage && self.premises.stage.is_some();
        match self.foreground.first() {
            Some((_, oldest)) => self.premises.set_start(oldest.clone()),
            None if self.is_unsealed => {
                self.background_start(layout).into_iter().for_each(|start| self.premises.set_start(Arc::new(start)))
            }
            None => {}
        }
        true
    }

    /// Reads one notice. Returns false if that warden was killed, and may have left orphans.
    pub fn hear(&mut self, lifeline: usize) -> bool {
        let notice = self.lifelines[lifeline].notice();
        if notice == Some(Notice::Watching) {
            self.premises.is_watched.store(true, Ordering::Relaxed);
            return true;
        }
        self.lifelines.remove(lifeline);
        self.premises.is_live.store(self.is_live(), Ordering::Relaxed);
        self.was_killed |= notice.is_none();
        notice.is_some()
    }

    pub fn end_all(&mut self, reason: &str) {
        self.was_killed = true;
        self.lifelines.iter().for_each(|lifeline| lifeline.end_all(reason));
    }

    /// Does what is due. Returns anything that the user should hear of.
    pub fn tend(&mut self, sandbox: &Sandbox<'_>, layout: &Layout, most_staged: Option<u64>) -> Option<String> {
        if let Some((chore, _)) = &mut self.chore {
            let EndedChore { has_sealed, notice } = chore.result()?;
            let next_start = self.chore.take().and_then(|(_, start)| start);
            if has_sealed {
                self.setback = None;
                next_start
                    .filter(|_| !self.has_foreground())
                    .into_iter()
                    .for_each(|start| self.premises.set_start(Arc::new(start)));
            } else {
                self.fall_back();
            }
            return Some(notice).filter(|notice| !notice.is_empty());
        }
        if self.is_live() {
            if Instant::now() >= self.next_look {
                let began = Instant::now();
                self.look(sandbox, layout, most_staged);
                self.next_look = Instant::now() + QUIET.max(began.elapsed() * LOOKS_PER_WAIT);
            }
        } else if self.is_unsealed && self.foreground.is_empty() {
            self.is_unsealed = false;
            self.start_chore(sandbox, None);
        }
        None
    }

    fn look(&mut self, sandbox: &Sandbox<'_>, layout: &Layout, most_staged: Option<u64>) {
        let premises = self.premises.clone();
        let Some(stage) = &premises.stage else { return };
        if let Some(limit) = most_staged.filter(|&limit| stage.activity(true).bytes > limit) {
            return self.end_all(&format!("its stage outgrew the policy's `max_staged` of {}", ByteSize(limit)));
        }
        if self.has_foreground() || self.was_killed || self.setback.is_some_and(|(when, wait)| when.elapsed() < wait) {
            return;
        }
        let start = self.background_start(layout);
        let activity = stage.activity(false);
        let is_quiet = self.seen.replace(activity) == Some(activity);
        match self.settled {
            // Nothing was written, so whatever is written next starts from the tree as it is now.
            Some((settled, _)) if settled == activity => {
                self.settled = Some((settled, Instant::now()));
                start.into_iter().for_each(|start| premises.set_start(Arc::new(start)));
            }
            Some((_, when)) if !is_quiet && when.elapsed() < LONGEST_WAIT => {}
            None if !is_quiet && self.since.elapsed() < LONGEST_WAIT => {}
            _ => {
                self.settled = Some((activity, Instant::now()));
                self.start_chore(sandbox, start);
            }
        }
    }

    fn background_start(&self, layout: &Layout) -> Option<Start> {
        let start = Start::now(layout, self.premises.stage.as_ref()?).ok()?;
        Some(Start { is_foreground: false, ..start })
    }

    fn start_chore(&mut self, sandbox: &Sandbox<'_>, next_start: Option<Start>) {
        let was_in_foreground = self.premises.start().is_foreground;
        let chore = match self.transaction.as_deref() {
            Some(id) if !self.was_killed => Chore::Land(id),
            Some(id) if !was_in_foreground => Chore::LandArtefacts(id),
            id => Chore::Seal(id),
        };
        self.chore = chore.start(sandbox).map(|chore| (chore, next_start));
        if self.chore.is_none() {
            self.fall_back();
        }
    }

    /// The start stays until a seal succeeds. A later one would pass a host's edit off as the base, to be overwritten.
    fn fall_back(&mut self) {
        let wait = self.setback.map_or(QUIET, |(_, wait)| LONGEST_WAIT.min(wait * 2));
        (self.settled, self.setback) = (None, Some((Instant::now(), wait)));
    }
}
