//! Answers one event of a harness. Standard output holds the reply and nothing else, or the harness ignores it.

use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use anyhow::{Result, anyhow};
use cofferdam_engine::harness::{self, Answer, Harness, Payload};

use crate::{output, status};

/// Shorter than the timeout that `install` gives the harness, which runs the call when that passes.
const DEADLINE: Duration = Duration::from_secs(50);

/// An error here becomes exit status 2 with the reason on stderr: the one refusal that every harness obeys.
pub fn run(harness: Harness) -> Result<u8> {
    harness::exit_after(DEADLINE, "cofferdam: error: no verdict came in time, so this is refused\n", status::ERROR);
    let payload = Payload::read(harness, io::stdin().lock())?;
    let program = std::env::args_os().next().unwrap_or_default();
    let answered =
        panic::catch_unwind(AssertUnwindSafe(|| harness::answer(harness, &payload, &program.to_string_lossy())));
    let answer =
        match answered.map_err(|_| anyhow!("an internal error; please report it")).and_then(|answer| Ok(answer?)) {
            Ok(answer) => answer,
            Err(error) if payload.holds_a_call() => return Err(error.context("this call is refused")),
            // No tool waits. A refusal would swallow the user's prompt, or keep the agent from ever stopping.
            Err(error) => {
                output::error(&error);
                Answer::Silence
            }
        };
    if let Some(reply) = payload.reply(answer) {
        writeln!(io::stdout(), "{reply}")?;
    }
    Ok(status::OK)
}
