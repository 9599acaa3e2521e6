//! What keeps a parser from crashing or hanging the process.

use std::panic::{UnwindSafe, catch_unwind};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::Problem;

/// The largest file that is parsed.
pub const MAX_BYTES: u64 = 64 << 20;

/// Some parsers backtrack, and a few lines can be built that keep them at it for ever.
pub(crate) const MAX_TIME: Duration = Duration::from_secs(if cfg!(debug_assertions) { 60 } else { 10 });

/// A byte opens at most one level, and no parser spends more than this on a level, even unoptimised.
const STACK_PER_BYTE: usize = 64 << 10;
const MIN_STACK: usize = 1 << 20;
/// Address space, of which only the part in use takes memory. It holds whatever `Nesting` lets through.
const MAX_STACK: usize = 1 << 30;

/// Why a text could not be checked. The message completes "it is".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    #[error("too large to check (over {} MiB)", MAX_BYTES >> 20)]
    Size,
    #[error("too deeply nested to check")]
    Depth,
    #[error("too complex to check in {} seconds", MAX_TIME.as_secs())]
    Time,
    #[error("not possible to check ({0})")]
    Failure(String),
}

/// Runs a recursive parser on a stack of its own. One that overruns its time is left behind, as a thread can't be ended.
pub(crate) fn isolated<T: Send + 'static>(
    text: &str,
    parse: impl FnOnce(&str) -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    let stack = stack_for(text);
    let text = text.to_owned();
    let (sender, receiver) = mpsc::channel();
    let parser = thread::Builder::new()
        .stack_size(stack)
        .spawn(move || drop(sender.send(parse(&text))))
        .map_err(|cause| Limit::Failure(format!("the parser did not start: {cause}")))?;
    match receiver.recv_timeout(MAX_TIME) {
        Err(RecvTimeoutError::Timeout) => Err(Limit::Time.into()),
        answer => match (parser.join(), answer) {
            (Ok(()), Ok(outcome)) => outcome,
            _ => Err(crash()),
        },
    }
}

/// Like [`isolated`], for a parser that always ends in linear time. It is spared the cost of a thread.
pub(crate) fn on_large_stack<T>(
    text: &str,
    parse: impl FnOnce(&str) -> Result<T, Problem> + UnwindSafe,
) -> Result<T, Problem> {
    catch_unwind(|| stacker::grow(stack_for(text), || parse(text))).unwrap_or_else(|_| Err(crash()))
}

fn stack_for(text: &str) -> usize {
    text.len().saturating_mul(STACK_PER_BYTE).clamp(MIN_STACK, MAX_STACK)
}

fn crash() -> Problem {
    Limit::Failure("the parser crashed".to_owned()).into()
}
