//! The kinds of rule, each with its own keys.

use serde::Deserialize;

use super::At;
use super::imports::{ForbidImport, Layers, NoCycles};
use super::keys::{Command, Located, PatternLanguage, Template};
use super::table::Table;
use crate::Result;
use crate::values::Glob;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RuleKind {
    ForbidImport(ForbidImport),
    Layers(Layers),
    NoCycles(NoCycles),
    Companion { requires: Vec<String> },
    Dependency { allow: Vec<String>, deny: Vec<String>, licenses: Vec<Located> },
    Evidence { command: String },
    Header { text: Option<String>, licenses: Vec<Located> },
    Naming { files: Option<Located>, symbols: Option<Located> },
    Owners,
    Pattern { language: PatternLanguage, pattern: Located },
    PublicApi,
    RegressionTest { command: String, tests: Vec<String> },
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
    Companion,
    Dependency,
    Evidence,
    Header,
    Naming,
    Owners,
    Pattern,
    PublicApi,
    RegressionTest,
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
            Name::Companion => Self::Companion {
                requires: table.some::<Template>("requires")?.into_iter().map(|Template(text)| text).collect(),
            },
            Name::Dependency => Self::Dependency {
                allow: table.list("allow")?,
                deny: table.list("deny")?,
                licenses: table.located_list("licenses")?,
            },
            Name::Evidence => Self::Evidence { command: table.needed::<Command>("command")?.0 },
            Name::Header => Self::Header { text: table.get("text")?, licenses: table.located_list("licenses")? },
            Name::Naming => Self::Naming { files: table.located("files")?, symbols: table.located("symbols")? },
            Name::Owners => Self::Owners,
            Name::Pattern => Self::Pattern {
                language: table.needed("language")?,
                pattern: Located { text: table.needed("pattern")?, origin: table.origin("pattern") },
            },
            Name::PublicApi => Self::PublicApi,
            Name::RegressionTest => Self::RegressionTest {
                command: table.needed::<Command>("command")?.0,
                tests: table.some::<Glob>("tests")?.into_iter().map(|Glob(text)| text).collect(),
            },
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
            Self::Companion { .. } => "companion",
            Self::Dependency { .. } => "dependency",
            Self::Evidence { .. } => "evidence",
            Self::Header { .. } => "header",
            Self::Naming { .. } => "naming",
            Self::Owners => "owners",
            Self::Pattern { .. } => "pattern",
            Self::PublicApi => "public-api",
            Self::RegressionTest { .. } => "regression-test",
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
        let waits = matches!(self, Self::Companion { .. } | Self::Owners) || self.command().is_some();
        if waits { At::Handover } else { At::Write }
    }

    /// The command that earns its evidence.
    pub fn command(&self) -> Option<&str> {
        match self {
            Self::Evidence { command } | Self::RegressionTest { command, .. } => Some(command),
            _ => None,
        }
    }

    /// The keys of which it needs at least one, if it has none of them.
    pub(super) fn lacking(&self) -> Option<&'static str> {
        match self {
            Self::Header { text: None, licenses } if licenses.is_empty() => Some("`text` or `licenses`"),
            Self::Naming { files: None, symbols: None } => Some("`files` or `symbols`"),
            _ => None,
        }
    }
}
