//! `secrets`: a new credential in a file that git tracks or would add, or in a commit's message.
//!
//! Every file is searched, binary or not, so padding hides nothing. One that is too large to read escalates.

use std::collections::HashSet;

use cofferdam_core::{Commit, Decision, Finding, Tag};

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
    let kind = certain_in(&commit.subject).or_else(|| certain_in(&commit.body))?;
    Some(Finding::new(ID, Decision::Block, format!("{kind} is in a commit's message"), "Reword the message"))
}

pub(crate) fn check_tag(tag: &Tag) -> Option<Finding> {
    let message = format!("{} is in the message of the tag {}", certain_in(&tag.message)?, tag.name);
    Some(Finding::new(ID, Decision::Block, message, "Make the tag again without it, with `git tag --force`"))
}

/// The kind of the first credential that leaves no doubt.
fn certain_in(message: &str) -> Option<String> {
    let found =
        credentials::find(message.as_bytes()).into_iter().find(|found| found.confidence == Confidence::Certain)?;
    Some(found.kind.to_string())
}

fn too_large(subject: &Subject<'_>) -> Result<Vec<Finding>> {
    if subject.is_from_history()? {
        return Ok(Vec::new());
    }
    let message = format!("the file is too large to search for credentials (over {} MiB)", MAX_READ >> 20);
    let instead = "Keep it in a git-ignored folder, or have a person approve it or add it to this rule's `except`";
    Ok(vec![subject.finding(ID, Decision::Escalate, message, instead)])
}
