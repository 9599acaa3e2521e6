//! The kinds of rule, each with its own keys.

use serde::Deserialize;

use super::At;
use super::table::Table;
use crate::Result;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RuleKind {
    ProtectedPaths,
    Scope,
}

/// The value of `kind`.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Name {
    ProtectedPaths,
    Scope,
}

impl RuleKind {
    /// Reads `kind`, and the keys that go with it.
    pub(super) fn read(table: &mut Table<'_>) -> Result<Option<Self>> {
        let Some(name) = table.get("kind")? else { return Ok(None) };
        Ok(Some(match name {
            Name::ProtectedPaths => Self::ProtectedPaths,
            Name::Scope => Self::Scope,
        }))
    }

    /// As a policy spells it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::ProtectedPaths => "protected-paths",
            Self::Scope => "scope",
        }
    }

    /// Any other kind covers the whole workspace when it has no `paths`.
    pub(super) fn needs_paths(&self) -> bool {
        matches!(self, Self::ProtectedPaths | Self::Scope)
    }

    pub(super) fn default_at(&self) -> At {
        At::Write
    }
}
