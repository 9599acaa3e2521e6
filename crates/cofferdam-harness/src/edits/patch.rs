//! The `*** Begin Patch` format of Codex and OpenHands. It finds its places by context, not by line number.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Fitted, read, straighten};
use crate::{Call, FileChange, Result};

/// What a harness makes of the line that follows `@@`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Anchors {
    /// It has to be in the file. Lines that have no context still go to the file's end.
    Required,
    /// It may be missing. Lines that have no context go right after it.
    Hints,
}

enum Operation<'a> {
    Add(String),
    Delete,
    Update { moved_to: Option<&'a str>, hunks: Vec<Hunk<'a>> },
}

#[derive(Default)]
struct Hunk<'a> {
    /// A line somewhere above it.
    anchor: Option<&'a str>,
    old: Vec<&'a str>,
    new: Vec<&'a str>,
    is_at_end: bool,
}

/// With `is_done`, the patch has been applied, and its files are taken as they are.
pub(crate) fn apply_patch(patch: &str, cwd: &Path, anchors: Anchors, is_done: bool) -> Result<Call> {
    let operations = match parse(patch) {
        Ok(operations) => operations,
        Err(problem) => return Ok(Call::Misfit { path: cwd.to_owned(), problem }),
    };
    let mut files: BTreeMap<PathBuf, Option<String>> = BTreeMap::new();
    for (name, operation) in operations {
        let path = cwd.join(name);
        let target =
            if let Operation::Update { moved_to: Some(to), .. } = operation { cwd.join(to) } else { path.clone() };
        let content = match operation {
            _ if is_done => read(&target)?,
            Operation::Add(content) => Some(content),
            Operation::Delete => None,
            Operation::Update { hunks, .. } => {
                let before = files.get(&path).cloned().map_or_else(|| read(&path), Ok)?;
                match before.ok_or("there is no such file".into()).and_then(|text| update(&text, &hunks, anchors)) {
                    Ok(after) => Some(after),
                    Err(problem) => return Ok(Call::Misfit { path, problem }),
                }
            }
        };
        files.extend([(path, None), (target, content)]);
    }
    Ok(Call::Change(files.into_iter().map(|(path, content)| FileChange { path, content }).collect()))
}

fn parse(patch: &str) -> std::result::Result<Vec<(&str, Operation<'_>)>, String> {
    let mut operations = Vec::new();
    let mut lines = patch.lines().skip_while(|line| line.trim() != "*** Begin Patch");
    lines.next().ok_or("the patch does not start with `*** Begin Patch`")?;
    for line in lines {
        // Within a hunk, a line that starts with a space is context, whatever it says.
        let is_in_hunk = matches!(operations.last(), Some((_, Operation::Update { .. })));
        let header = if is_in_hunk { line.trim_end() } else { line.trim() };
        if header == "*** End Patch" {
            return Ok(operations);
        } else if let Some(name) = header.strip_prefix("*** Add File: ") {
            operations.push((name, Operation::Add(String::new())));
        } else if let Some(name) = header.strip_prefix("*** Delete File: ") {
            operations.push((name, Operation::Delete));
        } else if let Some(name) = header.strip_prefix("*** Update File: ") {
            operations.push((name, Operation::Update { moved_to: None, hunks: Vec::new() }));
        } else if !operations.last_mut().is_some_and(|(_, operation)| operation.take(line)) && !header.is_empty() {
            return Err(format!("this line has no place in a patch: {line}"));
        }
    }
    Err("the patch does not end with `*** End Patch`".into())
}

impl<'a> Operation<'a> {
    /// False if the line can't be part of this operation.
    fn take(&mut self, line: &'a str) -> bool {
        match self {
            Self::Add(content) => line.strip_prefix('+').map(|text| content.extend([text, "\n"])).is_some(),
            Self::Delete => false,
            Self::Update { moved_to, hunks } => {
                if let Some(name) = line.strip_prefix("*** Move to: ") {
                    *moved_to = Some(name.trim_end());
                    return true;
                }
                let anchor = line.strip_prefix("@@");
                if anchor.is_some() || hunks.is_empty() {
                    let anchor = anchor.and_then(|rest| rest.strip_prefix(' ')).filter(|text| !text.trim().is_empty());
                    hunks.push(Hunk { anchor, ..Hunk::default() });
                }
                anchor.is_some() || hunks.last_mut().is_some_and(|hunk| hunk.take(line))
            }
        }
    }
}

impl<'a> Hunk<'a> {
    fn take(&mut self, line: &'a str) -> bool {
        match line.split_at_checked(1).unwrap_or((if line.is_empty() { " " } else { "" }, "")) {
            (" ", text) => [&mut self.old, &mut self.new].into_iter().for_each(|side| side.push(text)),
            ("-", text) => self.old.push(text),
            ("+", text) => self.new.push(text),
            _ if line.trim_end() == "*** End of File" => self.is_at_end = true,
            _ => return false,
        }
        true
    }
}

fn update(text: &str, hunks: &[Hunk<'_>], anchors: Anchors) -> Fitted {
    let lines: Vec<&str> = text.lines().collect();
    let (mut result, mut appended) = (Vec::<&str>::new(), Vec::<&str>::new());
    let (mut copied, mut cursor) = (0, 0);
    let missing =
        |line: &str| format!("the patch expects lines that are not there, from `{line}`; read the file again");
    for hunk in hunks {
        match hunk.anchor.map(|anchor| (anchor, seek(&lines, &[anchor], cursor, false))) {
            Some((_, Some(place))) => cursor = place + 1,
            Some((anchor, None)) if anchors == Anchors::Required => return Err(missing(anchor)),
            _ => {}
        }
        if hunk.old.is_empty() && (anchors == Anchors::Required || hunk.is_at_end) {
            appended.extend(&hunk.new);
            continue;
        }
        // A blank last line may only stand for the file's final newline.
        let trimmed = hunk.old.strip_suffix(&[""]).map(|old| (old, hunk.new.strip_suffix(&[""]).unwrap_or(&hunk.new)));
        let mut readings = [(&hunk.old[..], &hunk.new[..])].into_iter().chain(trimmed);
        let found = readings.find_map(|(old, new)| Some((seek(&lines, old, cursor, hunk.is_at_end)?, old.len(), new)));
        let (place, length, new) = found.ok_or_else(|| missing(hunk.old.first().unwrap_or(&"")))?;
        result.extend(lines[copied..place].iter().chain(new));
        (copied, cursor) = (place + length, place + length);
    }
    let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
    Ok(result.iter().chain(&lines[copied..]).chain(&appended).flat_map(|line| [*line, ending]).collect())
}

/// The first place from `start` that matches, by the strictest comparison that finds any.
fn seek(lines: &[&str], wanted: &[&str], start: usize, is_at_end: bool) -> Option<usize> {
    const COMPARISONS: [fn(&str, &str) -> bool; 4] = [
        |a, b| a == b,
        |a, b| a.trim_end() == b.trim_end(),
        |a, b| a.trim() == b.trim(),
        |a, b| straighten(a.trim()) == straighten(b.trim()),
    ];
    let last = lines.len().checked_sub(wanted.len())?;
    let first = if is_at_end { last.max(start) } else { start };
    COMPARISONS
        .iter()
        .find_map(|is_same| (first..=last).find(|&place| lines[place..].iter().zip(wanted).all(|(a, b)| is_same(a, b))))
}
