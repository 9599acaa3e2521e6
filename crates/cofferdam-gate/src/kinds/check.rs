//! How the gate puts a change before a rule of any kind.

use cofferdam_core::{Change, Finding, RepoPath, Trial};
use cofferdam_policy::{Kind, Rule};

use super::compile;
use crate::Globs;
use crate::diff::Diff;
use crate::error::Result;
use crate::places::is_gits_own;
use crate::subject::Subject;

pub(crate) type Importers<'a> = Box<dyn Fn(&str) -> bool + 'a>;

/// A kind's keys are read whenever a policy is, and compiled only for a judgement.
pub(crate) trait Compile: Kind {
    fn compile(&self) -> Result<impl Check>;
}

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

    /// For a rule about imports: tells the files whose imports it has to know.
    fn importers<'a>(&'a self, _rule: &'a PolicyRule<'_>) -> Option<Importers<'a>> {
        None
    }

    /// Whether a file of this name can break the rule at all.
    fn reads(&self, _path: &RepoPath) -> bool {
        true
    }

    /// Whether someone who edits `path` should know of the rule.
    fn bears_on(&self, rule: &PolicyRule<'_>, path: &RepoPath) -> bool {
        rule.covers(path) && self.reads(path)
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

    pub fn bears_on(&self, path: &RepoPath) -> bool {
        self.check.as_ref().is_some_and(|check| check.bears_on(self, path))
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
        let Some(covers) = self.check.as_ref().and_then(|check| check.importers(self)) else { return Ok(Vec::new()) };
        diff.imports()?.map_or(Ok(Vec::new()), |imports| imports.unknowns(self, &covers, diff))
    }
}
