//! The keys of the rules about imports.

use cofferdam_core::EdgeKind;
use schemars::JsonSchema;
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Group {
    #[default]
    File,
    Package,
}

impl ForbidImport {
    pub(super) fn read(table: &mut Table<'_>) -> Result<Self> {
        Ok(Self {
            to: table.globs(("to", "Globs of the files that may not be imported."))?,
            packages: table.globs(("packages", "Packages that may not be imported, as imports spell them."))?,
            edges: edges(table, &EdgeKind::ALL)?,
        })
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
        let layers = table.globs(("layers", "Globs, top first."))?;
        let strict = table.get(("strict", "A layer may import only the next one down."))?.unwrap_or_default();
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
        let group = table.get(("group", "What a cycle is made of; `file` by default."))?.unwrap_or_default();
        Ok(Self { group, edges: edges(table, &[EdgeKind::Runtime])? })
    }
}

fn edges(table: &mut Table<'_>, default: &[EdgeKind]) -> Result<Vec<EdgeKind>> {
    let meaning = "The kinds of import that count. By default all do, but only `runtime` makes a cycle.";
    match table.get::<Vec<EdgeKind>>(("edges", meaning))? {
        Some(edges) if edges.is_empty() => {
            Err(table.invalid("edges", "with no `edges`, this rule would catch nothing"))
        }
        edges => Ok(edges.unwrap_or_else(|| default.to_vec())),
    }
}
