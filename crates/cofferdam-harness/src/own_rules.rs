//! A harness checks its user's rules against the rewritten command, where they no longer match. So they are applied
//! here, to the original.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{Harness, Payload, Result};

/// Ordered from the mildest to the strictest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ruling {
    NoObjection,
    Ask,
    /// Only the harness can apply its rules, for this reason. It must see the original command.
    LeaveAlone(String),
    /// With the user's reason, or else the rule's file.
    Deny(String),
}

pub struct Question<'a> {
    pub home: &'a Path,
    pub workspace: &'a Path,
    pub command: &'a str,
    /// The words of each program that the command would run. Asked for only if there is a rule.
    pub parts: &'a dyn Fn() -> Vec<Vec<String>>,
}

pub fn ruling(harness: Harness, question: &Question<'_>) -> Result<Ruling> {
    harness.adapter().ruling(question)
}

/// Whether the session's own sandbox is the stricter one, so that its commands must stay in it.
pub fn confines_more_than_a_transaction(payload: &Payload) -> bool {
    payload.harness.adapter().confines_more_than_a_transaction(payload)
}

/// Leaves out the file that cofferdam installs.
pub(crate) fn files_in(folder: &Path, ending: &'static str) -> impl Iterator<Item = PathBuf> + use<> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(move |path| {
        path.extension().is_some_and(|own| own == ending) && path.file_stem().is_some_and(|stem| stem != "cofferdam")
    })
}
