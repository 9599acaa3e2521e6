//! A change set in few words, and as JSON.

use cofferdam_core::{Change, ChangeSet, Conflict, Entry, RefMove, count};
use cofferdam_engine::Workspace;
use cofferdam_engine::workbench::ChangedFile;
use serde::Serialize;

const MOST_LISTED: usize = 20;

fn files(set: &ChangeSet) -> impl Iterator<Item = &Change> {
    set.changes.iter().filter(|change| change.has_content())
}

/// A line for each of the first files and refs.
pub fn list(set: &ChangeSet) -> String {
    let file = |change: &Change| {
        format!("{:8} {}{}", change.status(), change.path, if change.ignored { " (ignored)" } else { "" })
    };
    let mut lines: Vec<String> = files(set).map(file).chain(set.git.refs.iter().map(RefMove::to_string)).collect();
    if lines.len() > MOST_LISTED + 1 {
        let rest = lines.drain(MOST_LISTED..).count();
        lines.push(format!("and {rest} more"));
    }
    lines.iter().map(|line| format!("  {line}\n")).collect()
}

/// "2 files, 1 commit"; `None` if there is nothing.
pub fn total(set: &ChangeSet) -> Option<String> {
    let files = files(set).count();
    let folders = if files == 0 { set.changes.len() } else { 0 };
    let amounts = [
        (files as u64, "file"),
        (folders as u64, "folder"),
        (set.git.commits.len() as u64, "commit"),
        (set.git.refs.len() as u64, "git ref"),
        (set.git.config.len() as u64, "git setting"),
        (set.artefacts, "artefact"),
    ];
    let parts: Vec<String> =
        amounts.iter().filter(|(amount, _)| *amount > 0).map(|(amount, noun)| count(*amount, noun)).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

#[derive(Serialize)]
pub struct Diff<'a> {
    changes: Vec<Detailed<'a>>,
    artefacts: u64,
    git: &'a cofferdam_core::GitChanges,
    conflicts: &'a [Conflict],
    /// Bytes that aren't UTF-8 are replaced.
    patch: std::borrow::Cow<'a, str>,
}

#[derive(Serialize)]
struct Detailed<'a> {
    #[serde(flatten)]
    listed: ChangedFile,
    before: &'a Option<Entry>,
    after: &'a Option<Entry>,
    /// Lines; null for a binary file.
    added: Option<u64>,
    removed: Option<u64>,
}

impl<'a> Diff<'a> {
    pub fn new(set: &'a ChangeSet, text: &'a [u8], workspace: &Workspace) -> anyhow::Result<Self> {
        let detail = |change: &'a Change| {
            let (added, removed) = workspace.lines_changed(change)?.unzip();
            anyhow::Ok(Detailed { listed: change.into(), before: &change.before, after: &change.after, added, removed })
        };
        let changes = set.changes.iter().map(detail).collect::<anyhow::Result<_>>()?;
        Ok(Self {
            changes,
            artefacts: set.artefacts,
            git: &set.git,
            conflicts: &set.conflicts,
            patch: String::from_utf8_lossy(text),
        })
    }
}
