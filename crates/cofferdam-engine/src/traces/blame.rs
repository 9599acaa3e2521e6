//! Follows one line back through the landings, until it reaches the one that wrote it.

use std::ops::ControlFlow;

use cofferdam_core::{Change, Entry, RepoPath, count};
use cofferdam_ledger::{Context, Event, Filter, Ruling};
use cofferdam_stage::Tree;
use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffOp, capture_diff_slices};

use crate::{EngineError, Result, Workspace};

#[derive(Debug, Serialize)]
pub struct Blame {
    /// The line as it is now, without secrets.
    pub text: String,
    /// `None` if it was written outside cofferdam, or before the ledger's oldest entry.
    pub origin: Option<Origin>,
}

#[derive(Debug, Serialize)]
pub struct Origin {
    pub id: String,
    pub at: i64,
    pub summary: String,
    #[serde(flatten)]
    pub context: Context,
    pub approval: Option<Ruling>,
}

/// What any event that changed files has.
#[derive(Deserialize)]
struct Edit {
    /// A file tool's edit has none.
    summary: Option<String>,
    changes: Vec<Change>,
    #[serde(default)]
    context: Context,
    approval: Option<Ruling>,
}

/// A line in some version of a file.
struct Trail {
    path: RepoPath,
    content: Vec<u8>,
    index: usize,
}

impl Workspace {
    /// `line` is counted from 1.
    pub fn blame(&self, path: &RepoPath, line: usize) -> Result<Blame> {
        let content = Tree::open(&self.layout)?.read(path)?;
        let content = content.ok_or_else(|| EngineError::Refused(format!("there is no file {path}")))?;
        let all = lines(&content);
        let Some(text) = line.checked_sub(1).and_then(|index| all.get(index)) else {
            return Err(EngineError::Refused(format!("{path} has {}", count(all.len() as u64, "line"))));
        };
        let text = cofferdam_gate::redact(&String::from_utf8_lossy(text)).into_owned();
        let mut trail = Trail { path: path.clone(), content, index: line - 1 };
        let mut before = None;
        while let Some((event, edit)) = self.last_edit(&trail.path, before)? {
            before = Some(event.seq);
            if self.wrote(&edit, &mut trail)? {
                let Edit { summary, context, approval, .. } = edit;
                let summary = summary.unwrap_or_else(|| "a file tool".to_owned());
                return Ok(Blame {
                    text,
                    origin: Some(Origin { id: event.id, at: event.at, summary, context, approval }),
                });
            }
        }
        Ok(Blame { text, origin: None })
    }

    fn last_edit(&self, path: &RepoPath, before: Option<i64>) -> Result<Option<(Event, Edit)>> {
        let mut found = None;
        self.ledger()?.backwards(&Filter { path: Some(path.clone()), before, ..Filter::default() }, |event| {
            found = event.part("").map(|edit| (event, edit));
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(found)
    }

    /// If `edit` only carried the line along, the trail moves to the version before it.
    fn wrote(&self, edit: &Edit, trail: &mut Trail) -> Result<bool> {
        let Some(change) = edit.changes.iter().find(|change| change.path == trail.path) else { return Ok(false) };
        let digest = |entry: &Option<Entry>| entry.as_ref().and_then(Entry::digest).copied();
        let read = |entry| digest(entry).map_or(Ok(Vec::new()), |digest| self.store.read(&digest));
        let after = read(&change.after)?;
        let Some(index) = same_line(&trail.content, trail.index, &after) else { return Ok(false) };

        let is_renamed = |old: &&Change| old.after.is_none() && digest(&old.before) == digest(&change.after);
        let source = edit.changes.iter().filter(|_| change.before.is_none()).find(is_renamed).unwrap_or(change);
        let content = read(&source.before)?;
        let Some(index) = same_line(&after, index, &content) else { return Ok(true) };
        *trail = Trail { path: source.path.clone(), content, index };
        Ok(false)
    }
}

/// Without their ends, so that adding to a file with no final newline doesn't claim its last line.
fn lines(content: &[u8]) -> Vec<&[u8]> {
    content.split_inclusive(|&byte| byte == b'\n').map(<[u8]>::trim_ascii_end).collect()
}

/// Where `other` has the line that `content` has at `index`.
fn same_line(content: &[u8], index: usize, other: &[u8]) -> Option<usize> {
    capture_diff_slices(Algorithm::Myers, &lines(content), &lines(other)).into_iter().find_map(|step| match step {
        DiffOp::Equal { old_index, new_index, len } if (old_index..old_index + len).contains(&index) => {
            Some(new_index + index - old_index)
        }
        _ => None,
    })
}
