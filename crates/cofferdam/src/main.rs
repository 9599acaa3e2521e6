//! The command line: parse, call the engine, print.

mod args;
mod commands;
mod output;
mod status;

use std::panic::{self, UnwindSafe};
use std::process::ExitCode;

use clap::Parser;
use cofferdam_engine::harness::shell::{ASKING_WRAPPER, WRAPPER};
use cofferdam_engine::keeper::KEEPER_COMMAND;
use cofferdam_engine::provider;

use crate::args::Cli;

fn main() -> ExitCode {
    if let Some(script) = commands::shell::claude_codes_script() {
        return finish(status::RUN_ERROR, || commands::shell::run_for_claude_code(&script));
    }
    if let Some(play) = std::env::args_os().nth(1).and_then(|word| provider::role(&word)) {
        let words: Vec<_> = std::env::args_os().skip(2).collect();
        return finish(status::RUN_ERROR, || Ok(play(&words).map(|()| status::OK)?));
    }
    // A keeper stays for a long time, and the parser's code would stay mapped with it.
    if let [_, word, workspace, sandbox] = &Vec::from_iter(std::env::args_os().take(5))[..]
        && word == KEEPER_COMMAND
    {
        return finish(status::ERROR, || commands::keep(workspace.as_ref(), &sandbox.to_string_lossy()));
    }
    // `run` passes its command's status on, so its own errors need one that commands don't use.
    let is_run =
        std::env::args_os().nth(1).is_some_and(|word| word == "run" || word == WRAPPER || word == ASKING_WRAPPER);
    let own_error = if is_run { status::RUN_ERROR } else { status::ERROR };
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(usage) => {
            let _ = usage.print();
            return ExitCode::from(if usage.use_stderr() { own_error } else { 0 });
        }
    };
    finish(own_error, || commands::dispatch(cli.command))
}

fn finish(own_error: u8, work: impl FnOnce() -> anyhow::Result<u8> + UnwindSafe) -> ExitCode {
    ExitCode::from(match panic::catch_unwind(work) {
        Ok(Ok(status)) => status,
        Ok(Err(error)) => {
            output::error(&error);
            own_error
        }
        Err(_) => own_error,
    })
}
