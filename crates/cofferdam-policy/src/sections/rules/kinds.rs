//! The kinds of rule, each with its own keys.

use serde::Deserialize;

use super::At;
use super::imports::{ForbidImport, Layers, NoCycles};
use super::table::Table;
use crate::Result;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RuleKind {
    ForbidImport(ForbidImport),
    Layers(Layers),
    NoCycles(NoCycles),
    ProtectedPaths,
    Scope,
}

/// The value of `kind`.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Name {
    ForbidImport,
    Layers,
    NoCycles,
    ProtectedPaths,
    Scope,
}

impl RuleKind {
    /// Reads `kind`, and the keys that go with it.
    pub(super) fn read(table: &mut Table<'_>) -> Result<Option<Self>> {
        let Some(name) = table.get("kind")? else { return Ok(None) };
        Ok(Some(match name {
            Name::ForbidImport => Self::ForbidImport(ForbidImport::read(table)?),
            Name::Layers => Self::Layers(Layers::read(table)?),
            Name::NoCycles => Self::NoCycles(NoCycles::read(table)?),
            Name::ProtectedPaths => Self::ProtectedPaths,
            Name::Scope => Self::Scope,
        }))
    }

    /// Comes after the check for unknown keys, as a misspelt key is the likeliest reason for a missing one.
    pub(super) fn check(&self, table: &Table<'_>) -> Result<()> {
        match self {
            Self::ForbidImport(keys) => keys.check(table),
            Self::Layers(keys) => keys.check(table),
            _ => Ok(()),
        }
    }

    /// As a policy spells it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::ForbidImport(_) => "forbid-import",
            Self::Layers(_) => "layers",
            Self::NoCycles(_) => "no-cycles",
            Self::ProtectedPaths => "protected-paths",
            Self::Scope => "scope",
        }
    }

    pub fn is_about_imports(&self) -> bool {
        matches!(self, Self::ForbidImport(_) | Self::Layers(_) | Self::NoCycles(_))
    }

    /// Any other kind covers the whole workspace when it has no `paths`.
    pub(super) fn needs_paths(&self) -> bool {
        matches!(self, Self::ProtectedPaths | Self::Scope)
    }

    pub(super) fn default_at(&self) -> At {
        At::Write
    }
}
