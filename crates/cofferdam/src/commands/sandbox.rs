use std::fmt::Write;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use clap::Subcommand;
use cofferdam_core::{count, printable};
use cofferdam_engine::{Kept, Sandbox, SandboxState, SandboxStatus, Workspace};
use serde_json::{Value, json};

use crate::{output, status};

const LONGEST_SHOWN_COMMAND: usize = 70;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// The sandbox that is meant [default: default]
    #[arg(long, global = true, value_name = "NAME")]
    sandbox: Option<String>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Show this workspace's sandboxes, and the changes that they keep
    List,
    /// End its processes, and keep its stage
    Stop,
    /// Freeze its processes
    Pause,
    /// Let its processes go on. So does the next `run`
    Resume,
    /// Make a new sandbox with a copy of its stage
    Fork { new: String },
    /// End its processes and delete it, with all that has not landed
    Remove {
        /// Don't ask
        #[arg(long)]
        yes: bool,
    },
}

pub fn run(args: &Args) -> Result<u8> {
    let workspace = super::workspace()?;
    let named = || workspace.sandbox(args.sandbox.as_deref().unwrap_or(Sandbox::DEFAULT));
    let sandbox = match &args.action {
        // Stopping what isn't there has the wanted result.
        Action::Stop => named()?,
        _ => named()?.existing()?,
    };
    let done = match &args.action {
        Action::List => {
            let listed = if args.sandbox.is_some() { vec![sandbox] } else { workspace.try_sandboxes()? };
            let statuses = listed.iter().map(Sandbox::status).collect::<Result<Vec<_>, _>>()?;
            return list(&statuses, args.json);
        }
        Action::Stop => {
            sandbox.stop()?;
            name_the_others(&workspace);
            "stopped"
        }
        Action::Pause => sandbox.pause().map(|()| "paused")?,
        Action::Resume => sandbox.resume().map(|()| "resumed")?,
        Action::Fork { new } => sandbox.fork(new).map(|()| "forked")?,
        Action::Remove { yes } => remove(&sandbox, *yes)?,
    };
    if args.json {
        output::json(&json!({ "sandbox": sandbox.name(), "result": done }))?;
    } else {
        output::print(&format!("{}: {done}\n", sandbox.name()))?;
    }
    Ok(status::OK)
}

/// The name may have been mistyped or left out.
fn name_the_others(workspace: &Workspace) {
    for status in workspace.sandboxes().iter().flat_map(Sandbox::status) {
        if !matches!(status.state, SandboxState::Stopped | SandboxState::Expired) {
            output::notice(&format!("{0} is still up; `cofferdam sandbox stop --sandbox {0}` stops it", status.name));
        }
    }
}

fn remove(sandbox: &Sandbox<'_>, yes: bool) -> Result<&'static str> {
    let SandboxStatus { name, staged, kept, .. } = sandbox.status()?;
    if staged > 0 || !kept.is_empty() {
        let (staged, kept) = (count(staged as u64, "staged path"), count(kept.len() as u64, "kept change"));
        output::notice(&format!("removing {name} drops work that has not landed: {staged} and {kept}"));
        if !yes && output::ask("Remove it?")? == Some(false) {
            return Ok("kept");
        }
    }
    sandbox.remove()?;
    Ok("removed")
}

fn list(statuses: &[SandboxStatus], json: bool) -> Result<u8> {
    if json {
        output::json(&json!({ "sandboxes": statuses.iter().map(as_json).collect::<Vec<_>>() }))?;
        return Ok(status::OK);
    }
    let width = statuses.iter().map(|status| status.name.len()).max().unwrap_or(0);
    let mut text = String::from(if statuses.is_empty() { "this workspace has no sandbox yet\n" } else { "" });
    for status in statuses {
        let facts = [
            (status.commands > 0).then(|| count(status.commands as u64, "command")),
            (status.staged > 0).then(|| format!("{} staged", count(status.staged as u64, "path"))),
            status.is_clone.then(|| "on a clone".to_owned()),
            status
                .expires
                .and_then(|end| end.duration_since(SystemTime::now()).ok())
                .map(|left| format!("expires in {}", roughly(left))),
        ];
        let facts: Vec<String> = facts.into_iter().flatten().collect();
        writeln!(
            text,
            "{}",
            format!("{:width$}  {:7}  {}", status.name, word(status.state), facts.join(", ")).trim_end()
        )?;
        for Kept { id, command, since } in &status.kept {
            let age = since.and_then(|since| since.elapsed().ok()).map(|age| format!("{} ago", roughly(age)));
            let command: String =
                printable(command.as_deref().unwrap_or_default()).chars().take(LONGEST_SHOWN_COMMAND).collect();
            writeln!(text, "  kept {id}  {}  {command}", age.unwrap_or_default())?;
        }
    }
    output::print(&text)?;
    Ok(status::OK)
}

fn as_json(status: &SandboxStatus) -> Value {
    let time = |time: Option<SystemTime>| time.map(|time| humantime::format_rfc3339_seconds(time).to_string());
    let kept =
        status.kept.iter().map(|kept| json!({ "id": kept.id, "command": kept.command, "since": time(kept.since) }));
    json!({
        "name": status.name,
        "state": word(status.state),
        "commands": status.commands,
        "clone": status.is_clone,
        "expires": time(status.expires),
        "staged": status.staged,
        "kept": kept.collect::<Vec<_>>(),
    })
}

fn word(state: SandboxState) -> &'static str {
    match state {
        SandboxState::Running => "running",
        SandboxState::Idle => "idle",
        SandboxState::Paused => "paused",
        SandboxState::Stopped => "stopped",
        SandboxState::Expired => "expired",
    }
}

/// Its largest unit alone.
fn roughly(duration: Duration) -> String {
    let exact = humantime::format_duration(Duration::from_secs(duration.as_secs())).to_string();
    exact.split(' ').next().unwrap_or_default().to_owned()
}
