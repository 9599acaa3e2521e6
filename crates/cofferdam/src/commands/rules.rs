use anyhow::Result;
use cofferdam_core::printable;
use cofferdam_engine::{PolicyEntry, Workspace};

use crate::args::Format;
use crate::output::BOLD;
use crate::{output, status};

const WIDEST_COLUMN: usize = 40;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the policy in force, with the source of each entry
    List(Format),
}

pub fn run(command: &Command) -> Result<u8> {
    let Command::List(format) = command;
    let workspace = Workspace::open_to_judge(&super::current_folder()?)?;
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
