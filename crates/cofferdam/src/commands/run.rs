use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;
use cofferdam_core::{Decision, Verdict};
use cofferdam_engine::network::HostPattern;
use cofferdam_engine::provider::Provider;
use cofferdam_engine::{Ending, Mode, RunOptions, RunReport, Sandbox, Transaction, Workspace, exit_status};
use serde::Serialize;

use crate::{output, status};

#[derive(clap::Args)]
pub struct Args {
    /// Give the command a stage of its own, and land it at once if it is allowed
    #[arg(long)]
    apply: bool,
    /// Like --apply, on top of the change that is kept under this id
    #[arg(long, value_name = "ID", conflicts_with_all = ["sandbox", "clone"])]
    amend: Option<String>,
    /// The sandbox to run in. Each has its own processes, caches and stage
    #[arg(long, value_name = "NAME", default_value = Sandbox::DEFAULT)]
    sandbox: String,
    /// What happens to the command's writes
    #[arg(long, value_enum, default_value_t)]
    mode: ModeName,
    #[arg(long, value_name = "NAME", help = format!("Where the command runs: {} [default: local]", Provider::uses()))]
    provider: Option<Provider>,
    /// Block the change if it touches a path outside these globs
    #[arg(long, value_name = "GLOB")]
    scope: Vec<String>,
    /// Also let the sandbox reach this host while the command runs
    #[arg(long, value_name = "HOST")]
    allow_host: Vec<HostPattern>,
    /// End the command and all that it started after this long, such as 30s
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// End all of the sandbox's processes after this long, such as 2h
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    ttl: Option<Duration>,
    /// Give the sandbox a private checkout of HEAD, in place of the working tree
    #[arg(long)]
    clone: bool,
    /// Write the verdict here as JSON, with the command's exit status
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// The program and its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    words: Vec<OsString>,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum ModeName {
    /// Hold them for judging
    #[default]
    Staged,
    /// Let them go straight to the workspace, unjudged
    WorkspaceWrite,
    /// Refuse them
    ReadOnly,
    /// Use no sandbox at all
    Off,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    verdict: &'a Verdict,
    status: u8,
    kept: bool,
}

pub fn run(args: Args) -> Result<u8> {
    let folder = super::current_folder()?;
    let workspace = Workspace::open(&folder)?;
    let sandbox = workspace.sandbox(&args.sandbox)?;
    // Opened first: a bad path must stop the command, not lose its verdict.
    let create =
        |path: &PathBuf| File::create(path).with_context(|| format!("cannot write the report {}", path.display()));
    let report_file = args.report.as_ref().map(create).transpose()?;
    let mut options = RunOptions {
        words: args.words,
        folder,
        mode: match args.mode {
            ModeName::Staged => Mode::Staged,
            ModeName::WorkspaceWrite => Mode::WorkspaceWrite,
            ModeName::ReadOnly => Mode::ReadOnly,
            ModeName::Off => Mode::Off,
        },
        transaction: args.amend.map(Transaction::Amending).or(args.apply.then_some(Transaction::New)),
        provider: args.provider,
        scope: args.scope,
        allowed_hosts: args.allow_host,
        timeout: args.timeout,
        ttl: args.ttl,
        clone: args.clone,
        wants_verdict: report_file.is_some(),
        ..RunOptions::default()
    };
    let wrapping = sandbox.wrap_harness(&mut options)?;
    wrapping.iter().for_each(|wrapping| output::notices(&wrapping.notices));

    let report = sandbox.run(&options)?;
    let own_status = exit_status::of(&report.ending);
    if let (Some(mut file), Some(verdict)) = (report_file, &report.verdict) {
        let json = serde_json::to_string_pretty(&Report { verdict, status: own_status, kept: report.kept.is_some() })?;
        writeln!(file, "{json}").context("cannot write the report")?;
    }
    let program = options.words.first().map(|word| word.to_string_lossy()).unwrap_or_default();
    tell(&report, &program, options.timeout, &FOR_A_PERSON);
    let is_staged = options.mode == Mode::Staged && options.transaction.is_none();
    if wrapping.is_some() && is_staged && !matches!(report.ending, Ending::NotStarted(_)) {
        // The harness's own status stands, whatever becomes of the summary.
        show_stage(&sandbox).unwrap_or_else(|error| output::error(&error));
    }
    Ok(exit_status(&report))
}

fn show_stage(sandbox: &Sandbox<'_>) -> Result<()> {
    let staging = sandbox.staging()?;
    output::tell(&output::verdict::staged(&staging.check()?, &staging.flag()));
    Ok(())
}

pub(super) fn exit_status(report: &RunReport) -> u8 {
    match (&report.ending, &report.kept, report.verdict.as_ref().map(|verdict| verdict.decision)) {
        _ if report.blocked_by().is_some() => status::RUN_BLOCKED,
        (Ending::Exited(_), Some(_), Some(Decision::Block)) => status::RUN_BLOCKED,
        (Ending::Exited(_), Some(_), Some(Decision::Escalate)) => status::RUN_HELD,
        _ => exit_status::of(&report.ending),
    }
}

/// The ways forward with a kept change, which are not the same for a person and an agent.
pub(super) struct Advice {
    pub if_refused: fn(&Verdict) -> String,
    pub if_unfinished: fn(id: &str) -> String,
}

const FOR_A_PERSON: Advice = Advice {
    if_refused: output::verdict::refusal,
    if_unfinished: |id| format!("`cofferdam diff --id {id}`, then `apply` or `discard`"),
};

pub(super) fn tell(report: &RunReport, program: &str, timeout: Option<Duration>, advice: &Advice) {
    output::notices(&report.notices);
    if let Some(verdict) = report.blocked_by() {
        return output::tell(&output::verdict::refusal_with(verdict, " Nothing was run."));
    }
    match &report.ending {
        Ending::NotStarted(_) if exit_status::of(&report.ending) == exit_status::NOT_FOUND => {
            output::notice(&format!("{program}: command not found"));
        }
        Ending::NotStarted(errno) => output::notice(&format!("{program}: {}", io::Error::from_raw_os_error(*errno))),
        Ending::TimedOut => {
            output::notice(&format!("timed out after {}", humantime::format_duration(timeout.unwrap_or_default())));
        }
        Ending::Ended(reason) => output::notice(&format!("the command was ended: {reason}")),
        Ending::Failed(reason) => output::notice(&format!("the provider failed: {reason}")),
        Ending::Exited(_) | Ending::Signalled(_) => {}
    }
    match (&report.kept, &report.verdict) {
        (Some(_), Some(verdict)) if matches!(report.ending, Ending::Exited(_)) => {
            output::tell(&(advice.if_refused)(verdict))
        }
        (Some(id), _) => output::notice(&format!(
            "the command did not finish, so nothing landed. What it wrote is kept: {}",
            (advice.if_unfinished)(id)
        )),
        (None, _) => {}
    }
    output::notices(&report.refusals);
}
