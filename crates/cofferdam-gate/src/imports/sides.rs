//! Builds the graph of each side. The disk may hold either side, so both lay the changed paths over it.

use std::collections::HashMap;

use cofferdam_code::graph::{Content, Family, Graph};
use cofferdam_core::{Change, Entry, Facts, RepoPath};

use crate::diff::Diff;
use crate::error::Result;
use crate::places::is_gits_own;
use crate::version::{MAX_READ, Version};

type Overlay = HashMap<String, Content>;

/// Whether a change can bear on any import.
pub(super) fn matters(change: &Change) -> bool {
    let is_link = [&change.before, &change.after].into_iter().any(|entry| matches!(entry, Some(Entry::Link { .. })));
    change.has_content() && !is_gits_own(&change.path) && (is_link || Family::is_read(&change.path.to_str_lossy()))
}

/// Before, and after.
pub(super) fn graphs<'d>(diff: &'d Diff<'d>) -> Result<(Graph, Graph)> {
    let disk = diff.facts.disk()?;
    let mut before = if disk.is_some() { Overlay::new() } else { whole_tree(diff.facts)? };
    let mut after = before.clone();
    for change in diff.changes.iter().filter(|change| change.has_content() && !is_gits_own(&change.path)) {
        let path = change.path.to_str_lossy().into_owned();
        before.insert(path.clone(), content(&path, &diff.before(change))?);
        after.insert(path.clone(), content(&path, &diff.after(change))?);
    }
    Ok((Graph::new(disk.clone(), before), Graph::new(disk, after)))
}

fn content(path: &str, version: &Version<'_>) -> Result<Content> {
    Ok(match &version.entry {
        None => Content::Absent,
        Some(Entry::Link { target }) => Content::Link(target.to_str_lossy().into_owned()),
        Some(_) if version.size() > Some(MAX_READ) => Content::TooLarge,
        Some(_) if Family::is_read(path) => Content::File(version.bytes()?.to_vec()),
        Some(_) => Content::File(Vec::new()),
    })
}

fn whole_tree(facts: &dyn Facts) -> Result<Overlay> {
    let entry = |path: RepoPath| {
        let name = path.to_str_lossy().into_owned();
        let content = match facts.link_target(&path)? {
            Some(target) => Content::Link(target.to_str_lossy().into_owned()),
            None if Family::is_read(&name) => Content::File(facts.file(&path)?.unwrap_or_default()),
            None => Content::File(Vec::new()),
        };
        Ok((name, content))
    };
    facts.files(&RepoPath::root())?.into_iter().map(entry).collect()
}
