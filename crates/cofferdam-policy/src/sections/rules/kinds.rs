//! The kinds of rule, each with its own keys.

use schemars::JsonSchema;
use serde::Deserialize;

use super::At;
use super::imports::{ForbidImport, Layers, NoCycles};
use super::keys::{Command, Located, PatternLanguage, Template};
use super::table::{Key, Table};
use crate::Result;
use crate::values::Glob;

const COMMAND: Key = ("command", "The shell command that has to pass, run from the workspace root.");
const LICENSES: Key = ("licenses", "The SPDX identifiers of the licences that are allowed.");
const REQUIRES: Key =
    ("requires", "Globs of what has to come along, with `{dir}` and `{stem}` for parts of the file's path.");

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
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Name {
    /// These files may not import those. Blocks.
    ForbidImport,
    /// A lower layer never imports a higher one. Blocks.
    Layers,
    /// No new import closes a cycle. Blocks.
    NoCycles,
    /// A file comes with another: a rollback, a test, a note. Blocks at handover.
    Companion,
    /// A new third-party package needs approval. A denied one blocks, and an unlisted one escalates.
    Dependency,
    /// A command has passed on exactly this tree. Blocks at handover.
    Evidence,
    /// New files carry the header, and no foreign licence comes in. Blocks.
    Header,
    /// Names follow the convention. Blocks.
    Naming,
    /// A change needs a review by its CODEOWNERS. Escalates at handover.
    Owners,
    /// This shape of code is not allowed here. Blocks.
    Pattern,
    /// Exports stay, and their signatures hold. Escalates.
    PublicApi,
    /// The new tests fail without the fix, and pass with it. Blocks at handover.
    RegressionTest,
    /// A change to `paths` needs a person's approval. Escalates.
    ProtectedPaths,
    /// Only `paths` may change. Blocks.
    Scope,
}

impl RuleKind {
    /// Reads `kind`, and the keys that go with it. Each asks for all of its keys before it fails, for the schema.
    pub(super) fn read(table: &mut Table<'_>) -> Result<Option<Self>> {
        let Some(name) = table.get(("kind", "Left out, the rule tunes the built-in that `id` names."))? else {
            return Ok(None);
        };
        Ok(Some(match name {
            Name::ForbidImport => Self::ForbidImport(ForbidImport::read(table)?),
            Name::Layers => Self::Layers(Layers::read(table)?),
            Name::NoCycles => Self::NoCycles(NoCycles::read(table)?),
            Name::Companion => Self::Companion {
                requires: table.some::<Template>(REQUIRES)?.into_iter().map(|Template(text)| text).collect(),
            },
            Name::Dependency => Self::Dependency {
                allow: table.list(("allow", "Packages that are approved already; `*` stands for any text."))?,
                deny: table.list(("deny", "Packages that are never allowed."))?,
                licenses: table.located_list(LICENSES)?,
            },
            Name::Evidence => Self::Evidence { command: table.needed::<Command>(COMMAND)?.0 },
            Name::Header => Self::Header {
                text: table.get(("text", "What a new source file has in its first 30 lines."))?,
                licenses: table.located_list(LICENSES)?,
            },
            Name::Naming => Self::Naming {
                files: table
                    .located(("files", "A convention such as `kebab-case`, or a regex, for new files' names."))?,
                symbols: table.located(("symbols", "The same for the names that a file defines."))?,
            },
            Name::Owners => Self::Owners,
            Name::Pattern => {
                let language = table.needed(("language", "The language of the files to search."));
                let text = table.needed(("pattern", "One piece of code, in ast-grep's syntax."));
                Self::Pattern { language: language?, pattern: Located { text: text?, origin: table.origin("pattern") } }
            }
            Name::PublicApi => Self::PublicApi,
            Name::RegressionTest => {
                let command = table.needed::<Command>(COMMAND);
                let tests = table.some::<Glob>(("tests", "Globs of the test files."));
                Self::RegressionTest { command: command?.0, tests: tests?.into_iter().map(|Glob(text)| text).collect() }
            }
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
