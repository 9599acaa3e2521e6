use std::io::{self, Read};

use anyhow::{Context, Result, ensure};
use cofferdam_core::{Proposal, Proposed, Verdict, as_plain_text};
use cofferdam_engine::{Decided, Workspace};
use serde::Serialize;

use crate::args::Format;
use crate::{output, status};

const MAX_ACTION_BYTES: u64 = 64 << 20;

#[derive(clap::Args)]
pub struct ExplainArgs {
    /// What the user wrote, which may lift a soft denial
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prompt: Option<String>,
    #[command(flatten)]
    format: Format,
    /// The shell command, as one argument. It is not run
    command: String,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    verdict: &'a Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    rewritten: Option<&'a Proposed>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    notes: &'a [String],
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unsandboxed: bool,
}

pub fn decide() -> Result<u8> {
    let mut text = Vec::new();
    io::stdin().take(MAX_ACTION_BYTES + 1).read_to_end(&mut text).context("cannot read the action")?;
    ensure!(text.len() as u64 <= MAX_ACTION_BYTES, "the action is larger than 64 MiB");
    let text = as_plain_text(&text).context("the action is not valid UTF-16")?;
    let proposal =
        serde_json::from_slice(&text).map_err(|error| cofferdam_engine::redact(&error.to_string()).into_owned());
    let proposal = proposal
        .map_err(anyhow::Error::msg)
        .context(r#"expected an action such as {"kind": "shell", "command": "ls"}"#)?;
    answer(&proposal, Workspace::decide, true)
}

pub fn explain(args: ExplainArgs) -> Result<u8> {
    answer(
        &Proposal { prompt: args.prompt, ..Proposed::Shell { command: args.command }.into() },
        Workspace::explain,
        args.format.json,
    )
}

fn answer(
    proposal: &Proposal,
    judge: fn(&Workspace, &Proposal) -> cofferdam_engine::Result<Decided>,
    as_json: bool,
) -> Result<u8> {
    let workspace = Workspace::open_to_judge(&proposal.cwd.clone().map_or_else(super::current_folder, Ok)?)?;
    let decided = judge(&workspace, proposal)?;
    output::notices(&workspace.policy()?.notices);
    let Decided { verdict, rewritten, notes, host_command, .. } = &decided;
    if as_json {
        output::json(&Report { verdict, rewritten: rewritten.as_ref(), notes, unsandboxed: host_command.is_some() })?;
    } else {
        output::print(&output::explanation::of(&decided))?;
    }
    Ok(status::of(verdict.decision))
}
