//! The kinds of rule that a policy can add, one file each.

mod companion;
mod dependency;
mod evidence;
mod forbid_import;
mod header;
mod layers;
mod licenses;
mod naming;
mod no_cycles;
mod owners;
mod pattern;
mod public_api;
mod regression_test;
mod standing;

use cofferdam_code::{Language, Problem, Symbol};
use cofferdam_core::{Change, Finding, RepoPath, Trial};
use cofferdam_policy::{Rule, RuleKind};

pub use self::dependency::ecosystem_of;
use self::licenses::Licenses;
use crate::diff::Diff;
use crate::error::Result;
use crate::places::is_gits_own;
use crate::subject::Subject;
use crate::version::Version;
use crate::{GateError, Globs};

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

    /// Whether a file of this name can break the rule at all.
    fn reads(&self, _path: &RepoPath) -> bool {
        true
    }

    /// Beside `paths`: each list of globs that has to match a file for the rule to have any effect.
    fn places(&self, _rule: &PolicyRule<'_>) -> Vec<Vec<String>> {
        Vec::new()
    }

    /// The runs whose outcome [`Check::whole`] asks about.
    fn trials(&self, _rule: &PolicyRule<'_>, _diff: &Diff<'_>) -> Vec<Trial> {
        Vec::new()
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

    /// Whether someone who edits `path` should know of it. A scope is about all that lies outside it.
    pub fn bears_on(&self, path: &RepoPath) -> bool {
        match &self.rule.kind {
            Some(RuleKind::Scope) => !self.paths.matches(path) && !self.except.matches(path),
            Some(_) => self.covers(path) && self.check.as_ref().is_some_and(|check| check.reads(path)),
            None => false,
        }
    }

    pub fn places(&self) -> impl Iterator<Item = Vec<String>> {
        let own = self.check.iter().flat_map(|check| check.places(self));
        [self.rule.paths.clone()].into_iter().chain(own).filter(|globs| !globs.is_empty())
    }

    /// The changed files and links that it covers.
    pub fn changes<'d>(&self, diff: &Diff<'d>) -> Vec<&'d Change> {
        diff.trackable().filter(|it| it.has_content() && !is_gits_own(&it.path) && self.covers(&it.path)).collect()
    }

    pub fn trials(&self, diff: &Diff<'_>) -> Vec<Trial> {
        self.check.as_ref().map_or(Vec::new(), |check| check.trials(self, diff))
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
        RuleKind::Companion { requires } => Box::new(companion::Companion::new(requires)?),
        RuleKind::Dependency { allow, deny, licenses } => {
            Box::new(dependency::Dependency { allow, deny, licenses: Licenses::new(licenses)? })
        }
        RuleKind::Evidence { command } => Box::new(evidence::Evidence(command)),
        RuleKind::Header { text, licenses } => {
            Box::new(header::Header { text: text.as_deref(), licenses: Licenses::new(licenses)? })
        }
        RuleKind::Naming { files, symbols } => Box::new(naming::Naming::new(files.as_ref(), symbols.as_ref())?),
        RuleKind::Owners => Box::new(owners::Owners),
        RuleKind::Pattern { language, pattern } => Box::new(pattern::Pattern::new(*language, pattern)?),
        RuleKind::PublicApi => Box::new(public_api::PublicApi),
        RuleKind::RegressionTest { command, tests } => {
            Box::new(regression_test::RegressionTest { command, tests: Globs::new(tests)?, tests_as_written: tests })
        }
        RuleKind::ProtectedPaths => Box::new(standing::ProtectedPaths),
        RuleKind::Scope => Box::new(standing::Scope),
    })
}

pub(crate) fn language_of(path: &RepoPath) -> Option<Language> {
    Language::of(&path.to_str_lossy())
}

/// `None` if the file is in no language whose declarations are read, or does not parse.
pub(crate) fn outline(version: &Version<'_>) -> Result<Option<Vec<Symbol>>> {
    let Some(language) = language_of(version.path) else { return Ok(None) };
    match language.outline(version.text()?) {
        Ok(symbols) => Ok(symbols),
        Err(Problem::Invalid(_)) => Ok(None),
        Err(limit) => Err(unreadable(version.path, &limit)),
    }
}

fn unreadable(path: &RepoPath, cause: &Problem) -> GateError {
    GateError::Unreadable { path: path.clone(), cause: cause.to_string() }
}
