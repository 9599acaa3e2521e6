//! `secrets`: a new credential in a file that git tracks or would add, or in a commit's message.
//!
//! Every file is searched, binary or not, so padding hides nothing. One that is too large to read escalates.

use std::collections::HashSet;

use cofferdam_core::{Commit, Decision, Finding};

use crate::credentials::{self, Confidence, Credential};
use crate::error::Result;
use crate::places::Place;
use crate::snippet::point_at;
use crate::subject::{Subject, Violation};
use crate::version::MAX_READ;

pub(crate) const ID: &str = "secrets";

pub(crate) fn check(subject: &Subject<'_>) -> Result<Vec<Finding>> {
    if !subject.has_new_content() || subject.diff.old_file(&subject.after).is_some() {
        return Ok(Vec::new());
    }
    if subject.after.size() > Some(MAX_READ) {
        return too_large(subject);
    }
    let place = Place::of(subject.path());
    let is_made_up_here = place.is_illustrative() || place.is_vendored() || place.is_lockfile();
    let needed = if is_made_up_here { Confidence::Certain } else { Confidence::Likely };
    let introduced = subject.introduced(|version| {
        let mut seen = HashSet::new();
        let mut violations = Vec::new();
        for found in credentials::find(version.searchable()?).filter(|found| found.confidence >= needed) {
            if seen.insert(found.identity) && !subject.diff.old_secrets()?.contains(&found.identity) {
                violations.push(Violation { identity: found.identity, detail: found });
            }
        }
        Ok(violations)
    })?;
    let content = subject.after.searchable()?;
    let instead = "Take it out, and read it from an environment variable or a git-ignored file. \
                   A stand-in for tests or docs passes if it contains EXAMPLE";
    let finding = |found: Credential| {
        let finding = subject.finding(ID, Decision::Block, format!("{} would be committed", found.kind), instead);
        point_at(finding, content, found.span.start)
    };
    Ok(introduced.into_iter().map(finding).collect())
}

pub(crate) fn check_message(commit: &Commit) -> Option<Finding> {
    let mut all = [&commit.subject, &commit.body].into_iter().flat_map(|text| credentials::find(text.as_bytes()));
    let found = all.find(|found| found.confidence == Confidence::Certain)?;
    Some(Finding::new(ID, Decision::Block, format!("{} is in a commit's message", found.kind), "Reword the message"))
}

fn too_large(subject: &Subject<'_>) -> Result<Vec<Finding>> {
    if subject.is_from_history()? {
        return Ok(Vec::new());
    }
    let message = format!("the file is too large to search for credentials (over {} MiB)", MAX_READ >> 20);
    let instead = "Keep it in a git-ignored folder, or have a person approve it or add it to this rule's `except`";
    Ok(vec![subject.finding(ID, Decision::Escalate, message, instead)])
}
