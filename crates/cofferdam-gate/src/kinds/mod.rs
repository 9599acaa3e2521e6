//! The kinds of rule that a policy can add, one file each.

mod forbid_import;
mod layers;
mod no_cycles;
mod standing;

use cofferdam_core::{Finding, RepoPath};
use cofferdam_policy::{Rule, RuleKind};

use crate::Globs;
use crate::diff::Diff;
use crate::error::Result;
use crate::subject::Subject;

/// What a kind of rule does, with its own keys compiled. It implements the method that suits it.
///
/// A finding has the kind's default decision and wording: the report puts the policy's in their place, and turns the
/// finding into a requirement while the rule waits for the handover.
pub(crate) trait Check {
    /// Judges a changed path that `rule` covers: in the working tree, and again as commits leave it.
    fn path(&self, _rule: &PolicyRule<'_>, _subject: &Subject<'_>) -> Result<Vec<Finding>> {
        Ok(Vec::new())
    }

    /// Judges the change as a whole, once: the working tree's changes, and those that only commits hold.
    fn whole<'d>(&self, _rule: &PolicyRule<'_>, _diff: &'d Diff<'d>) -> Result<Vec<Finding>> {
        Ok(Vec::new())
    }

    /// For a rule about imports: whether it has to know those of this file.
    fn reads_imports_of(&self, _rule: &PolicyRule<'_>, _path: &str) -> bool {
        false
    }

    /// Whether `path` is to be put before [`Check::path`].
    fn looks_at(&self, rule: &PolicyRule<'_>, subject: &Subject<'_>) -> bool {
        subject.is_trackable() && rule.covers(subject.path())
    }
}

/// An entry of the policy, with its globs and its own keys compiled.
pub(crate) struct PolicyRule<'p> {
    pub rule: &'p Rule,
    pub paths: Globs,
    pub except: Globs,
    /// `None` for an entry that tunes a built-in.
    check: Option<Box<dyn Check + 'p>>,
}

impl<'p> PolicyRule<'p> {
    pub fn new(rule: &'p Rule) -> Result<Self> {
        let check = rule.kind.as_ref().map(compile).transpose()?;
        Ok(Self { rule, paths: Globs::new(&rule.paths)?, except: Globs::new(&rule.except)?, check })
    }

    pub fn id(&self) -> &'p str {
        &self.rule.id
    }

    pub fn covers(&self, path: &RepoPath) -> bool {
        (self.paths.is_empty() || self.paths.matches(path)) && !self.except.matches(path)
    }

    pub fn check_path(&self, subject: &Subject<'_>) -> Result<Vec<Finding>> {
        let check = self.check.as_ref().filter(|check| check.looks_at(self, subject));
        check.map_or(Ok(Vec::new()), |check| check.path(self, subject))
    }

    pub fn check_whole<'d>(&self, diff: &'d Diff<'d>) -> Result<Vec<Finding>> {
        self.check.as_ref().map_or(Ok(Vec::new()), |check| check.whole(self, diff))
    }

    /// The imports that this rule could not judge. These are no violations, so they keep their own decision and words.
    pub fn blind_spots<'d>(&self, diff: &'d Diff<'d>) -> Result<Vec<Finding>> {
        let is_about_imports = self.rule.kind.as_ref().is_some_and(RuleKind::is_about_imports);
        let Some(check) = self.check.as_ref().filter(|_| is_about_imports) else { return Ok(Vec::new()) };
        let covers = |path: &str| check.reads_imports_of(self, path);
        diff.imports()?.map_or(Ok(Vec::new()), |imports| imports.unknowns(self, &covers, diff))
    }
}

fn compile(kind: &RuleKind) -> Result<Box<dyn Check + '_>> {
    Ok(match kind {
        RuleKind::ForbidImport(keys) => Box::new(forbid_import::Forbidden::new(keys)?),
        RuleKind::Layers(keys) => Box::new(layers::Layered::new(keys)?),
        RuleKind::NoCycles(keys) => Box::new(no_cycles::Acyclic(keys)),
        RuleKind::ProtectedPaths => Box::new(standing::ProtectedPaths),
        RuleKind::Scope => Box::new(standing::Scope),
    })
}
