//! Stands in for an agent's shell, and makes each command a transaction.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use clap::CommandFactory;
use cofferdam_engine::harness::shell::PREFIX_VARIABLE;
use cofferdam_engine::harness::{self, AgentCommand, Dispatch, Harness, Ran, Session};

use super::{hook, run};
use crate::args::Cli;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    harness: Harness,
    session: String,
    #[arg(last = true, required = true)]
    command: String,
}

/// For a command that the hook has rewritten.
pub fn run(args: &Args) -> Result<u8> {
    transact(args.harness, &args.session, &AgentCommand::Plain(&args.command))
}

/// The script, if Claude Code has called this program as its shell prefix. A prefix can have no arguments of its own.
pub fn claude_codes_script() -> Option<String> {
    let is_prefix = env::var_os(PREFIX_VARIABLE).is_some_and(|prefix| Path::new(&prefix).ends_with("cofferdam"));
    let [_, script] = <[OsString; 2]>::try_from(is_prefix.then(|| env::args_os().collect::<Vec<_>>())?).ok()?;
    let is_ours =
        |word: &str| word.starts_with('-') || word == "help" || Cli::command().find_subcommand(word).is_some();
    script.into_string().ok().filter(|script| script.contains(' ') || !is_ours(script))
}

pub fn run_for_claude_code(text: &str) -> Result<u8> {
    match Dispatch::of(text) {
        Dispatch::Transaction(script, session) => {
            transact(Harness::ClaudeCode, &session, &AgentCommand::Claude(&script))
        }
        Dispatch::Hook => hook::run(Harness::ClaudeCode).or_else(|error| {
            output::error(&error);
            Ok(crate::status::ERROR)
        }),
        Dispatch::Plain(mut command) => replace_process(&mut command),
    }
}

fn transact(harness: Harness, session: &str, command: &AgentCommand<'_>) -> Result<u8> {
    let folder = super::current_folder()?;
    match Session::open(harness, session, &folder)?.run(command, folder.clone())? {
        Ran::Command(report) => {
            let advice =
                run::Advice { if_refused: harness::after_transaction, if_unfinished: harness::after_interruption };
            run::tell(&report, "the shell", None, &advice);
            Ok(run::exit_status(&report))
        }
        Ran::Said(text) => Ok(output::print(&text).map(|()| crate::status::OK)?),
        Ran::Query { workspace, mut words } => {
            // It runs at the workspace's top, and the agent's path starts where the agent is.
            if words.iter().find(|word| *word != "--json").is_some_and(|word| word == "rules")
                && let Some(path) = words.iter_mut().rfind(|word| *word != "--json")
            {
                *path = folder.join(&path).to_string_lossy().into_owned();
            }
            let mut own = Command::new("/proc/self/exe");
            own.arg0("cofferdam").args(words).current_dir(workspace);
            replace_process(own.env("COFFERDAM_PAGER", "").env_remove(PREFIX_VARIABLE))
        }
    }
}

fn replace_process(command: &mut Command) -> Result<u8> {
    Err(command.exec()).with_context(|| format!("cannot start {}", command.get_program().display()))
}
