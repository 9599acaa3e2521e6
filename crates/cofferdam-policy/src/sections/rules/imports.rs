//! The keys of the rules about imports.

use cofferdam_core::EdgeKind;
use serde::Deserialize;

use super::table::{HEADING, Table};
use crate::Result;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForbidImport {
    /// Globs of files.
    pub to: Vec<String>,
    /// Globs of names as imports spell them.
    pub packages: Vec<String>,
    pub edges: Vec<EdgeKind>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layers {
    /// Globs, top first.
    pub layers: Vec<String>,
    pub strict: bool,
    pub edges: Vec<EdgeKind>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NoCycles {
    pub group: Group,
    pub edges: Vec<EdgeKind>,
}

/// What a cycle is made of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Group {
    #[default]
    File,
    Package,
}

impl ForbidImport {
    pub(super) fn read(table: &mut Table<'_>) -> Result<Self> {
        Ok(Self { to: table.globs("to")?, packages: table.globs("packages")?, edges: edges(table, &EdgeKind::ALL)? })
    }

    pub(super) fn check(&self, table: &Table<'_>) -> Result<()> {
        if self.to.is_empty() && self.packages.is_empty() {
            return Err(table.invalid(HEADING, "a `forbid-import` rule needs `to` or `packages`"));
        }
        Ok(())
    }
}

impl Layers {
    pub(super) fn read(table: &mut Table<'_>) -> Result<Self> {
        let (layers, strict) = (table.globs("layers")?, table.get("strict")?.unwrap_or_default());
        Ok(Self { layers, strict, edges: edges(table, &EdgeKind::ALL)? })
    }

    pub(super) fn check(&self, table: &Table<'_>) -> Result<()> {
        let layers = &self.layers;
        if let Some((_, twice)) = layers.iter().enumerate().find(|&(index, layer)| layers[..index].contains(layer)) {
            return Err(table.invalid("layers", &format!("the layer `{twice}` is listed twice")));
        }
        if layers.len() < 2 {
            return Err(table.invalid("layers", "a `layers` rule needs two `layers` or more"));
        }
        Ok(())
    }
}

impl NoCycles {
    pub(super) fn read(table: &mut Table<'_>) -> Result<Self> {
        Ok(Self { group: table.get("group")?.unwrap_or_default(), edges: edges(table, &[EdgeKind::Runtime])? })
    }
}

fn edges(table: &mut Table<'_>, default: &[EdgeKind]) -> Result<Vec<EdgeKind>> {
    match table.get::<Vec<EdgeKind>>("edges")? {
        Some(edges) if edges.is_empty() => {
            Err(table.invalid("edges", "with no `edges`, this rule would catch nothing"))
        }
        edges => Ok(edges.unwrap_or_else(|| default.to_vec())),
    }
}
