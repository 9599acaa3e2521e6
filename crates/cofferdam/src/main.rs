//! The command line: parse, call the engine, print.

mod args;
mod commands;
mod output;
mod status;

use std::panic;
use std::process::ExitCode;

use clap::Parser;

use crate::args::Cli;

fn main() -> ExitCode {
    // `run` passes its command's status on, so its own errors need one that commands don't use.
    let is_run = std::env::args_os().nth(1).is_some_and(|word| word == "run");
    let own_error = if is_run { status::RUN_ERROR } else { status::ERROR };
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(usage) => {
            let _ = usage.print();
            return ExitCode::from(if usage.use_stderr() { own_error } else { 0 });
        }
    };
    ExitCode::from(match panic::catch_unwind(|| commands::dispatch(cli.command)) {
        Ok(Ok(status)) => status,
        Ok(Err(error)) => {
            output::error(&error);
            own_error
        }
        Err(_) => own_error,
    })
}
