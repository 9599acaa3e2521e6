//! Tells what a shell command would run: each program, with its arguments, folder and redirections.
//!
//! Nothing is run and nothing is read. Every branch counts as taken, variables that the command sets are followed,
//! and whatever can't be known from the text stays marked as unknown in its [`Word`].

mod args;
mod builtins;
mod call;
mod case_patterns;
mod expand;
mod git;
mod inline;
mod launch;
mod mounts;
mod output;
mod parse;
mod scope;
mod search;
#[cfg(test)]
mod tests;
mod walk;
mod word;
mod wrappers;

pub use args::{Args, listed};
pub use call::{Call, Machine, Redirect, Script};
pub use mounts::Mount;
pub use parse::ShellError;
pub use word::{Form, Word};

/// Where a command starts. Every path is absolute.
#[derive(Clone, Copy, Debug)]
pub struct Start<'a> {
    pub folder: &'a str,
    pub home: &'a str,
    pub workspace: &'a str,
}

pub fn read(command: &str, start: Start<'_>) -> Result<Script, ShellError> {
    walk(command, start).or_else(|error| {
        let respelt = case_patterns::bracketed(command).filter(|_| matches!(error, ShellError::Syntax(_)));
        respelt.and_then(|respelt| walk(&respelt, start).ok()).ok_or(error)
    })
}

fn walk(command: &str, start: Start<'_>) -> Result<Script, ShellError> {
    // The parser unwraps in places, and a command that trips it must still get an answer.
    std::panic::catch_unwind(|| walk::Walker::read(command, start))
        .unwrap_or_else(|_| Err(ShellError::Syntax("the parser gave up".into())))
}
