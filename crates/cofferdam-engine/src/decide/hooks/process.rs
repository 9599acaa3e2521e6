//! Runs one hook to its end, or to its deadline.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use cofferdam_policy::Hook;
use rustix::process::{Pid, Signal, kill_process_group};

/// Hooks get a sandbox of their own, where nothing that an agent has staged or started can reach them.
const SANDBOX: &str = "hooks";
/// How long a sandbox may take to start, on top of the hook's own time.
const SANDBOX_GRACE: Duration = Duration::from_secs(20);
const TIMED_OUT: i32 = 124;
const MAX_OUTPUT: u64 = 4 << 20;

pub(super) struct Finished {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// An error completes a sentence that starts with the hook's name.
pub(super) fn run(hook: &Hook, workspace: &Path, payload: &[u8]) -> Result<Finished, String> {
    match start_and_wait(hook, workspace, payload) {
        Ok(Some(finished)) if hook.host || finished.status != TIMED_OUT => Ok(finished),
        Ok(_) => Err(format!("did not answer within {:?}", hook.timeout)),
        Err(error) => Err(format!("could not be run: {error}")),
    }
}

/// The streams are files, so that neither a full pipe nor a process that the hook leaves behind can hold us up.
fn start_and_wait(hook: &Hook, workspace: &Path, payload: &[u8]) -> io::Result<Option<Finished>> {
    let (mut input, stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
    input.write_all(payload).and_then(|()| input.rewind())?;
    let mut command = command(hook, workspace)?;
    command.current_dir(workspace).env("CLAUDE_PROJECT_DIR", workspace).process_group(0);
    let mut child = command.stdin(input).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;

    let deadline = Instant::now() + hook.timeout + if hook.host { Duration::ZERO } else { SANDBOX_GRACE };
    let waited = wait(&mut child, deadline, [&stdout, &stderr]);
    let Ok(Some(status)) = waited else {
        let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
        return child.wait().and(waited).map(|_| None);
    };
    // `run` may add notices of its own, which are no part of a hook's reason.
    let stderr = text_of(stderr)?;
    let is_the_hooks = |line: &&str| !line.starts_with("cofferdam: ") || status > TIMED_OUT;
    Ok(Some(Finished {
        status,
        stdout: text_of(stdout)?,
        stderr: stderr.lines().filter(is_the_hooks).collect::<Vec<_>>().join("\n"),
    }))
}

/// A sandbox is entered by a new process, because the caller may have threads and has streams of its own.
fn command(hook: &Hook, workspace: &Path) -> io::Result<Command> {
    let (program, arguments) = hook.command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let program = if program.contains('/') { workspace.join(program) } else { program.into() };
    let mut command = if hook.host { Command::new(&program) } else { crate::program::command() };
    if !hook.host {
        let timeout = format!("{}ms", hook.timeout.as_millis().max(1));
        command.args(["run", "--sandbox", SANDBOX, "--mode", "read-only", "--timeout", &timeout, "--"]).arg(program);
    }
    command.args(arguments);
    Ok(command)
}

/// `None` at the deadline.
fn wait(child: &mut Child, deadline: Instant, outputs: [&File; 2]) -> io::Result<Option<i32>> {
    let started = Instant::now();
    while Instant::now() < deadline {
        if let Some(status) = child.try_wait()? {
            return status.code().map(Some).ok_or_else(|| io::Error::other(format!("it was ended by {status}")));
        }
        if outputs.iter().any(|output| output.metadata().is_ok_and(|metadata| metadata.len() > MAX_OUTPUT)) {
            return Err(io::Error::other("it printed more than 4 MiB"));
        }
        std::thread::sleep((started.elapsed() / 20).clamp(Duration::from_micros(200), Duration::from_millis(10)));
    }
    Ok(None)
}

fn text_of(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MAX_OUTPUT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
