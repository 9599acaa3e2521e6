//! Finds the imports that a change sends across a line, as opposed to those that crossed it already.

use std::collections::BTreeMap;

use cofferdam_code::graph::{Edge, Family, Graph, Target};

use super::Imports;
use crate::diff::Diff;
use crate::error::Result;

/// A line that some imports may not cross.
pub(crate) trait Boundary {
    /// Whether any import in this file could cross it.
    fn holds_back(&self, path: &str) -> bool;

    /// Whether any import of this file could.
    fn shields(&self, path: &str) -> bool;

    fn is_crossed(&self, from: &str, edge: &Edge) -> bool;
}

pub(crate) struct Crossing<'i> {
    pub from: &'i str,
    pub edge: Edge,
}

impl Imports {
    /// One for each import. An old crossing stays old when either file moves, or when the import moves between files.
    pub fn new_crossings<'d>(&self, boundary: &dyn Boundary, diff: &'d Diff<'d>) -> Result<Vec<Crossing<'_>>> {
        let mut found = Vec::new();
        for from in self.suspects(diff, |path| boundary.holds_back(path), |path| boundary.shields(path))? {
            let now = crossings(&self.after, boundary, from)?;
            let old =
                if now.is_empty() { Vec::new() } else { crossings(&self.before, boundary, self.origin(from, diff)?)? };
            for edge in now {
                if self.position_among(&old, &edge, diff)?.is_none() {
                    found.push(Crossing { from, edge });
                }
            }
        }
        found.dedup_by(|one, other| (one.from, one.edge.import.offset) == (other.from, other.edge.import.offset));
        let mut given_up = if found.is_empty() { Vec::new() } else { self.given_up(boundary, diff)? };
        let mut introduced = Vec::new();
        for crossing in found {
            if let Some(position) = self.position_among(&given_up, &crossing.edge, diff)? {
                given_up.swap_remove(position);
            } else if !self.is_from_history(crossing.from, &crossing.edge.import, diff)? {
                introduced.push(crossing);
            }
        }
        Ok(introduced)
    }

    /// The crossings that changed files had and no longer have, one for each file and destination.
    fn given_up<'d>(&self, boundary: &dyn Boundary, diff: &'d Diff<'d>) -> Result<Vec<Edge>> {
        let mut old = BTreeMap::new();
        for path in self.changed_files() {
            let mut edges = crossings(&self.before, boundary, path)?;
            edges.sort_by(|one, other| destination(one).cmp(destination(other)));
            edges.dedup_by(|one, other| destination(one) == destination(other));
            old.insert(path, edges);
        }
        for path in self.changed_files() {
            let Some(had) = old.get_mut(self.origin(path, diff)?) else { continue };
            for edge in crossings(&self.after, boundary, path)? {
                if let Some(position) = self.position_among(had, &edge, diff)? {
                    had.swap_remove(position);
                }
            }
        }
        Ok(old.into_values().flatten().collect())
    }

    /// Which of the `old` edges, from before the change, is this one.
    fn position_among<'d>(&self, old: &[Edge], edge: &Edge, diff: &'d Diff<'d>) -> Result<Option<usize>> {
        let origin = edge.target.file().map(|file| self.origin(file, diff)).transpose()?.map(unit);
        let is_unresolved = |edge: &Edge| matches!(edge.target, Target::Unresolved(_));
        Ok(old.iter().position(|old| {
            let reads_the_same = old.import.specifier == edge.import.specifier;
            match origin {
                _ if is_unresolved(old) != is_unresolved(edge) => reads_the_same,
                Some(origin) => [origin, destination(edge)].contains(&destination(old)),
                None if is_unresolved(edge) => destination(old) == destination(edge),
                None => reads_the_same,
            }
        }))
    }
}

fn crossings(graph: &Graph, boundary: &dyn Boundary, from: &str) -> Result<Vec<Edge>> {
    if !boundary.holds_back(from) {
        return Ok(Vec::new());
    }
    Ok(graph.edges(from)?.iter().filter(|edge| boundary.is_crossed(from, edge)).cloned().collect())
}

fn destination(edge: &Edge) -> &str {
    edge.target.place().map_or(&edge.import.specifier, unit)
}

/// Go imports a whole folder, so a file that is added to it is nothing new to its importers.
fn unit(path: &str) -> &str {
    if Family::of(path) == Some(Family::Go) { path.rsplit_once('/').map_or("", |(folder, _)| folder) } else { path }
}
