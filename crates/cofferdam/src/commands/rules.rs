use std::path::PathBuf;

use anyhow::Result;
use cofferdam_core::printable;
use cofferdam_engine::{PolicyEntry, Workspace};

use super::upkeep;
use crate::args::Format;
use crate::output::BOLD;
use crate::{output, status};

const WIDEST_COLUMN: usize = 40;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the policy in force, with the source of each entry
    List(Format),
    /// Show the rules that apply to a file, written for an agent
    For {
        path: PathBuf,
        #[command(flatten)]
        format: Format,
    },
    /// Judge each rule's own examples
    Test(Format),
    /// Show what today's policy would have stopped in past commits
    Replay {
        /// OLD..NEW, or OLD for all commits since
        range: String,
        #[command(flatten)]
        format: Format,
    },
}

pub fn run(command: &Command) -> Result<u8> {
    let workspace = Workspace::open_to_judge(&super::current_folder()?)?;
    match command {
        Command::List(format) => list(&workspace, *format),
        Command::For { path, format } => upkeep::rules_for(&workspace, path, *format),
        Command::Test(format) => upkeep::test(&workspace, *format),
        Command::Replay { range, format } => upkeep::replay(&workspace, range, *format),
    }
}

fn list(workspace: &Workspace, format: Format) -> Result<u8> {
    output::notices(&workspace.rule_warnings()?);
    let entries = workspace.policy_entries()?;
    output::notices(&workspace.policy()?.notices);
    if format.json { output::json(&entries) } else { output::print(&table(&entries)) }?;
    Ok(status::OK)
}

fn table(entries: &[PolicyEntry]) -> String {
    let width =
        entries.iter().map(|entry| entry.entry.len()).filter(|&width| width <= WIDEST_COLUMN).max().unwrap_or(0);
    let row = |entry: &PolicyEntry| {
        let row = format!("  {:8}  {:width$}  {}", entry.source, printable(&entry.entry), printable(&entry.about));
        format!("{}\n", row.trim_end())
    };
    let section =
        |rows: &[PolicyEntry]| format!("{BOLD}{}{BOLD:#}\n{}", rows[0].list, rows.iter().map(row).collect::<String>());
    entries.chunk_by(|a, b| a.list == b.list).map(section).collect::<Vec<_>>().join("\n")
}
