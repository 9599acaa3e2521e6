//! Whatever runs in a task's sandbox is started by a child of the worker. Only a process with no threads can enter a
//! sandbox, and the worker has to stay free to hear that the task was cancelled.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use cofferdam_engine::{Ending, EngineError, RunOptions, Sandbox, Workspace, redact};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{self, Pid, PidfdFlags, Signal};
use serde::{Deserialize, Serialize};

use crate::error::Doing;
use crate::{Agent, Domain, Driver, Failure, Provider, Result, TaskError};

/// The hidden subcommand that leads to [`serve_job`].
pub const JOB_COMMAND: &str = "__job";

const HEARTBEAT: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
/// The worker ends a job at its timeout. If the worker is gone, the sandbox expires this much later.
const GRACE: Duration = Duration::from_secs(10);
const LONGEST_LOG: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) enum Work {
    Agent(Agent, Provider),
    /// On the provider that the agent had.
    Evidence,
}

#[derive(Serialize, Deserialize)]
struct Job {
    sandbox: String,
    worker: u32,
    work: Work,
}

pub(crate) struct Finished {
    pub outcome: Result<(), Failure>,
    /// The end of what it printed, without secrets.
    pub log: String,
}

/// How the wait for a process ended.
pub(crate) enum Waited {
    Exited(ExitStatus),
    TimedOut,
    Interrupted,
}

impl Work {
    /// No process is left in the sandbox afterwards.
    pub fn run(
        self,
        root: &Path,
        sandbox: &Sandbox<'_>,
        input: &str,
        timeout: Duration,
        driver: &mut dyn Driver,
    ) -> Result<Finished, Failure> {
        sandbox
            .stop()
            .and_then(|()| sandbox.expire_after(timeout.saturating_add(GRACE)))
            .map_err(Failure::of_provider)?;
        let what = if matches!(self, Self::Evidence) { "the evidence" } else { "the agent" };
        let file = sandbox.private_file("job.json");
        let job = Job { sandbox: sandbox.name().to_owned(), worker: std::process::id(), work: self };
        let (child, mut log) = start(&job, root, &file, input).doing("start a job")?;
        let waited = wait(child, timeout, driver);
        sandbox.stop().map_err(Failure::of_provider)?;
        let outcome = match waited? {
            Waited::Exited(_) if !file.exists() => Err(Failure::transient(Domain::Provider, "the sandbox is gone")),
            Waited::Exited(status) => {
                let told =
                    fs::read(file.with_extension("outcome")).ok().and_then(|it| serde_json::from_slice(&it).ok());
                let lost = || Failure::transient(Domain::Worker, format!("the process running {what} died ({status})"));
                told.unwrap_or_else(|| Err(lost()))
            }
            Waited::TimedOut => {
                let limit = humantime::format_duration(timeout);
                Err(Failure::lasting(Domain::Agent, format!("{what} did not finish within {limit}")))
            }
            Waited::Interrupted => Err(Failure::transient(Domain::Worker, format!("{what} was interrupted"))),
        };
        Ok(Finished { outcome, log: tail(&mut log).doing("read the job's log")? })
    }
}

fn start(job: &Job, root: &Path, file: &Path, input: &str) -> std::io::Result<(Child, File)> {
    let [prompt, log, outcome] = ["input", "log", "outcome"].map(|ending| file.with_extension(ending));
    for stale in [&log, &outcome].into_iter().filter(|stale| stale.exists()) {
        fs::remove_file(stale)?;
    }
    fs::write(file, serde_json::to_vec(job)?)?;
    fs::write(&prompt, input)?;
    let output = File::options().create(true).append(true).open(&log)?;
    let mut command = Command::new("/proc/self/exe");
    command.arg0("cofferdam").arg(JOB_COMMAND).arg(file).current_dir(root);
    if let Work::Agent(Agent::Harness(harness), _) = job.work {
        command.envs(harness.headless().variables.iter().copied());
    }
    let log = File::open(log)?;
    Ok((command.stdin(File::open(prompt)?).stdout(output.try_clone()?).stderr(output).spawn()?, log))
}

/// Ends `child` unless it has exited.
pub(crate) fn wait(mut child: Child, timeout: Duration, driver: &mut dyn Driver) -> Result<Waited> {
    let start = Instant::now();
    let mut watch = || -> std::io::Result<Waited> {
        let handle = process::pidfd_open(Pid::from_child(&child), PidfdFlags::empty())?;
        loop {
            // A signal only cuts the wait short.
            let _ = poll(&mut [PollFd::new(&handle, PollFlags::IN)], Some(&HEARTBEAT));
            match child.try_wait()? {
                Some(status) => return Ok(Waited::Exited(status)),
                None if start.elapsed() > timeout => return Ok(Waited::TimedOut),
                None if driver.heartbeat().is_break() => return Ok(Waited::Interrupted),
                None => {}
            }
        }
    };
    let waited = watch();
    if !matches!(waited, Ok(Waited::Exited(_))) {
        // A job leads a group, which holds its trials. Any other child has none by its id.
        let _ = process::kill_process_group(Pid::from_child(&child), Signal::KILL);
    }
    child.kill().and(child.wait()).and(waited).doing("wait for a process")
}

pub(crate) fn tail(log: &mut File) -> std::io::Result<String> {
    let skipped = log.metadata()?.len().saturating_sub(LONGEST_LOG);
    let mut bytes = Vec::new();
    log.seek(SeekFrom::Start(skipped))?;
    log.take(LONGEST_LOG).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    // Half a secret would not be recognised.
    let whole = if skipped > 0 { text.split_once(char::is_whitespace).map_or("", |(_, rest)| rest) } else { &text };
    Ok(redact(whole).into_owned())
}

/// The child's side. It starts in the workspace.
pub fn serve_job(file: &Path) -> Result<()> {
    let job: Job = fs::read(file).and_then(|text| Ok(serde_json::from_slice(&text)?)).doing("read the job")?;
    // The terminal is the worker's, and no job outlives its worker.
    process::setsid().and_then(|_| process::set_parent_process_death_signal(Some(Signal::KILL))).doing("detach")?;
    if std::os::unix::process::parent_id() != job.worker {
        return Err(TaskError::Invalid("the job's worker is gone".to_owned()));
    }
    let workspace = Workspace::open(Path::new("."))?;
    let sandbox = workspace.sandbox(&job.sandbox)?;
    let outcome = match &job.work {
        // Running would make an ordinary sandbox of that name, on the user's tree and with all credentials.
        _ if !workspace.is_task_sandbox(&job.sandbox) => {
            Err(Failure::transient(Domain::Provider, "the sandbox is gone"))
        }
        Work::Agent(agent, provider) => {
            run_agent(&workspace, &sandbox, agent, *provider).map_err(Failure::of_provider).and_then(outcome_of)
        }
        Work::Evidence => sandbox.staging().and_then(|staging| staging.run_evidence()).map_err(Failure::of_provider),
    };
    let write = |text| fs::write(file.with_extension("outcome"), text);
    serde_json::to_vec(&outcome).map_err(Into::into).and_then(write).doing("write the job's outcome")
}

fn run_agent(
    workspace: &Workspace,
    sandbox: &Sandbox<'_>,
    agent: &Agent,
    provider: Provider,
) -> Result<Ending, EngineError> {
    let mut options = RunOptions {
        words: agent.words().into_iter().map(OsString::from).collect(),
        folder: workspace.root().to_owned(),
        shown_as: Some(agent.shown()),
        provider: Some(provider.0),
        ..RunOptions::default()
    };
    let wrapping = match agent {
        Agent::Harness(harness) => Some(sandbox.wrap(*harness, &mut options)?),
        Agent::Command(_) => None,
    };
    let report = sandbox.run(&options)?;
    for notice in wrapping.iter().flat_map(|it| &it.notices).chain(&report.notices).chain(&report.refusals) {
        eprintln!("cofferdam: {notice}");
    }
    Ok(report.ending)
}

fn outcome_of(ending: Ending) -> Result<(), Failure> {
    Err(match ending {
        Ending::Exited(0) => return Ok(()),
        Ending::Exited(127) => Failure::lasting(
            Domain::Agent,
            "the agent exited with status 127, for a command that is not found. It runs in a checkout of committed files",
        ),
        Ending::Exited(status) => Failure::lasting(Domain::Agent, format!("the agent exited with status {status}")),
        Ending::Signalled(signal) => Failure::lasting(Domain::Agent, format!("the agent died of signal {signal}")),
        Ending::TimedOut => Failure::lasting(Domain::Agent, "the agent timed out"),
        Ending::NotStarted(errno) => {
            let cause = std::io::Error::from_raw_os_error(errno);
            Failure::lasting(Domain::Worker, format!("this worker cannot start the agent's program: {cause}"))
        }
        Ending::Ended(reason) => Failure::transient(Domain::Provider, format!("the sandbox ended the agent: {reason}")),
        Ending::Failed(reason) => Failure::transient(Domain::Provider, reason),
    })
}

impl Agent {
    fn words(&self) -> Vec<&str> {
        match self {
            Self::Harness(harness) => harness.headless().words.to_vec(),
            Self::Command(command) => vec!["/bin/sh", "-c", command],
        }
    }

    pub fn shown(&self) -> String {
        match self {
            Self::Harness(harness) => harness.name().to_owned(),
            Self::Command(command) => command.clone(),
        }
    }
}
