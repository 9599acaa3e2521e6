//! Only a process without threads can enter a sandbox, so a server starts one for each command.
//!
//! The job goes there, and the outcome comes back, in a file that the command never sees. The streams are the command's.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use cofferdam_harness::shell::users_shell;
use cofferdam_sandbox::{Bind, Ending};
use cofferdam_stage::document;
use rustix::process::{Signal, getppid, set_parent_process_death_signal, setsid};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use utoipa::ToSchema;

use super::{CLERK_COMMAND, ONLY_HOSTS, OnlyHosts, Setting, Workbench};
use crate::error::Doing;
use crate::{EngineError, Result, RunOptions, RunReport, Workspace, exit_status, program};

/// The hidden subcommand that leads to [`run_errand`].
pub const ERRAND_COMMAND: &str = "__errand";
const CLERK_INSIDE: &str = "/run/cofferdam-clerk/cofferdam";
const CLERKS_TIME: Duration = Duration::from_secs(120);
const LARGEST_ANSWER: u64 = 64 << 20;

#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub server: u32,
    pub sandbox: String,
    pub work: Work,
    /// For the record.
    pub shown_as: String,
    pub timeout: Option<Duration>,
    pub ttl: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Work {
    Shell(String, Setting),
    Clerk,
}

/// How a command ended.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Exit {
    /// As `cofferdam run` gives it: 128 plus a signal's number, 124 after a timeout, 125 if the sandbox failed.
    pub status: i32,
    /// Why it did not run to its own end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Such as what the network refused.
    pub notes: Vec<String>,
}

/// A process that is yet to be started. It ends, with all that it started, when the thread that spawns it does.
pub struct Errand {
    pub command: Command,
    pub mailbox: Mailbox,
}

pub struct Mailbox(NamedTempFile);

impl Workbench<'_> {
    pub(super) fn job(&self, work: Work, shown_as: &str) -> Job {
        let (server, sandbox) = (std::process::id(), self.sandbox.name.clone());
        Job { server, sandbox, work, shown_as: shown_as.to_owned(), timeout: Some(CLERKS_TIME), ttl: None }
    }

    pub(super) fn errand(&self, job: &Job) -> Result<Errand> {
        let workspace = self.sandbox.workspace;
        if job.ttl.is_none() {
            self.refuse_if_expired()?;
        }
        let mut file = NamedTempFile::with_prefix_in(".errand-", &workspace.folder).doing("write the job")?;
        serde_json::to_vec(job).map_err(io::Error::from).and_then(|job| file.write_all(&job)).doing("write the job")?;
        let mut command = program::command();
        command.arg(ERRAND_COMMAND).arg(file.path()).current_dir(workspace.root());
        Ok(Errand { command, mailbox: Mailbox(file) })
    }
}

impl Errand {
    /// Feeds it, waits for it, and returns what it printed.
    pub(super) fn run(mut self, input: &[u8]) -> Result<(Vec<u8>, Exit)> {
        let piped = self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = piped.spawn().doing("start a process")?;
        let (stdin, stdout, mut output) = (child.stdin.take(), child.stdout.take(), Vec::new());
        let read = thread::scope(|scope| {
            // If it can't take its input, its outcome says why.
            scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
            stdout.map(|stdout| stdout.take(LARGEST_ANSWER).read_to_end(&mut output)).transpose()
        });
        child.wait().and(read).doing("hear from the sandbox")?;
        Ok((output, self.mailbox.outcome().map_err(EngineError::Refused)?))
    }
}

impl Mailbox {
    /// To be read once the process has ended.
    pub fn exit(self) -> Exit {
        self.outcome().unwrap_or_else(|reason| Exit {
            status: exit_status::OWN_ERROR.into(),
            reason: Some(reason),
            notes: Vec::new(),
        })
    }

    fn outcome(mut self) -> Result<Exit, String> {
        let text = self.0.rewind().and_then(|()| io::read_to_string(&mut self.0)).unwrap_or_default();
        let killed =
            || Exit { status: exit_status::KILLED.into(), reason: Some("it was killed".to_owned()), notes: Vec::new() };
        serde_json::from_str(&text).unwrap_or_else(|_| Ok(killed()))
    }
}

pub fn run_errand(path: &Path) -> Result<()> {
    let file = File::options().read(true).write(true).open(path).doing("read the job")?;
    let job: Job = serde_json::from_reader(io::BufReader::new(&file)).doing("read the job")?;
    let _ = fs::remove_file(path);
    // The server's terminal is not the command's.
    setsid().and(set_parent_process_death_signal(Some(Signal::KILL))).doing("follow the server")?;
    if getppid().is_none_or(|parent| parent.as_raw_pid().unsigned_abs() != job.server) {
        return Ok(());
    }
    let outcome = carry_out(job).map(Exit::from).map_err(|error| error.to_string());
    let outcome = serde_json::to_vec(&outcome).doing("report the outcome")?;
    file.set_len(0).and_then(|()| file.write_all_at(&outcome, 0)).doing("report the outcome")
}

fn carry_out(Job { sandbox, work, shown_as, timeout, ttl, .. }: Job) -> Result<RunReport> {
    let workspace = Workspace::open(Path::new("."))?;
    let (sandbox, folder) = (workspace.sandbox(&sandbox)?.existing()?, workspace.root().to_owned());
    let mut options = RunOptions { folder, timeout, ttl, shown_as: Some(shown_as), ..RunOptions::default() };
    options.furnishings.only_hosts =
        document::read(&sandbox.private_file(ONLY_HOSTS))?.and_then(|only: OnlyHosts| only.hosts);
    match work {
        Work::Shell(script, Setting { variables, needs_bash }) => {
            options.furnishings.variables = variables.into_iter().collect();
            let shell = if needs_bash { "bash".into() } else { users_shell() };
            sandbox.run(&RunOptions { words: vec![shell, "-c".into(), script.into()], ..options })
        }
        Work::Clerk => {
            let source = program::file()?;
            options.furnishings.binds.push(Bind { source, target: PathBuf::from(CLERK_INSIDE), is_writable: false });
            options.words = vec![CLERK_INSIDE.into(), CLERK_COMMAND.into()];
            // Not by `run`, which would use up the notes that wait for the agent.
            sandbox.run_on(Some(&sandbox.staging()?), &options)
        }
    }
}

impl From<RunReport> for Exit {
    fn from(RunReport { ending, notices, refusals, .. }: RunReport) -> Self {
        let status = exit_status::of(&ending).into();
        let reason = match ending {
            Ending::Exited(_) => None,
            Ending::Signalled(signal) => Some(format!("it was ended by signal {signal}")),
            Ending::Ended(reason) => Some(reason),
            Ending::Failed(reason) => Some(format!("the provider failed: {reason}")),
            Ending::TimedOut => Some("it timed out".to_owned()),
            Ending::NotStarted(errno) => {
                Some(format!("it could not be started: {}", io::Error::from_raw_os_error(errno)))
            }
        };
        Self { status, reason, notes: [notices, refusals].concat() }
    }
}
