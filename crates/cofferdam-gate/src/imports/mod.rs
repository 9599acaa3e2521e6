//! The import graph on both sides of a change, for the rules about imports.
//!
//! Most changes add no import, and then nothing but the changed files is read. Files that a change leaves alone are
//! looked at only if it may have sent their imports elsewhere.

mod boundary;
mod sides;

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashSet};

use cofferdam_code::graph::{Edge, Family, Graph, Import, Outline, Target};
use cofferdam_core::{Change, Decision, Entry, Finding, RepoPath};

pub(crate) use self::boundary::{Boundary, Crossing};
use crate::diff::{Diff, get_or_try, is_deletion};
use crate::error::Result;
use crate::kinds::{PolicyRule, language_of};
use crate::snippet::point_at;
use crate::subject::Subject;
use crate::tree::Tree;

pub(crate) struct Imports {
    pub before: Graph,
    pub after: Graph,
    /// The changed source files, each with its place among the changes.
    sources: BTreeMap<String, usize>,
    /// Those that import something that they did not.
    grown: BTreeSet<String>,
    created: BTreeSet<String>,
    /// The languages in which any import may lead elsewhere now.
    reshaped: BTreeSet<Family>,
    /// The changes that can send another file's import elsewhere.
    structural: Vec<usize>,
    origins: OnceCell<BTreeMap<String, String>>,
    all_files: OnceCell<Vec<String>>,
    /// What has been reported as unknown, so that several rules don't each say it.
    noted: RefCell<HashSet<(String, usize)>>,
}

impl Imports {
    /// `None` if the change touches nothing that the graph is made of.
    pub fn new<'d>(diff: &'d Diff<'d>) -> Result<Option<Self>> {
        if !diff.trackable().any(sides::matters) {
            return Ok(None);
        }
        let (before, after) = sides::graphs(diff)?;
        let (sources, grown, created, reshaped, structural, origins, all_files, noted) = Default::default();
        let mut imports =
            Self { before, after, sources, grown, created, reshaped, structural, origins, all_files, noted };
        for (index, change) in diff.changes.iter().enumerate().filter(|(_, it)| !it.ignored && sides::matters(it)) {
            imports.take_in(index, change, diff)?;
        }
        Ok(Some(imports))
    }

    fn take_in<'d>(&mut self, index: usize, change: &'d Change, diff: &Diff<'d>) -> Result<()> {
        let path = change.path.to_str_lossy().into_owned();
        let mut reshaped = Vec::new();
        for version in [diff.before(change), diff.after(change)] {
            if let Some(Entry::Link { .. }) = version.entry {
                reshaped.extend(Family::ALL);
            } else if Family::is_read(&path) {
                reshaped.extend(Family::configured_by(&path, version.bytes()?));
            }
        }
        let is_new = change.before.as_ref().is_none_or(Entry::is_folder);
        if let Some(family) = Family::of(&path) {
            let (before, after) = (self.before.outline(&path)?, self.after.outline(&path)?);
            if is_deletion(change) || !after.steers_like(&before) {
                reshaped.push(family);
            }
            if after.imports.iter().any(|import| !has(&before, import)) {
                self.grown.insert(path.clone());
            }
            self.created.extend(is_new.then(|| path.clone()));
            self.sources.insert(path, index);
        }
        self.structural.extend((is_new || !reshaped.is_empty()).then_some(index));
        self.reshaped.extend(reshaped);
        Ok(())
    }

    /// The files that `covers` accepts and that may have new edges. `is_wanted` tells whether an old import matters
    /// if it now leads to a given new file.
    pub fn suspects(
        &self,
        diff: &Diff<'_>,
        covers: impl Fn(&str) -> bool,
        is_wanted: impl Fn(&str) -> bool,
    ) -> Result<Vec<&str>> {
        let wanted = self.created.iter().filter(|path| is_wanted(path)).filter_map(|path| Family::of(path));
        let families: BTreeSet<Family> = wanted.chain(self.reshaped.iter().copied()).collect();
        let mut suspects: BTreeSet<&str> = self.grown.iter().map(String::as_str).collect();
        if !families.is_empty() {
            let is_affected = |path: &&str| Family::of(path).is_some_and(|family| families.contains(&family));
            suspects.extend(self.all_files(diff)?.iter().map(String::as_str).filter(is_affected));
        }
        let suspects: Vec<&str> = suspects.into_iter().filter(|path| covers(path)).collect();
        self.after.preload(suspects.iter().copied())?;
        Ok(suspects)
    }

    /// Every source file after the change. It takes a walk.
    pub fn all_files(&self, diff: &Diff<'_>) -> Result<&[String]> {
        let list = || {
            let paths = Tree::after(diff).files(&RepoPath::root())?;
            Ok(paths
                .iter()
                .map(|path| path.to_str_lossy().into_owned())
                .filter(|it| Family::of(it).is_some())
                .collect())
        };
        get_or_try(&self.all_files, list).map(Vec::as_slice)
    }

    pub fn changed_files(&self) -> impl Iterator<Item = &str> {
        self.sources.keys().map(String::as_str)
    }

    pub fn is_created(&self, path: &str) -> bool {
        self.created.contains(path)
    }

    /// Where a file was before the change: somewhere else if it has been moved.
    pub fn origin<'s, 'd>(&'s self, path: &'s str, diff: &'d Diff<'d>) -> Result<&'s str> {
        if !diff.deletes || !self.is_created(path) {
            return Ok(path);
        }
        Ok(get_or_try(&self.origins, || self.find_origins(diff))?.get(path).map_or(path, String::as_str))
    }

    /// A short file may share no line with its old self, so a name will do, or being the only candidate.
    fn find_origins<'d>(&self, diff: &'d Diff<'d>) -> Result<BTreeMap<String, String>> {
        let changes = || self.sources.values().map(|&index| &diff.changes[index]);
        let deleted: Vec<&Change> = changes().filter(|change| is_deletion(change)).collect();
        let mut origins = BTreeMap::new();
        for path in &self.created {
            let change = &diff.changes[self.sources[path]];
            let similar = Subject::new(change, diff, false).origin()?.filter(|origin| is_deletion(origin));
            let is_twin = |old: &Change| old.before == change.after;
            let namesakes = deleted.iter().copied().filter(|old| old.path.name() == change.path.name());
            let namesake = namesakes.max_by_key(|old| (is_twin(old), shared_ending(&old.path, &change.path)));
            let only = deleted.first().copied().filter(|_| deleted.len() == 1 && self.created.len() == 1);
            let origin = namesake.filter(|old| is_twin(old)).or(similar).or(namesake).or(only);
            origins.extend(origin.map(|origin| (path.clone(), origin.path.to_str_lossy().into_owned())));
        }
        Ok(origins)
    }

    /// Whether an import came with a checkout, a pull or a merge. This is slow: ask only about a finding.
    pub fn is_from_history<'d>(&self, path: &str, import: &Import, diff: &'d Diff<'d>) -> Result<bool> {
        let subject = |index: usize| Subject::new(&diff.changes[index], diff, false);
        if let Some(&index) = self.sources.get(path)
            && !has(&*self.before.outline(path)?, import)
        {
            let subject = subject(index);
            for version in subject.history()? {
                if has(&Outline::of(path, version.bytes()?), import) {
                    return Ok(true);
                }
            }
            return Ok(false);
        }
        for &index in &self.structural {
            if !subject(index).is_from_history()? {
                return Ok(false);
            }
        }
        Ok(!self.structural.is_empty())
    }

    /// Points a finding at an import.
    pub fn at(&self, finding: Finding, path: &str, import: &Import) -> Result<Finding> {
        let text = self.after.text(path)?;
        let finding = Finding { path: Some(path.into()), ..finding };
        Ok(point_at(finding, text.as_bytes(), import.offset.min(text.len())))
    }

    /// What the change adds that the graph can't see into: imports that lead nowhere, and files that can't be read.
    pub fn unknowns<'d>(
        &self,
        rule: &PolicyRule<'_>,
        covers: &dyn Fn(&str) -> bool,
        diff: &'d Diff<'d>,
    ) -> Result<Vec<Finding>> {
        let is_news = |path: &str, offset| self.noted.borrow_mut().insert((path.to_owned(), offset));
        let is_enforced = rule.rule.decision != Some(Decision::Observe);
        let holding_if = |is_blind: bool| if is_blind && is_enforced { Decision::Escalate } else { Decision::Observe };
        let mut findings = Vec::new();
        for Crossing { from, edge } in self.new_crossings(&Unresolved(covers), diff)? {
            if is_news(from, edge.import.offset) {
                let message = format!("`{}` does not resolve, so this import is not checked", edge.import.specifier);
                let repair = broken_settings(from, diff)?.filter(|_| !edge.import.specifier.starts_with('.'));
                let decision = holding_if(repair.is_some());
                let instead =
                    repair.unwrap_or_else(|| "Correct it, or add the file, alias or dependency that it names".into());
                findings.push(self.at(Finding::new(rule.id(), decision, message, instead), from, &edge.import)?);
            }
        }
        for path in self.changed_files().filter(|path| covers(path)) {
            if let Some(gap) = self.after.outline(path)?.gap.as_ref().filter(|_| is_news(path, usize::MAX)) {
                let decision = holding_if(gap.is_limit && self.before.outline(path)?.gap.is_none());
                let message = format!("this file's imports are not checked, as it is {}", gap.reason);
                let finding =
                    Finding::new(rule.id(), decision, message, "Repair or split it, or add it to this rule's `except`");
                findings.push(Finding { path: Some(path.into()), ..finding });
            }
        }
        Ok(findings)
    }
}

/// Advice to repair the `tsconfig.json` above a file, if that is why its aliases lead nowhere.
fn broken_settings(path: &str, diff: &Diff<'_>) -> Result<Option<String>> {
    let (tree, file) = (Tree::after(diff), RepoPath::from(path));
    let folders = file.ancestors().filter(|_| Family::of(path) == Some(Family::JavaScript));
    for settings in folders.flat_map(|folder| ["tsconfig.json", "jsconfig.json"].map(|name| folder.join(name))) {
        if let (Some(content), Some(language)) = (tree.file(&settings)?, language_of(&settings))
            && let Err(problem) = language.check(&cofferdam_code::decode(&content))
        {
            return Ok(Some(format!("Repair {settings}, whose aliases can't be read: {problem}")));
        }
    }
    Ok(None)
}

fn has(outline: &Outline, import: &Import) -> bool {
    outline.imports.iter().any(|theirs| import.is_within(theirs))
}

fn shared_ending(one: &RepoPath, other: &RepoPath) -> usize {
    one.components().rev().zip(other.components().rev()).take_while(|(one, other)| one == other).count()
}

/// The edge of what the graph knows, for the files that a rule looks at.
struct Unresolved<'a>(&'a dyn Fn(&str) -> bool);

impl Boundary for Unresolved<'_> {
    fn holds_back(&self, path: &str) -> bool {
        self.0(path)
    }

    fn shields(&self, _: &str) -> bool {
        false
    }

    fn is_crossed(&self, _: &str, edge: &Edge) -> bool {
        matches!(edge.target, Target::Unresolved(_))
    }
}
