use anyhow::{Result, bail};
use cofferdam_core::count;
use serde_json::json;

use crate::args::Format;
use crate::{output, status};

#[derive(clap::Args)]
pub struct Args {
    /// Write it without asking
    #[arg(long)]
    yes: bool,
    /// Only print it
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    #[command(flatten)]
    format: Format,
}

pub fn run(args: &Args) -> Result<u8> {
    let workspace = super::workspace()?;
    if !args.dry_run && workspace.policy_file().symlink_metadata().is_ok() {
        bail!("cofferdam.toml exists already; `cofferdam init --dry-run` prints what would be learned today");
    }
    let proposal = workspace.propose_policy()?;
    if !args.format.json {
        output::print(&(output::printable_lines(&proposal.policy) + "\n"))?;
    }
    let is_written = match if args.dry_run || args.yes { Some(args.yes) } else { output::ask("Write it?")? } {
        Some(answer) => answer,
        None => bail!("writing a policy needs a person: run this in a terminal, or pass --yes"),
    };
    if is_written {
        workspace.write_policy(&proposal)?;
        output::notice(&format!("wrote cofferdam.toml, with {}", count(proposal.rules.len() as u64, "rule")));
        super::network::offer_registries(&workspace, !args.yes)?;
    }
    if args.format.json {
        output::json(&json!({ "written": is_written, "proposal": proposal }))?;
    }
    Ok(status::OK)
}
