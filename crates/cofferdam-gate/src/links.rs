//! Follows links as the kernel would, in the tree as it is before a change or after it.

use std::collections::HashMap;

use cofferdam_core::{Change, Entry, Facts, RepoPath};

use crate::error::Result;

/// Where Linux gives up.
const MAX_HOPS: usize = 40;

#[derive(PartialEq, Eq)]
pub(crate) enum Destination {
    Inside(RepoPath),
    Outside,
    /// The links form a loop.
    Nowhere,
}

pub(crate) struct Tree<'a> {
    facts: &'a dyn Facts,
    changed: HashMap<&'a RepoPath, &'a Option<Entry>>,
}

impl<'a> Tree<'a> {
    pub fn before(changes: &'a [Change], facts: &'a dyn Facts) -> Self {
        Self { facts, changed: changes.iter().map(|change| (&change.path, &change.before)).collect() }
    }

    pub fn after(changes: &'a [Change], facts: &'a dyn Facts) -> Self {
        Self { facts, changed: changes.iter().map(|change| (&change.path, &change.after)).collect() }
    }

    /// Where a link at `path` with this target leads.
    pub fn follow(&self, path: &RepoPath, target: &RepoPath) -> Result<Destination> {
        let root = absolute(&self.facts.workspace_root());
        let mut walk = Walk { at: root.join(path.parent().unwrap_or_default()), pending: Vec::new() };
        walk.turn_to(target);
        let mut hops = 0;
        while let Some(name) = walk.pending.pop() {
            if name == b".." {
                walk.at = walk.at.parent().unwrap_or_default();
                continue;
            }
            let next = walk.at.join(name);
            let link = match next.strip_prefix(&root) {
                Some(inside) => self.link_at(&inside)?,
                None if root.starts_with(&next) => None,
                // Whatever lies there may be a link too, so a way back in proves nothing.
                None => return Ok(Destination::Outside),
            };
            match link {
                None => walk.at = next,
                Some(_) if hops == MAX_HOPS => return Ok(Destination::Nowhere),
                Some(target) => {
                    hops += 1;
                    walk.turn_to(&target);
                }
            }
        }
        Ok(walk.at.strip_prefix(&root).map_or(Destination::Outside, Destination::Inside))
    }

    pub fn link_at(&self, path: &RepoPath) -> Result<Option<RepoPath>> {
        match self.changed.get(path) {
            Some(Some(Entry::Link { target })) => Ok(Some(target.clone())),
            Some(_) => Ok(None),
            None if path.is_root() => Ok(None),
            None => Ok(self.facts.link_target(path)?),
        }
    }
}

struct Walk {
    /// From the root of the filesystem, with no leading slash.
    at: RepoPath,
    /// The names still to follow, last first.
    pending: Vec<Vec<u8>>,
}

impl Walk {
    fn turn_to(&mut self, target: &RepoPath) {
        if target.as_bytes().starts_with(b"/") {
            self.at = RepoPath::root();
        }
        self.pending.extend(target.components().rev().filter(|name| name != b".").map(<[u8]>::to_vec));
    }
}

fn absolute(path: &RepoPath) -> RepoPath {
    path.components().fold(RepoPath::root(), |joined, name| joined.join(name))
}
