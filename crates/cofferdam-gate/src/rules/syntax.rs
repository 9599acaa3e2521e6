//! `syntax`: a file that no longer parses.
//!
//! A file that did not parse before is left alone, and so are fixtures, templates, and vendored or generated files.

use cofferdam_code::{Language, Limit, MAX_BYTES, Problem, SyntaxError};
use cofferdam_core::{Decision, Finding};

use super::template;
use crate::error::Result;
use crate::places::{Place, says_generated};
use crate::snippet::point_at;
use crate::subject::{Subject, Violation};
use crate::version::{Version, fingerprint, lines_with_offsets};

pub(crate) const ID: &str = "syntax";

/// How a file starts that has a source file's name and something else in it: a pointer of Git LFS, an encrypted
/// file, or the metadata that macOS puts in `._name`.
const STAND_INS: [&[u8]; 4] = [b"version https://git-lfs", b"\0GITCRYPT", b"$ANSIBLE_VAULT", b"\0\x05\x16\x07"];

pub(crate) fn check(subject: &Subject<'_>) -> Result<Vec<Finding>> {
    let Some(language) = language_of(&subject.after) else { return Ok(Vec::new()) };
    let place = Place::of(subject.path());
    if !subject.has_new_content()
        || subject.unmerged
        || place.is_vendored()
        || place.is_generated()
        || place.is_fixture()
    {
        return Ok(Vec::new());
    }
    let Some(problem) = problem_of(&subject.after)? else { return Ok(Vec::new()) };
    if is_exempt(subject, &place, language, &problem)? || was_broken(subject)? {
        return Ok(Vec::new());
    }
    // The file and its origin parsed, so only history is left to ask, and there only the very same error counts.
    let introduced = subject.introduced(|version| {
        let found = match version.entry == subject.after.entry {
            true => Some(problem.clone()),
            false if version.entry == subject.before.entry => None,
            false => problem_of(version)?,
        };
        found.map(|found| Ok(Violation { identity: identity(version, &found)?, detail: found })).into_iter().collect()
    })?;
    introduced.iter().map(|problem| finding(subject, language, problem)).collect()
}

fn language_of(version: &Version<'_>) -> Option<Language> {
    Language::of(&version.path.to_str_lossy())
}

fn problem_of(version: &Version<'_>) -> Result<Option<Problem>> {
    let Some(language) = language_of(version) else { return Ok(None) };
    if is_something_else(version.bytes()?) {
        return Ok(None);
    }
    if version.size() > Some(MAX_BYTES) {
        return Ok(Some(Limit::Size.into()));
    }
    Ok(language.check(version.decoded()?).err())
}

fn is_something_else(bytes: &[u8]) -> bool {
    // An MPEG transport stream, the other `.ts`, is made of 188-byte packets that start with `G`.
    let is_video = bytes.len() >= 3 * 188 && bytes.iter().step_by(188).take(8).all(|&byte| byte == b'G');
    is_video || STAND_INS.iter().any(|start| bytes.starts_with(start))
}

/// A file that was ordinary source can't excuse itself by saying that it is generated.
fn is_exempt(subject: &Subject<'_>, place: &Place, language: Language, problem: &Problem) -> Result<bool> {
    let is_new = subject.before.size().is_none_or(|size| size == 0);
    let text = subject.after.text()?;
    if !place.is_lockfile() && says_generated(if is_new { text } else { subject.before.text()? }) {
        return Ok(true);
    }
    let Problem::Invalid(error) = problem else { return Ok(false) };
    Ok(template::explains(text, line_of(text, error).1, language, place, is_new))
}

fn was_broken(subject: &Subject<'_>) -> Result<bool> {
    if problem_of(&subject.before)?.is_some() {
        return Ok(true);
    }
    let Some(origin) = subject.origin()? else { return Ok(false) };
    Ok(problem_of(&subject.diff.before(origin))?.is_some())
}

fn identity(version: &Version<'_>, problem: &Problem) -> Result<u64> {
    Ok(match problem {
        Problem::Invalid(error) => fingerprint((&error.message, line_of(version.decoded()?, error).1.trim())),
        Problem::Unchecked(_) => fingerprint(&version.entry),
    })
}

fn line_of<'t>(text: &'t str, error: &SyntaxError) -> (usize, &'t str) {
    lines_with_offsets(text).take(error.line).last().unwrap_or_default()
}

fn finding(subject: &Subject<'_>, language: Language, problem: &Problem) -> Result<Finding> {
    match problem {
        Problem::Invalid(error) => {
            let text = subject.after.decoded()?;
            let (start, line) = line_of(text, error);
            let within = line.char_indices().nth(error.column - 1).map_or(line.len(), |(offset, _)| offset);
            let message = format!("not valid {language}: {}", error.message);
            let instead = "Fix the error. A file that is meant to be broken belongs in a `fixtures` folder";
            Ok(point_at(subject.finding(ID, Decision::Block, message, instead), text.as_bytes(), start + within))
        }
        Problem::Unchecked(limit) => {
            let instead = "Split or simplify the file, or have a person approve it or add it to this rule's `except`";
            Ok(subject.finding(ID, Decision::Escalate, format!("this {language} file is {limit}"), instead))
        }
    }
}
