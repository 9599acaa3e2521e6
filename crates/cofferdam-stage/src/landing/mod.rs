//! Lands a plan whole or not at all.
//!
//! 1. Every new file is written in a scratch folder on the tree's own filesystem, and flushed.
//! 2. The journal lists the steps.
//! 3. Each step is one rename. What it pushes out of the tree goes to the scratch folder, and is checked to be what
//!    the plan was made against. If it isn't, or a step fails, the steps are taken back.
//! 4. Renaming the journal commits. Git's locks are released, and the artefacts move in.
//!
//! After a crash, a journal means that the steps are taken back, and a committed one that the rest is done.

mod deliver;
mod prepare;
mod refresh;
mod scratch;
mod step;
#[cfg(test)]
mod tests;

use std::fs;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};

use cofferdam_core::RepoPath;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::scratch::Site;
use self::step::Step;
use crate::error::Doing;
use crate::overlay::Delivery;
use crate::times::Times;
use crate::{Destination, Inventory, Plan, Result, StageError, WriteOrder, document, remove_tree};

const OPEN: &str = "journal.json";
const COMMITTED: &str = "committed.json";

/// The one landing that a workspace can have under way. Its user holds the workspace's lock.
pub struct Landing {
    /// Exists only during a landing, or after a crash in one.
    pub folder: PathBuf,
    /// Tells whether some process has this file open for writing.
    pub has_writer: fn(BorrowedFd<'_>) -> bool,
}

/// What lands beside the plan.
#[derive(Default)]
pub struct Extras<'a> {
    pub artefacts: Option<&'a Inventory>,
    /// Processes still use the stage, so the artefacts are copied and not moved.
    pub stage_is_live: bool,
    pub touched: &'a [RepoPath],
    pub order: Option<&'a WriteOrder>,
    /// It does not land straight after the command that made it.
    pub has_waited: bool,
}

/// A landing that is past its point of no return.
pub struct Landed<R> {
    /// What the caller has to do next. It is in the journal, so that it gets done after a crash too.
    pub receipt: R,
    /// Artefacts that could not be put in place.
    pub shortfalls: Vec<StageError>,
}

#[derive(Serialize, Deserialize)]
struct Journal<R> {
    places: Vec<scratch::Place>,
    steps: Vec<Step>,
    delivery: Delivery,
    receipt: R,
}

impl Landing {
    pub fn is_unfinished(&self) -> bool {
        self.folder.exists()
    }

    /// On an error the tree is as it was. [`StageError::Raced`] asks for a new plan. Success needs a
    /// [`close`](Self::close) once the receipt has been acted on.
    pub fn land<R: Serialize>(
        &self,
        plan: &Plan,
        extras: &Extras<'_>,
        to: &Destination<'_>,
        receipt: R,
    ) -> Result<Landed<R>> {
        fs::create_dir_all(&self.folder).doing("make", self.folder.display())?;
        let prepared = Site::choose(&self.folder, to).and_then(|site| {
            let steps = prepare::steps(plan, Times::new(extras, &plan.edits), &site, to.store)?;
            let delivery = deliver::pack(extras, &site)?;
            let journal = Journal { places: site.places().to_vec(), steps, delivery, receipt };
            // Artefacts alone are not worth waiting for the disk.
            let write = if plan.edits.is_empty() { document::write } else { document::write_durably };
            write(&self.file(OPEN), &journal)?;
            Ok((site, journal))
        });
        let (site, journal) = prepared.or_else(|error| self.close().and(Err(error)))?;

        if let Err(error) = self.carry_out(&journal.steps, &site) {
            step::take_back(&journal.steps, &site)?;
            return self.close().and(Err(error));
        }
        step::touch(extras.touched, &site);
        let landed = finish(journal, &site);
        for stale in &plan.stale {
            // It fails if a git of the user's holds the index, and the next `git status` then does the same.
            let _ = refresh::refresh(stale, to.layout, &site, &self.folder);
        }
        Ok(landed)
    }

    fn carry_out(&self, steps: &[Step], site: &Site) -> Result<()> {
        step::take(steps, site)?;
        step::verify(steps, site, self.has_writer)?;
        fs::rename(self.file(OPEN), self.file(COMMITTED)).doing("commit", self.folder.display())
    }

    /// Finishes or takes back what a crash interrupted. Needs a [`close`](Self::close) like a landing.
    pub fn recover<R: DeserializeOwned>(&self) -> Result<Option<Landed<R>>> {
        if let Some(journal) = document::read::<Journal<R>>(&self.file(COMMITTED))? {
            let site = Site::reopen(journal.places.clone())?;
            // A lock that stays makes git itself say so.
            let _ = refresh::release(&site, &self.folder);
            return Ok(Some(finish(journal, &site)));
        }
        if let Some(journal) = document::read::<Journal<R>>(&self.file(OPEN))? {
            step::take_back(&journal.steps, &Site::reopen(journal.places)?)?;
        }
        Ok(None)
    }

    pub fn close(&self) -> Result<()> {
        // The journal goes first: without its scratch files it would be misread.
        [OPEN, COMMITTED].iter().try_for_each(|name| remove_tree(&self.file(name)))?;
        Site::remove_outlying(&self.folder)?;
        remove_tree(&self.folder)
    }

    fn file(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.join(name)
    }
}

fn finish<R>(journal: Journal<R>, site: &Site) -> Landed<R> {
    step::release_locks(&journal.steps, site);
    Landed { shortfalls: deliver::unpack(&journal.delivery, site), receipt: journal.receipt }
}
