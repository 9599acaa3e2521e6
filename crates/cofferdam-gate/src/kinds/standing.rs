//! `protected-paths` and `scope` with a policy's own paths. Both judge ignored files too, as the built-ins do.

use cofferdam_core::{Finding, RepoPath};
use cofferdam_policy::{Kind, PolicyError, Rule, Table};

use super::{Check, Compile, PolicyRule};
use crate::error::Result;
use crate::rules::{protected_paths, scope};
use crate::subject::Subject;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct ProtectedPaths;

impl Kind for ProtectedPaths {
    const NAME: &'static str = protected_paths::ID;
    const ABOUT: &'static str = "A change to `paths` needs a person's approval. Escalates.";

    fn read(_: &mut Table<'_>) -> Result<Self, PolicyError> {
        Ok(Self)
    }

    fn in_words(&self, _: &Rule) -> String {
        "A change needs a person's approval".into()
    }

    fn validate(&self, rule: &Rule, table: &Table<'_>) -> Result<(), PolicyError> {
        table.require(rule, "`paths`", !rule.paths.is_empty())
    }
}

impl Compile for ProtectedPaths {
    fn compile(&self) -> Result<impl Check> {
        Ok(Self)
    }
}

impl Check for ProtectedPaths {
    fn path(&self, rule: &PolicyRule<'_>, subject: &Subject<'_>) -> Result<Vec<Finding>> {
        Ok(Vec::from_iter(protected_paths::check_listed(subject, rule.id(), &rule.paths)?))
    }

    fn looks_at(&self, rule: &PolicyRule<'_>, subject: &Subject<'_>) -> bool {
        !rule.except.matches(subject.path())
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Scope;

impl Kind for Scope {
    const NAME: &'static str = scope::ID;
    const ABOUT: &'static str = "Only `paths` may change. Blocks.";

    fn read(_: &mut Table<'_>) -> Result<Self, PolicyError> {
        Ok(Self)
    }

    fn in_words(&self, rule: &Rule) -> String {
        format!("Only {} may change", rule.paths.join(", "))
    }

    fn validate(&self, rule: &Rule, table: &Table<'_>) -> Result<(), PolicyError> {
        table.require(rule, "`paths`", !rule.paths.is_empty())
    }
}

impl Compile for Scope {
    fn compile(&self) -> Result<impl Check> {
        Ok(Self)
    }
}

impl Check for Scope {
    /// It is about all that lies outside it.
    fn bears_on(&self, rule: &PolicyRule<'_>, path: &RepoPath) -> bool {
        !rule.paths.matches(path) && !rule.except.matches(path)
    }

    fn path(&self, rule: &PolicyRule<'_>, subject: &Subject<'_>) -> Result<Vec<Finding>> {
        Ok(Vec::from_iter(scope::check_standing(subject, rule.rule, &rule.paths)?))
    }

    fn looks_at(&self, rule: &PolicyRule<'_>, subject: &Subject<'_>) -> bool {
        !rule.except.matches(subject.path())
    }
}
