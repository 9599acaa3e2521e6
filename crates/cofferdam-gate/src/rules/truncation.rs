//! `truncation`: a file that was not written out whole. Such a file often still parses.
//!
//! A placeholder for the missing part, or a Markdown fence around the file, is never meant, and blocks. Losing most of
//! a long file may be meant, and escalates. So does losing many files, which is in `mass_deletion`.

use cofferdam_core::{Decision, Finding};

use super::placeholder::{self, Certainty};
use crate::error::Result;
use crate::places::{Place, says_generated};
use crate::snippet::point_at;
use crate::subject::{Subject, Violation};
use crate::version::{Version, fingerprint, lines_with_offsets, written_lines};

pub(crate) const ID: &str = "truncation";

/// In lines that are not blank.
const LONG_FILE: usize = 100;
/// A long file with less than this share of its text left, there or elsewhere, is mostly gone.
const MIN_PERCENT_LEFT: usize = 40;

pub(crate) fn check(subject: &Subject<'_>) -> Result<Vec<Finding>> {
    let place = Place::of(subject.path());
    if !subject.has_new_content() || place.is_vendored() || place.is_generated() || place.is_lockfile() {
        return Ok(Vec::new());
    }
    let mut findings = Vec::new();
    if !place.is_fixture() {
        findings.extend(placeholders(subject, &place)?);
        findings.extend(fence(subject, &place)?);
    }
    if findings.is_empty() {
        findings.extend(shrinkage(subject)?);
    }
    Ok(findings)
}

fn placeholders(subject: &Subject<'_>, place: &Place) -> Result<Vec<Finding>> {
    let text = subject.after.text()?;
    if !text.lines().any(|line| placeholder::recognise(line).is_some()) {
        return Ok(Vec::new());
    }
    let [had, has] = [subject.before.text()?, text].map(|text| written_lines(text).count());
    let lost_lines = had > has + 1;
    // Documentation leaves code out of its examples all the time.
    if place.is_prose() && !lost_lines {
        return Ok(Vec::new());
    }
    let needed = match lost_lines {
        true if 2 * had > 3 * has && !place.is_prose() => Certainty::Faint,
        true => Certainty::Possible,
        false => Certainty::Certain,
    };
    let offsets = subject.introduced(|version| {
        let lines =
            lines_with_offsets(version.text()?).filter(|(_, line)| placeholder::recognise(line) >= Some(needed));
        let violation = |(offset, line): (usize, &str)| Violation {
            identity: fingerprint(line.trim()),
            detail: offset + line.len() - line.trim_start().len(),
        };
        Ok(lines.map(violation).collect())
    })?;
    let message = "a placeholder stands where the file's own text should be";
    let finding =
        subject.finding(ID, Decision::Block, message, "Write the file out in full, or edit only the lines that change");
    Ok(offsets.into_iter().map(|offset| point_at(finding.clone(), text.as_bytes(), offset)).collect())
}

fn fence(subject: &Subject<'_>, place: &Place) -> Result<Option<Finding>> {
    let offsets = subject.introduced(|version| {
        let offset = opening_fence(version.text()?, place);
        Ok(offset.map(|detail| Violation { identity: fingerprint(detail), detail }).into_iter().collect())
    })?;
    let Some(&offset) = offsets.first() else { return Ok(None) };
    let message = "the file is wrapped in a Markdown code fence";
    let finding = subject.finding(ID, Decision::Block, message, "Write the content alone, without the ``` lines");
    Ok(Some(point_at(finding, subject.after.text()?.as_bytes(), offset)))
}

fn opening_fence(text: &str, place: &Place) -> Option<usize> {
    let (offset, first) = lines_with_offsets(text).find(|(_, line)| !line.trim().is_empty())?;
    let language = first.trim_end().strip_prefix("```")?.trim_start_matches('`');
    let is_closed = text.trim_end().ends_with("\n```");
    let is_wrapped = match place.name().rsplit_once('.') {
        Some((_, "md" | "markdown" | "mdx")) => is_closed && matches!(language, "md" | "markdown" | "mdx"),
        _ if place.name().starts_with("requirements") || place.name() == "cmakelists.txt" => true,
        _ => !place.is_prose() && !place.is_in_templates() && !place.name().starts_with("readme"),
    };
    is_wrapped.then_some(offset)
}

fn shrinkage(subject: &Subject<'_>) -> Result<Option<Finding>> {
    // Sizes settle it for nearly every edit, without reading the old file.
    let (Some(old_size), Some(size)) = (subject.before.size(), subject.after.size()) else { return Ok(None) };
    if size > old_size / 4 * 3 {
        return Ok(None);
    }
    let old = subject.before.text()?;
    let old_lines = written_lines(old).count();
    let is_mostly_gone = |left: usize| 100 * left < MIN_PERCENT_LEFT * weight(old);
    let lacks_most = |version: &Version<'_>| Ok(is_mostly_gone(weight(version.text()?)));
    if old_lines < LONG_FILE || says_generated(old) || !lacks_most(&subject.after)? {
        return Ok(None);
    }
    let text = subject.after.text()?;
    let (kept, added) = (subject.after.lines()?, subject.diff.added_lines()?);
    let has_moved = |line: &&str| added.contains(&fingerprint(line)) && !kept.contains(&fingerprint(line));
    let moved: usize = written_lines(old).filter(has_moved).map(weight).sum();
    if !is_mostly_gone(weight(text) + moved) || subject.lost_in_history(lacks_most)? {
        return Ok(None);
    }
    let (from, to) = (old.lines().count(), text.lines().count());
    let message = format!("most of the file is gone, from {from} lines to {to}, and was not moved elsewhere");
    let instead = "Put back what was lost. If the removal is meant, have a person approve it";
    Ok(Some(subject.finding(ID, Decision::Escalate, message, instead)))
}

/// How much is written, however it is laid out.
fn weight(text: &str) -> usize {
    text.bytes().filter(|byte| !byte.is_ascii_whitespace()).count()
}
