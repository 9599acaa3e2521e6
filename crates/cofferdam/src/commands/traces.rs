//! `log` and `blame`.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use bytesize::ByteSize;
use clap::ValueEnum;
use cofferdam_core::{Decision, count};
use cofferdam_engine::Workspace;
use cofferdam_engine::traces::{Filter, milliseconds};

use super::{current_folder, workspace};
use crate::args::Format;
use crate::output::{self, traces};
use crate::status;

const SHOWN_BY_DEFAULT: usize = 50;
const FOLLOW_EVERY: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct LogArgs {
    /// Only what happened under this id
    id: Option<String>,
    /// Only this session; or this sandbox, for what ran in no session
    #[arg(long, visible_alias = "sandbox")]
    session: Option<String>,
    /// Only where this rule had a finding
    #[arg(long)]
    rule: Option<String>,
    /// Only this file, or what is below this folder
    #[arg(long)]
    path: Option<PathBuf>,
    /// Only verdicts with this decision
    #[arg(long, value_enum)]
    decision: Option<DecisionName>,
    /// From this long ago, such as 2h, or from a time in UTC, such as 2026-03-01 or 2026-03-01T09:30:00
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<i64>,
    /// Up to this long ago, or this time
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    until: Option<i64>,
    /// Only the last N entries [default: 50, and all with --json]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// Keep printing entries as they come
    #[arg(long, short)]
    follow: bool,
    /// Check the hash chain of the whole ledger
    #[arg(long, conflicts_with_all = NOT_FOR_UPKEEP, conflicts_with = "prune")]
    verify: bool,
    /// Forget now what `[ledger] retain` no longer keeps
    #[arg(long, conflicts_with_all = NOT_FOR_UPKEEP)]
    prune: bool,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

const NOT_FOR_UPKEEP: [&str; 9] = ["id", "session", "rule", "path", "decision", "since", "until", "limit", "follow"];

#[derive(Clone, Copy, ValueEnum)]
enum DecisionName {
    Allow,
    /// With a finding that was only recorded
    Observe,
    Escalate,
    Block,
}

#[derive(clap::Args)]
pub struct BlameArgs {
    #[arg(value_name = "FILE:LINE", value_parser = file_and_line)]
    place: (PathBuf, usize),
    #[command(flatten)]
    format: Format,
}

pub fn moment(text: &str) -> Result<i64, &'static str> {
    let before_now = |age| SystemTime::now().checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH);
    let time = humantime::parse_duration(text).map(before_now).ok();
    let time = time.or_else(|| {
        ["", ":00", "T00:00:00"].iter().find_map(|rest| humantime::parse_rfc3339_weak(&format!("{text}{rest}")).ok())
    });
    time.map(milliseconds).ok_or("expected a duration such as 2h, or a time in UTC such as 2026-03-01T09:30:00")
}

fn file_and_line(text: &str) -> Result<(PathBuf, usize), &'static str> {
    let parsed = text.rsplit_once(':').and_then(|(file, line)| Some((file.into(), line.parse().ok()?)));
    parsed.filter(|(_, line)| *line > 0).ok_or("expected a file and a line counted from 1, such as src/cart.py:12")
}

impl LogArgs {
    fn filter(&self, workspace: &Workspace) -> Result<Filter> {
        let folder = current_folder()?;
        Ok(Filter {
            id: self.id.clone(),
            session: self.session.clone(),
            rule: self.rule.clone(),
            path: self.path.as_ref().map(|path| workspace.path_of(&folder.join(path))).transpose()?,
            decision: self.decision.map(|name| match name {
                DecisionName::Allow => Decision::Allow,
                DecisionName::Observe => Decision::Observe,
                DecisionName::Escalate => Decision::Escalate,
                DecisionName::Block => Decision::Block,
            }),
            since: self.since,
            until: self.until,
            ..Filter::default()
        })
    }
}

pub fn log(args: &LogArgs) -> Result<u8> {
    let workspace = workspace()?;
    if args.verify {
        return verify(&workspace, args.json);
    }
    if args.prune {
        return prune(&workspace, args.json);
    }
    let mut filter = args.filter(&workspace)?;
    let mut limit = args.limit.or((!args.json).then_some(SHOWN_BY_DEFAULT));
    let mut printer = traces::Printer::new(args.json);
    loop {
        let head = workspace.log_head()?;
        filter.before = Some(head + 1);
        match limit.take() {
            Some(limit) => _ = workspace.log(&filter, limit)?.iter().try_for_each(|event| printer.print(event)),
            None => workspace.each_event(&filter, |event| printer.print(&event))?,
        }
        if !printer.flush().context("cannot print the log")? || !args.follow {
            break;
        }
        filter.after = Some(head);
        std::thread::sleep(FOLLOW_EVERY);
    }
    if printer.is_unused() && !args.json {
        output::notice("no entries");
    }
    Ok(status::OK)
}

fn verify(workspace: &Workspace, json: bool) -> Result<u8> {
    let soundness = workspace.verify_log()?;
    if json {
        output::json(&soundness)?;
    }
    match soundness.damage {
        Some(damage) => anyhow::bail!("the ledger is damaged: {damage}"),
        None if json => {}
        None => output::print(&format!("the ledger is sound: {}\n", count(soundness.checked, "event")))?,
    }
    Ok(status::OK)
}

fn prune(workspace: &Workspace, json: bool) -> Result<u8> {
    let pruned = workspace.prune()?;
    if json {
        output::json(&pruned)?;
    } else {
        let (events, changes) = (count(pruned.events, "event"), count(pruned.expired.len() as u64, "kept change"));
        output::print(&format!("forgot {events} and {changes}; {} is left\n", ByteSize(pruned.size)))?;
    }
    Ok(status::OK)
}

pub fn blame(BlameArgs { place: (file, line), format }: &BlameArgs) -> Result<u8> {
    let workspace = workspace()?;
    let file = current_folder()?.join(file);
    let path = workspace.path_of(&file.canonicalize().unwrap_or(file))?;
    let blame = workspace.blame(&path, *line)?;
    if format.json { output::json(&blame) } else { output::print(&traces::blame(&path, *line, &blame)) }?;
    Ok(status::OK)
}
