//! `protected-paths` and `scope` with a policy's own paths. Both judge ignored files too, as the built-ins do.

use cofferdam_core::Finding;

use super::{Check, PolicyRule};
use crate::error::Result;
use crate::rules::{protected_paths, scope};
use crate::subject::Subject;

pub(super) struct ProtectedPaths;

impl Check for ProtectedPaths {
    fn path(&self, rule: &PolicyRule<'_>, subject: &Subject<'_>) -> Result<Vec<Finding>> {
        Ok(Vec::from_iter(protected_paths::check_listed(subject, rule.id(), &rule.paths)?))
    }

    fn looks_at(&self, rule: &PolicyRule<'_>, subject: &Subject<'_>) -> bool {
        !rule.except.matches(subject.path())
    }
}

pub(super) struct Scope;

impl Check for Scope {
    fn path(&self, rule: &PolicyRule<'_>, subject: &Subject<'_>) -> Result<Vec<Finding>> {
        Ok(Vec::from_iter(scope::check_standing(subject, rule.rule, &rule.paths)?))
    }

    fn looks_at(&self, rule: &PolicyRule<'_>, subject: &Subject<'_>) -> bool {
        !rule.except.matches(subject.path())
    }
}
