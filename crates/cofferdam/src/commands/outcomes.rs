//! `stats` and `receipt`.

use std::path::PathBuf;

use anyhow::Result;
use cofferdam_core::count;
use cofferdam_engine::traces::markdown;

use super::{staged, traces, workspace};
use crate::args::Format;
use crate::{output, status};

#[derive(clap::Args)]
pub struct StatsArgs {
    /// From this long ago, or from a time in UTC
    #[arg(long, value_name = "WHEN", value_parser = traces::moment, default_value = "30d")]
    since: i64,
    /// First record these review comments about drift, a JSON array; - reads standard input
    #[arg(long, value_name = "FILE")]
    import: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Args)]
pub struct ReceiptArgs {
    /// The branch that the pull request is for [default: the remote's default branch, main or master]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub fn stats(args: &StatsArgs) -> Result<u8> {
    let workspace = workspace()?;
    if let Some(file) = &args.import {
        let new = workspace.import_comments(&staged::read_input(file)?)?;
        output::notice(&format!("imported {}", count(new, "new comment")));
    }
    let stats = workspace.stats(args.since)?;
    if args.format.json { output::json(&stats) } else { output::print(&output::stats::text(&stats)) }?;
    Ok(status::OK)
}

pub fn receipt(args: &ReceiptArgs) -> Result<u8> {
    let receipt = workspace()?.receipt(args.base.as_deref())?;
    if args.format.json { output::json(&receipt) } else { output::print(&markdown::receipt(&receipt)) }?;
    Ok(status::OK)
}
