//! The hidden commands that git and the proxy run, to fetch, push and sign for a sandbox.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use cofferdam_engine::{Workspace, network};

use crate::{output, status};

#[derive(Subcommand)]
pub enum Command {
    /// Inside: git's remote helper
    Helper { remote: String, url: Option<OsString> },
    /// Inside: git's signing program
    Sign { program: String, arguments: Vec<OsString> },
    /// On the host: one request
    Serve { workspace: PathBuf },
    /// On the host: the hook of a remote's mirror
    Judge { workspace: PathBuf, remote: String },
}

pub fn run(command: Command) -> Result<u8> {
    match command {
        Command::Helper { remote, url: _ } => network::remote_helper(&remote)?,
        Command::Sign { program, arguments } => network::signing_program(&program, &arguments)?,
        Command::Serve { workspace } => Workspace::open(&workspace)?.serve_relay()?,
        Command::Judge { workspace, remote } => {
            let verdict = Workspace::open(&workspace)?.relay_push(&remote, &io::read_to_string(io::stdin())?)?;
            if !verdict.allows() {
                output::tell(&output::verdict::refusal_with(&verdict, " Nothing was pushed."));
                return Ok(status::ERROR);
            }
        }
    }
    Ok(status::OK)
}
