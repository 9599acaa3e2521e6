//! `license-header`: a file loses the copyright notice or the licence statement at its top.
//!
//! Rewording passes: a new year, another holder, or an SPDX line in place of the long form. So does deleting the file.

use cofferdam_core::{Decision, Finding};

use crate::diff::is_deletion;
use crate::error::Result;
use crate::places::Place;
use crate::subject::Subject;
use crate::version::Version;

pub(crate) const ID: &str = "license-header";

const HEADER_LINES: usize = 30;
/// How far down a header may be pushed by what is put above it.
const SEARCHED_LINES: usize = 200;

#[rustfmt::skip]
const LICENCE_PHRASES: [&str; 13] = [
    "@license", "apache license", "general public license", "licence:", "license:", "licensed to ", "licensed under",
    "mit license", "mozilla public", "permission is hereby granted", "redistribution and use in source",
    "source code is governed by", "spdx-license-identifier",
];

#[derive(Clone, Copy)]
enum Part {
    Copyright,
    Licence,
}

pub(crate) fn check(subject: &Subject<'_>) -> Result<Vec<Finding>> {
    let place = Place::of(subject.path());
    if !subject.has_new_content() || place.is_vendored() || place.is_generated() || place.is_lockfile() {
        return Ok(Vec::new());
    }
    let renamed = renamed_from(subject)?;
    let old = renamed.as_ref().unwrap_or(&subject.before).text()?;
    for part in [Part::Copyright, Part::Licence] {
        let Some(line) = old.lines().take(HEADER_LINES).find(|line| part.is_stated_in(line, &place)) else { continue };
        let lacks = |version: &Version<'_>| {
            Ok(!version.text()?.lines().take(SEARCHED_LINES).any(|line| part.is_mentioned_in(line)))
        };
        if lacks(&subject.after)? && !subject.lost_in_history(lacks)? {
            let message = format!("the licence header is removed; it had `{}`", line.trim());
            let finding = subject.finding(ID, Decision::Block, message, "Put the header back at the top of the file");
            return Ok(vec![Finding { line: Some(1), ..finding }]);
        }
    }
    Ok(Vec::new())
}

/// The deleted file that this new one mostly is.
fn renamed_from<'a>(subject: &Subject<'a>) -> Result<Option<Version<'a>>> {
    if subject.before.entry.is_some() || !subject.diff.deletes || subject.diff.old_file(&subject.after).is_some() {
        return Ok(None);
    }
    let Some((origin, shared)) = subject.diff.most_similar(&subject.after)? else { return Ok(None) };
    let old = subject.diff.before(origin);
    let is_rename = is_deletion(origin) && 2 * shared >= old.lines()?.len().max(subject.after.lines()?.len());
    Ok(is_rename.then_some(old))
}

impl Part {
    /// Strict, for finding a header: code and prose that merely speak of licences are none.
    fn is_stated_in(self, line: &str, place: &Place) -> bool {
        let line = line.trim_start();
        let said = line.trim_start_matches(|c: char| c.is_ascii_punctuation() && c != '@' || c.is_whitespace());
        let marks: &[&str] = if place.is_prose() {
            &["<!--", ".. "]
        } else {
            &["#", "//", "/*", "*", "--", ";", "%", "<!--", "\"\"\"", "(*"]
        };
        let is_comment = marks.iter().any(|mark| line.starts_with(mark));
        match self {
            Self::Copyright => {
                let is_notice = ["Copyright ", "COPYRIGHT ", "SPDX-FileCopyrightText", "©", "@copyright"]
                    .iter()
                    .any(|start| said.starts_with(start));
                is_notice && (is_comment || said.contains(|c: char| c.is_ascii_digit()) && !said.contains('='))
            }
            Self::Licence => {
                let said = said.to_ascii_lowercase();
                is_comment && LICENCE_PHRASES.iter().any(|phrase| said.contains(phrase))
            }
        }
    }

    /// Loose, for finding that it is still there in some form.
    fn is_mentioned_in(self, line: &str) -> bool {
        let line = line.to_ascii_lowercase();
        match self {
            Self::Copyright => line.contains("copyright") || line.contains('©') || line.contains("(c) 2"),
            Self::Licence => {
                LICENCE_PHRASES.iter().chain(&[" license", " licence"]).any(|phrase| line.contains(phrase))
            }
        }
    }
}
