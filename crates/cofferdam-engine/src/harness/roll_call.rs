//! Starts the real harness, to see whether it calls cofferdam.
//!
//! It starts in an empty folder of our state, since in the workspace it would run the repository's hooks unasked.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use cofferdam_harness::{DryStart, Harness};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::Result;
use crate::error::Doing;

const PATIENCE: Duration = Duration::from_secs(90);
const POLL: Duration = Duration::from_millis(20);
/// Grows with each call.
const MARKS: &str = "calls";

pub(super) enum RollCall {
    Called,
    /// It began a session, and called no hook of ours.
    Silent,
    /// With the reason.
    Broken(String),
    NotStarted(&'static str),
}

/// The hook's side. Returns whether the event is part of a roll call, and so of no session.
pub(super) fn answer(state: &Path, harness: Harness, cwd: &Path) -> Result<bool> {
    let is_ours = cwd.ends_with(harness.name()) && folder(state, harness).canonicalize().is_ok_and(|real| real == cwd);
    if is_ours {
        let marks = File::options().append(true).create(true).open(cwd.join(MARKS));
        marks.and_then(|mut marks| marks.write_all(b".")).doing("note the call")?;
    }
    Ok(is_ours)
}

pub(super) fn hold(state: &Path, harness: Harness) -> io::Result<RollCall> {
    let Some(DryStart { mut command, last_words }) = harness.dry_start() else {
        return Ok(RollCall::NotStarted("it is a library"));
    };
    let folder = folder(state, harness);
    fs::create_dir_all(&folder)?;
    let calls = || fs::metadata(folder.join(MARKS)).map_or(0, |marks| marks.len());
    let (before, mut output) = (calls(), tempfile::tempfile_in(&folder)?);
    command.current_dir(&folder).process_group(0);
    let mut child = match command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?).spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(RollCall::NotStarted("it is not on PATH")),
        started => started?,
    };
    let status = wait(&mut child)?;
    let said = output.rewind().and_then(|()| io::read_to_string(output)).unwrap_or_default();
    Ok(match status {
        _ if calls() > before => RollCall::Called,
        None => RollCall::Broken("it did not end".to_owned()),
        Some(status) if status.success() || (!last_words.is_empty() && said.contains(last_words)) => RollCall::Silent,
        Some(status) => {
            let last_line = said.lines().rfind(|line| !line.trim().is_empty()).map(cofferdam_gate::redact);
            RollCall::Broken(last_line.map_or_else(|| status.to_string(), Into::into))
        }
    })
}

/// `None` if it had to be ended.
fn wait(child: &mut Child) -> io::Result<Option<ExitStatus>> {
    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        std::thread::sleep(POLL);
    }
    kill_process_group(Pid::from_child(child), Signal::KILL)?;
    child.wait().map(|_| None)
}

/// Always the same, since a harness keeps a record of each folder that it has started in.
fn folder(state: &Path, harness: Harness) -> PathBuf {
    state.join("doctor").join(harness.name())
}
