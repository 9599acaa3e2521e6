//! File tools and a shell for an agent that has none of its own. All are judged first, and share one sandbox's stage.
//!
//! ```text
//! server ── judges ──► errand, a process without threads ──┼─► the command, or the clerk
//!                                                     host │ sandbox
//! ```
//!
//! The clerk is this program again, and does all reading and writing. So no path or link can lead out of the
//! sandbox's view. Its answers are trusted no more than the agent's own words.

mod changes;
mod clerk;
mod errand;
mod reading;
mod shell;
mod writing;

use std::fs::{File, TryLockError};
use std::time::{Duration, SystemTime};

use cofferdam_core::{Proposal, Proposed, Verdict};
use cofferdam_policy::HostPattern;
use cofferdam_stage::document;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::changes::{ChangedFile, Diff, Handover};
pub use self::clerk::{CLERK_COMMAND, Inode, Match, serve_clerk};
pub use self::errand::{ERRAND_COMMAND, Errand, Exit, Mailbox, run_errand};
pub use self::reading::{Excerpt, Listing, Matches, Page, Span};
pub use self::shell::{Permitted, Setting};
pub use self::writing::{Replacement, Written};
use crate::error::Doing;
use crate::{Decided, EngineError, Result, Sandbox};

const ONLY_HOSTS: &str = "only-hosts.json";

#[derive(Serialize, Deserialize)]
struct OnlyHosts {
    hosts: Option<Vec<HostPattern>>,
}

pub struct Workbench<'w> {
    sandbox: Sandbox<'w>,
}

/// A verdict, and what came of the action if it was allowed.
#[derive(Debug, Serialize, ToSchema)]
pub struct Outcome<T> {
    #[serde(flatten)]
    pub verdict: Verdict,
    /// What hooks, reviewers and cofferdam itself want the agent to know.
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<T>,
}

impl<T> Outcome<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Outcome<U> {
        Outcome { verdict: self.verdict, notes: self.notes, result: self.result.map(convert) }
    }
}

impl<'w> Sandbox<'w> {
    pub fn workbench(self) -> Workbench<'w> {
        Workbench { sandbox: self }
    }

    /// Keeps other servers off this sandbox while the file is open. `None` if one has it.
    pub fn claim(&self) -> Result<Option<File>> {
        let file = self.lock_file("claim")?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(None),
            locked => locked.map(|()| Some(file)).doing("claim the sandbox"),
        }
    }

    fn lock_file(&self, purpose: &str) -> Result<File> {
        std::fs::create_dir_all(&self.folder).doing("make the sandbox's folder")?;
        File::create(self.folder.join(format!("{purpose}.lock"))).doing("open the sandbox's lock")
    }
}

impl Workbench<'_> {
    /// Starts the sandbox if need be. With a `ttl`, its processes are ended that long from now.
    pub fn wake(&self, ttl: Option<Duration>) -> Result<()> {
        let job = errand::Job { ttl, ..self.job(errand::Work::Clerk, "wake") };
        match self.errand(&job)?.run(&[]) {
            // A short life may be over before it has begun.
            _ if ttl.is_some() && self.has_expired()? => Ok(()),
            Ok((_, Exit { status: 0, .. })) => Ok(()),
            Ok((_, Exit { status, reason, .. })) => {
                let reason = reason.unwrap_or_else(|| format!("its first process ended with status {status}"));
                Err(EngineError::Refused(format!("the sandbox did not start: {reason}")))
            }
            Err(error) => Err(error),
        }
    }

    /// Of all that the policy allows, leaves its commands only these hosts; with `None`, all again. It starts the
    /// sandbox, and holds for the processes that are running too.
    pub fn narrow_network(&self, hosts: Option<Vec<HostPattern>>) -> Result<()> {
        document::write(&self.sandbox.private_file(ONLY_HOSTS), &OnlyHosts { hosts })?;
        self.wake(None)
    }

    fn proposal(&self, action: Proposed) -> Proposal {
        Proposal { cwd: Some(self.sandbox.workspace.root().to_owned()), ..action.into() }
    }

    fn decide(&self, action: Proposed) -> Result<Decided> {
        // Deciding uses an approval up.
        self.refuse_if_expired()?;
        self.sandbox.workspace.decide_for(&self.sandbox.name, &self.proposal(action))
    }

    fn has_expired(&self) -> Result<bool> {
        Ok(self.sandbox.settings()?.expires.is_some_and(|end| end <= SystemTime::now()))
    }

    fn refuse_if_expired(&self) -> Result<()> {
        if self.has_expired()? { Err(EngineError::Expired(self.sandbox.name.clone())) } else { Ok(()) }
    }

    /// Does the `work` if the verdict allows it.
    fn follow<T>(&self, decided: Decided, work: impl FnOnce() -> Result<T>) -> Result<Outcome<T>> {
        let Decided { verdict, rewritten, notes, .. } = decided;
        if verdict.allows() && rewritten.is_some() {
            let reason = "a hook in the policy rewrote this call, and only shell commands can be rewritten";
            return Err(EngineError::Refused(reason.to_owned()));
        }
        let result = verdict.allows().then(work).transpose()?;
        Ok(Outcome { verdict, notes, result })
    }
}
