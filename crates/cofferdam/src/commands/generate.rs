use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use crate::args::Cli;
use crate::{output, status};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a shell's completion script
    Completions { shell: Shell },
    /// Write a man page for each command
    Man { folder: PathBuf },
    /// Print the JSON Schema of a policy file, for editors
    Schema,
}

pub fn run(command: &Command) -> Result<u8> {
    match command {
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut public_commands(), "cofferdam", &mut script);
            output::print(&String::from_utf8(script)?)?;
        }
        Command::Man { folder } => std::fs::create_dir_all(folder)
            .and_then(|()| clap_mangen::generate_to(public_commands(), folder))
            .with_context(|| format!("cannot write the pages into {}", folder.display()))?,
        Command::Schema => output::json(&cofferdam_engine::policy_schema())?,
    }
    Ok(status::OK)
}

/// A completion script would offer the hidden ones too.
fn public_commands() -> clap::Command {
    let all = Cli::command();
    let public = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let root = clap::Command::new("cofferdam").version(env!("CARGO_PKG_VERSION")).disable_help_subcommand(true);
    root.about(all.get_about().cloned().unwrap_or_default())
        .after_help(all.get_after_help().cloned().unwrap_or_default())
        .subcommand_required(true)
        .subcommands(public)
}
