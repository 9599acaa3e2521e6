//! `conflict-markers`: the marks of a merge that was not finished.
//!
//! A line of equals signs is also a heading, so only the first and last marker count. Either counts alone, since a
//! careless resolution often leaves one behind.

use cofferdam_code::Language;
use cofferdam_core::{Decision, Finding};

use crate::error::Result;
use crate::places::Place;
use crate::snippet::point_at;
use crate::subject::{Subject, Violation};
use crate::version::{Version, fingerprint, lines_with_offsets};

pub(crate) const ID: &str = "conflict-markers";

const OPENING: &str = "<<<<<<<";
const CLOSING: &str = ">>>>>>>";

pub(crate) fn check(subject: &Subject<'_>) -> Result<Vec<Finding>> {
    if !subject.has_new_content() || subject.unmerged {
        return Ok(Vec::new());
    }
    // An edit within an old conflict makes no new one.
    let count = conflicts(&subject.after)?.len();
    if count == 0 || count <= conflicts(&subject.before)?.len() {
        return Ok(Vec::new());
    }
    let text = subject.after.text()?;
    if is_test_data(subject, text) {
        return Ok(Vec::new());
    }
    let instead = "Keep the lines that belong, and delete the `<<<<<<<`, `=======` and `>>>>>>>` lines";
    let finding = subject.finding(ID, Decision::Block, "a merge conflict marker is left in the file", instead);
    Ok(subject.introduced(conflicts)?.into_iter().map(|at| point_at(finding.clone(), text.as_bytes(), at)).collect())
}

/// In a test that parses, markers are within a string, where a test of merging has them on purpose.
fn is_test_data(subject: &Subject<'_>, text: &str) -> bool {
    let language = Language::of(&subject.path().to_str_lossy()).filter(|&language| language != Language::Yaml);
    Place::of(subject.path()).is_illustrative() && language.is_some_and(|language| language.check(text).is_ok())
}

/// Each conflict or stray marker, by its offset.
fn conflicts(version: &Version<'_>) -> Result<Vec<Violation<usize>>> {
    let text = version.text()?;
    if !text.contains(OPENING) && !text.contains(CLOSING) {
        return Ok(Vec::new());
    }
    let may_show_examples = Place::of(version.path).is_prose() && text.to_ascii_lowercase().contains("conflict");
    let mut found = Vec::new();
    let (mut in_example, mut open) = (false, None);
    for (offset, line) in lines_with_offsets(text) {
        let stray = Violation { identity: fingerprint(line), detail: offset };
        if may_show_examples && open.is_none() && line.starts_with("```") {
            in_example = !in_example;
        } else if in_example {
            continue;
        } else if let Some(label) = label_after(OPENING, line) {
            open = Some((offset, !label.is_empty()));
            found.extend((!label.is_empty()).then_some(stray));
        } else if let Some(label) = label_after(CLOSING, line) {
            match open.take() {
                Some((start, was_noted)) => {
                    found.truncate(found.len() - usize::from(was_noted));
                    let lines: Vec<_> = text[start..offset].lines().collect();
                    found.push(Violation { identity: fingerprint(lines), detail: start });
                }
                None => found.extend((!label.is_empty()).then_some(stray)),
            }
        }
    }
    Ok(found)
}

/// What follows the marker, if the line is one. A banner such as `>>>>>>> START <<<<<<<` is not.
fn label_after<'t>(marker: &str, line: &'t str) -> Option<&'t str> {
    let rest = line.strip_prefix(marker)?;
    let label = rest.trim();
    let is_banner = label.starts_with(['<', '>']) || label.ends_with("<<") || label.ends_with(">>");
    ((rest.is_empty() || rest.starts_with(' ')) && !is_banner).then_some(label)
}
