//! Cofferdam beside an agent harness, and around one.
//!
//! ```text
//! beside   harness ── hook ──► Session::answer ──► decide
//!                  ── shell ─► Session::run ─────► a transaction in the sandbox `agent`
//! around   sandbox [ harness ── hook ]──► desk ──► Session::answer
//! ```

mod answer;
mod calls;
mod checks;
mod consent;
mod desk;
mod install;
mod memory;
mod roll_call;
mod temp;
mod transaction;
mod words;
mod wrap;

use std::path::{Path, PathBuf};

pub use cofferdam_harness::settings::{FileEdit, Scope};
pub use cofferdam_harness::{Answer, Harness, Payload, shell};
use cofferdam_harness::{Event, Moment, Shell};
use cofferdam_policy::Locations;
pub use cofferdam_sandbox::exit_after;
pub use desk::{DESK_COMMAND, is_wrapped, request_from_inside, serve_desk};
pub use install::{Installation, changed_lines};
pub use transaction::{AgentCommand, Dispatch, Ran};
pub use words::{after_interruption, after_transaction, denial, findings};
pub use wrap::Wrapping;

use self::memory::{Entry, Memory};
use crate::{Result, Workspace};

/// One conversation of one harness.
pub struct Session {
    harness: Harness,
    id: String,
    place: Place,
    workspace: Workspace,
    memory: Memory,
}

/// Where the harness itself runs.
#[derive(PartialEq, Eq)]
enum Place {
    Host,
    /// With the sandbox's name, if the harness writes to that one's own stage and not to a transaction.
    Sandbox(Option<String>),
}

/// Answers a hook. `program` is the name under which the harness calls cofferdam.
pub fn answer(harness: Harness, payload: &Payload, program: &str) -> Result<Answer> {
    let event = payload.event()?;
    if event.moment == Moment::Other {
        return Ok(Answer::Silence);
    } else if is_wrapped() {
        return desk::answer(event);
    } else if !payload.holds_a_call() && roll_call::answer(&Locations::from_env()?.state, harness, &event.cwd)? {
        return Ok(Answer::Silence);
    }
    let is_new = event.moment == Moment::Start { is_new: true };
    let mut session = Session::resume(harness, &event.session, &event.cwd, is_new)?;
    // An edit is worked out from the files as they are after a landing.
    let event = if session.hear_person(&event.moment, payload)? { payload.event()? } else { event };
    let event = session.with_temporary_files(event, payload)?;
    let answer = session.ask_person(session.answer(&event)?, &event.moment, payload)?;
    session.wrap_command(answer, &event, payload, program)
}

impl Session {
    pub fn open(harness: Harness, id: &str, cwd: &Path) -> Result<Self> {
        Self::resume(harness, id, cwd, false)
    }

    /// Works an edit out again once its files have been brought out. A patch names one missing file at a time.
    fn with_temporary_files(&self, mut event: Event, payload: &Payload) -> Result<Event> {
        const MOST_FILES: usize = 32;
        for _ in 0..MOST_FILES {
            match &event.moment {
                Moment::Before(call) if self.has_transactions() && self.workspace.bring_out_of_temp(call)? => {
                    event = payload.event()?;
                }
                _ => break,
            }
        }
        Ok(event)
    }

    /// A session stays with the repository where it began. Otherwise `cd ~` would make the home folder writable.
    fn resume(harness: Harness, id: &str, cwd: &Path, is_new: bool) -> Result<Self> {
        let here = Workspace::locate(&nearest_folder(cwd))?;
        let memory = Memory::load(&here.locations.state, harness, id)?;
        let home = memory.root.clone().filter(|root| !is_new && root.is_dir());
        let workspace = match home.as_ref().filter(|root| *root != here.root()).map(|root| Workspace::locate(root)) {
            Some(home) => Some(home?).filter(|home| home.repository_folder != here.repository_folder).unwrap_or(here),
            None => here,
        };
        workspace.prepare()?;
        let session = Self::new(harness, id.to_owned(), Place::Host, workspace, memory);
        if home.is_none() {
            session.memory.add(&Entry::Began { root: session.workspace.root().to_owned() })?;
        }
        Ok(session)
    }

    fn new(harness: Harness, id: String, place: Place, mut workspace: Workspace, memory: Memory) -> Self {
        workspace.origin.session = Some(id.clone()).filter(|id| !id.is_empty());
        workspace.origin.prompt = memory.last_prompt();
        Self { harness, id, place, workspace, memory }
    }

    /// What the agent types to call cofferdam.
    fn program(&self) -> &'static str {
        if self.place == Place::Host { "cofferdam" } else { desk::PROGRAM_INSIDE }
    }

    fn has_transactions(&self) -> bool {
        self.place == Place::Host && self.harness.shell() != Shell::Kept
    }
}

/// A harness can be in a folder that has been deleted, or that only a stage holds.
fn nearest_folder(path: &Path) -> PathBuf {
    let existing = path.ancestors().find_map(|folder| folder.canonicalize().ok().filter(|real| real.is_dir()));
    existing.unwrap_or_else(|| path.to_owned())
}
