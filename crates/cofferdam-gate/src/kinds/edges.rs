//! The key `edges`, which every rule about imports has.

use cofferdam_core::EdgeKind;
use cofferdam_policy::{PolicyError, Table};

pub(super) fn read(table: &mut Table<'_>, default: &[EdgeKind]) -> Result<Vec<EdgeKind>, PolicyError> {
    let meaning = "The kinds of import that count. By default all do, but only `runtime` makes a cycle.";
    match table.get::<Vec<EdgeKind>>(("edges", meaning))? {
        Some(edges) if edges.is_empty() => {
            Err(table.invalid("edges", "with no `edges`, this rule would catch nothing"))
        }
        edges => Ok(edges.unwrap_or_else(|| default.to_vec())),
    }
}
