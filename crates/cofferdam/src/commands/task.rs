//! `fix`, `worker` and `task`.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use cofferdam_engine::Workspace;
use cofferdam_engine::harness::Harness;
use cofferdam_tasks::fleet::{self, Voice};
use cofferdam_tasks::{Agent, IssueName, Provider, Queue, Report, Request, Signals, State, Task, TaskEvent, Worker};
use serde::Serialize;

use super::workspace;
use crate::args::Format;
use crate::{output, status};

const USUAL_PROVIDER: &str = "$SANDBOX_PROVIDER, else local; in a queue or a fleet, the worker's";

#[derive(clap::Args)]
pub struct FixArgs {
    /// A file, - for standard input, an issue's URL, or '#NUMBER' for an issue of the remote
    report: PathBuf,
    #[arg(long, value_name = "HARNESS", help = Harness::choices(), default_value = "claude-code")]
    agent: Harness,
    /// A shell command to use as the agent. It gets the prompt on standard input
    #[arg(long, value_name = "CMD", conflicts_with = "agent")]
    agent_command: Option<String>,
    #[arg(long, help = format!("{} [default: {USUAL_PROVIDER}]", cofferdam_engine::provider::Provider::choices()))]
    provider: Option<Provider>,
    /// The revision to start from; with --pull-request, the remote's branch to merge into [default: the current one]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Also push the branch, and open a pull request with the receipt
    #[arg(long)]
    pull_request: bool,
    /// The remote that issues and pull requests belong to
    #[arg(long, value_name = "NAME", default_value = "origin")]
    remote: String,
    /// Give the task this [[credential]] or pass_env variable of the policy, or `registries` for their tokens
    #[arg(long, value_name = "NAME")]
    credential: Vec<String>,
    /// How often the agent may try
    #[arg(long, value_name = "N", default_value_t = Request::USUAL_ATTEMPTS)]
    attempts: u32,
    /// How long each run of the agent, and of the evidence, may take
    #[arg(long, value_name = "DURATION", default_value_t = Request::USUAL_TIMEOUT.into())]
    timeout: humantime::Duration,
    /// Only queue the task, for a worker
    #[arg(long)]
    detach: bool,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Args)]
pub struct WorkerArgs {
    /// Exit once there is no task to take
    #[arg(long)]
    until_idle: bool,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List this workspace's tasks
    List,
    /// Show a task and its events
    Show {
        id: String,
        /// Print this artefact alone, such as patch, receipt or agent-1.log
        #[arg(long, value_name = "NAME")]
        artefact: Option<String>,
    },
    /// Carry on with a task here, in place of a worker. A fleet's task is only followed
    Resume { id: String },
    /// End a task, and remove its sandbox
    Cancel { id: String },
}

#[derive(Serialize)]
struct Replay<'a> {
    #[serde(flatten)]
    task: serde_json::Value,
    events: &'a [TaskEvent],
}

pub fn fix(args: FixArgs) -> Result<u8> {
    let is_for_worker = fleet::is_wanted()? || args.detach;
    let workspace = workspace()?;
    let request = Request {
        report: read_report(&workspace, &args.report, &args.remote)?,
        agent: args.agent_command.map_or(Agent::Harness(args.agent), Agent::Command),
        provider: if is_for_worker || args.provider.is_some() { args.provider } else { Provider::of_worker()? },
        base: args.base,
        pull_request: args.pull_request.then_some(args.remote),
        credentials: args.credential,
        attempts: args.attempts,
        timeout: args.timeout.into(),
    };
    let task = request.into_task(&workspace)?;
    if args.detach {
        Queue(&workspace).add(&task)?;
        return conclude(&task, args.format.json);
    }
    let (queue, signals) = (Queue(&workspace), Signals::catch()?);
    let task = match task.order.is_for_fleet {
        true => queue.add(&task).and_then(|()| queue.follow(&task.id, 0, &signals, tell))?,
        false => in_foreground(&workspace, &task, &signals)?.start(&task)?,
    };
    // Whoever has sent a signal wants no worker to carry on.
    let is_unwanted = signals.has_come() && matches!(task.state, State::Queued | State::Running);
    conclude(&if is_unwanted { queue.cancel(&task.id)? } else { task }, args.format.json)
}

pub fn worker(args: &WorkerArgs) -> Result<u8> {
    let (provider, is_of_fleet) = (Provider::of_worker()?, fleet::is_wanted()?);
    let event = |task: &Task, event: &TaskEvent| output::tell(&format!("{}  {}", task.id, output::task::event(event)));
    if is_of_fleet && args.until_idle {
        bail!("--until-idle is for the embedded queue: a worker can't tell whether a fleet has more to do");
    }
    if provider.is_none() {
        output::notice("SANDBOX_PROVIDER is unconfigured, so tasks stay queued");
    }
    if is_of_fleet {
        fleet::work(provider, &Signals::catch()?, Voice { event, notice: output::notice })?;
        return Ok(status::OK);
    }
    let workspace = workspace()?;
    provider.inspect(|provider| output::notice(&format!("taking tasks, with the provider {provider}")));
    Worker { queue: Queue(&workspace), provider, signals: Signals::catch()?, listener: &event }
        .serve(args.until_idle)?;
    Ok(status::OK)
}

pub fn run(args: &Args) -> Result<u8> {
    let workspace = workspace()?;
    let queue = Queue(&workspace);
    match &args.command {
        Command::List => match queue.list()? {
            tasks if args.json => output::json(&Vec::from_iter(tasks.iter().map(Task::public))),
            tasks if tasks.is_empty() => output::print("no tasks; `cofferdam fix REPORT` starts one\n"),
            tasks => output::print(&tasks.iter().map(output::task::row).collect::<String>()),
        }?,
        Command::Show { id, artefact: Some(name) } => match queue.artefact(&queue.get(id)?, name)? {
            bytes if args.json => output::json(&String::from_utf8_lossy(&bytes)),
            bytes if io::stdout().is_terminal() => {
                output::print(&(output::printable_lines(&String::from_utf8_lossy(&bytes)) + "\n"))
            }
            bytes => io::stdout().write_all(&bytes),
        }?,
        Command::Show { id, artefact: None } => {
            let (task, events) = (queue.get(id)?, queue.events(id, 0)?);
            let timeline = || events.iter().map(output::task::event).collect::<String>();
            match args.json {
                true => output::json(&Replay { task: task.public(), events: &events }),
                false => output::print(&format!("{}\n{}", output::task::summary(&task), timeline())),
            }?;
        }
        Command::Resume { id } => {
            let (task, signals) = (queue.get(id)?, Signals::catch()?);
            let task = match task.order.is_for_fleet {
                true => queue.follow(id, workspace.log_head()?, &signals, tell)?,
                false => in_foreground(&workspace, &task, &signals)?.resume(id)?,
            };
            return conclude(&task, args.json);
        }
        Command::Cancel { id } => {
            let task = queue.cancel(id)?;
            if task.state != State::Cancelled {
                bail!("it is too late: the task {id} has {}", task.state);
            }
            conclude(&task, args.json)?;
        }
    }
    Ok(status::OK)
}

/// A worker for this one task. What it lacks is found before the agent has cost anything.
fn in_foreground<'a>(workspace: &'a Workspace, task: &Task, signals: &Signals) -> Result<Worker<'a>> {
    let provider = task.order.provider.map_or_else(Provider::of_worker, |named| Ok(Some(named)))?.unwrap_or_default();
    provider.check_settings()?;
    task.order.target.iter().try_for_each(|target| target.check_settings())?;
    let listener = &|_: &Task, event: &TaskEvent| tell(event);
    Ok(Worker { queue: Queue(workspace), provider: Some(provider), signals: signals.clone(), listener })
}

fn tell(event: &TaskEvent) {
    output::tell(&output::task::event(event));
}

fn conclude(task: &Task, json: bool) -> Result<u8> {
    if json { output::json(&task.public()) } else { output::print(&output::task::summary(task)) }?;
    Ok(if matches!(task.state, State::Failed | State::Cancelled) { status::ERROR } else { status::OK })
}

fn read_report(workspace: &Workspace, source: &Path, remote: &str) -> Result<Report> {
    if let Some(issue) = source.to_str().and_then(IssueName::parse) {
        return issue.fetch(workspace, remote).context("cannot read the issue");
    }
    let read = || -> io::Result<Vec<u8>> {
        let input: Box<dyn Read> = if source == "-" { Box::new(io::stdin()) } else { Box::new(File::open(source)?) };
        let mut bytes = Vec::new();
        input.take(Request::LONGEST_REPORT as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    let bytes = read().with_context(|| format!("cannot read the report {}", source.display()))?;
    Ok(Report { text: String::from_utf8_lossy(&bytes).into_owned(), issue: None })
}
