//! Work that the keeper hands to a short-lived child.

use std::io::{Read, Write};
use std::process::{Child, Stdio};

use cofferdam_core::printable;
use cofferdam_gate::Occasion;

use super::own_program;
use crate::error::Doing;
use crate::foreign::Survey;
use crate::land::Purpose;
use crate::staging::Snapshot;
use crate::workspace::new_id;
use crate::{EngineError, Result, Sandbox, Staging};

/// The hidden subcommand that leads to [`run_chore`]. Its arguments are a sandbox's name and the chore's words.
pub const CHORE_COMMAND: &str = "__chore";
const LONGEST_NOTICE: usize = 2000;

pub(super) enum Chore<'a> {
    /// Record the bases of what was written to a transaction's stage, or to the sandbox's own.
    Seal(Option<&'a str>),
    /// Judge and land what the processes that outlived a transaction have written.
    Land(&'a str),
    /// The same after they were killed, when a file may be half written: only artefacts land.
    LandArtefacts(&'a str),
    Upkeep,
}

pub(super) struct RunningChore(Child);

pub(super) struct EndedChore {
    /// Otherwise some writes may have no base on record yet.
    pub has_sealed: bool,
    /// What it has to tell the user, which may be nothing.
    pub notice: String,
}

impl Chore<'_> {
    pub fn start(&self, sandbox: &Sandbox<'_>) -> Option<RunningChore> {
        let (word, id) = match *self {
            Self::Seal(id) => ("seal", id),
            Self::Land(id) => ("land", Some(id)),
            Self::LandArtefacts(id) => ("land-artefacts", Some(id)),
            Self::Upkeep => ("upkeep", None),
        };
        let mut child = own_program();
        child.args([CHORE_COMMAND, &sandbox.name, word]).args(id).current_dir(sandbox.workspace.root());
        let started = child.stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
        started.inspect_err(|error| eprintln!("cannot start a chore: {error}")).ok().map(RunningChore)
    }
}

impl RunningChore {
    /// `None` while it runs.
    pub fn result(&mut self) -> Option<EndedChore> {
        let has_sealed = self.0.try_wait().transpose()?.is_ok_and(|status| status.success());
        let mut notice = String::new();
        let _ = self.0.stdout.take().map(|mut output| output.read_to_string(&mut notice));
        Some(EndedChore { has_sealed, notice: notice.trim().to_owned() })
    }
}

/// Prints what to tell the user with the next command. Fails unless the whole stage was sealed.
pub fn run_chore(sandbox: &Sandbox<'_>, words: &[String]) -> Result<()> {
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let staging = match words[..] {
        ["upkeep"] => {
            Survey::renew(&sandbox.folder, &sandbox.bed()?.tree);
            return sandbox.workspace.sweep();
        }
        [_] => Some(sandbox.staging()?),
        [_, id] => sandbox.transaction(id)?,
        _ => None,
    };
    let Some(staging) = staging else { return Ok(()) };
    let snapshot = match staging.lock().and_then(|lock| staging.snapshot(&lock)?.whole()) {
        Ok(snapshot) => snapshot,
        Err(EngineError::NoSuchChange(_)) => return Ok(()),
        Err(error) => return tell(&staging, &error.to_string()).and(Err(error)),
    };
    match settle(&staging, &snapshot, words[0]) {
        Ok(None) | Err(EngineError::NoSuchChange(_)) => Ok(()),
        Ok(Some(reason)) => tell(&staging, &reason),
        Err(error) => tell(&staging, &error.to_string()),
    }
}

fn tell(staging: &Staging<'_>, reason: &str) -> Result<()> {
    let (reason, flag) = (printable(&reason[..reason.floor_char_boundary(LONGEST_NOTICE)]), staging.flag());
    writeln!(std::io::stdout(), "what a background process wrote has not landed: {reason}. See `cofferdam diff{flag}`")
        .doing("report to the keeper")
}

/// Returns why a change that was due to land did not.
fn settle(staging: &Staging<'_>, snapshot: &Snapshot, chore: &str) -> Result<Option<String>> {
    if chore == "seal" {
        return Ok(None);
    }
    if snapshot.sealed.is_empty() {
        return if snapshot.is_live { Ok(None) } else { Ok(staging.stage.remove().map(|()| None)?) };
    }
    if chore == "land-artefacts" && !snapshot.sealed.outcome().is_empty() {
        return Ok(Some("it was killed".to_owned()));
    }
    let command = staging.about()?.command;
    let id = new_id();
    let purpose = Purpose { is_background: true, ..Purpose::new(&id, Occasion::Write, command.as_deref()) };
    let verdict = staging.land(None, purpose)?.verdict;
    Ok(verdict.findings.iter().find(|finding| finding.decision == verdict.decision).map(|finding| {
        match &finding.path {
            Some(path) => format!("{path}: {} [{}]", finding.message, finding.rule),
            None => format!("{} [{}]", finding.message, finding.rule),
        }
    }))
}
