//! `companion`: one file needs another.
//!
//! A companion that is named after the file, such as its rollback, has to exist. One with a fixed name, such as a
//! changelog, has to change along with it.

use cofferdam_core::{Change, Decision, Entry, Finding, RepoPath};
use cofferdam_policy::{At, Glob, Key, Kind, PolicyError, Rule, Table};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Check, Compile, PolicyRule};
use crate::Globs;
use crate::diff::{Diff, is_deletion};
use crate::error::Result;
use crate::subject::Subject;
use crate::tree::Tree;

const REQUIRES: Key =
    ("requires", "Globs of what has to come along, with `{dir}` and `{stem}` for parts of the file's path.");

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Companion {
    pub requires: Vec<String>,
}

impl Kind for Companion {
    const NAME: &'static str = "companion";
    const ABOUT: &'static str = "A file comes with another: a rollback, a test, a note. Blocks at handover.";
    const AT: At = At::Handover;

    fn read(table: &mut Table<'_>) -> Result<Self, PolicyError> {
        Ok(Self { requires: table.some(REQUIRES)?.into_iter().map(|Template(text)| text).collect() })
    }

    fn in_words(&self, _: &Rule) -> String {
        format!("A change here comes with {}", self.requires.join(" and "))
    }
}

impl Compile for Companion {
    fn compile(&self) -> Result<impl Check> {
        let shapes: Vec<_> = self.requires.iter().map(|template| fill(template, "**", "*")).collect();
        Ok(Accompanied { requires: &self.requires, companions: Globs::new(&shapes)? })
    }
}

/// A glob in which `{dir}` and `{stem}` stand for parts of another file's path.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
struct Template(String);

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let Glob(glob) = text.replace("{dir}", "a").replace("{stem}", "a").try_into()?;
        let mut braces = glob.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
        match braces.find(|inner| !inner.contains(',')) {
            Some(unknown) => Err(format!("`{{{unknown}}}` stands for nothing; there are `{{dir}}` and `{{stem}}`")),
            None => Ok(Self(text)),
        }
    }
}

struct Accompanied<'p> {
    requires: &'p [String],
    /// What is itself a companion, and so needs none.
    companions: Globs,
}

impl Accompanied<'_> {
    fn needs_one(&self, rule: &PolicyRule<'_>, path: &RepoPath) -> bool {
        rule.covers(path) && !self.companions.matches(path) && !matches!(path.name(), b"__init__.py" | b".gitkeep")
    }

    fn unaccompanied<'d>(&self, rule: &PolicyRule<'_>, template: &str, diff: &'d Diff<'d>) -> Result<Vec<Finding>> {
        let (before, after) = (Tree::before(diff), Tree::after(diff));
        let mut lacking = Vec::new();
        for change in
            diff.trackable().filter(|it| it.before.is_none() && it.has_content() && self.needs_one(rule, &it.path))
        {
            let subject = Subject::new(change, diff, false);
            if has_companion(&after, template, &change.path)? || subject.is_from_history()? {
                continue;
            }
            match subject.origin()?.filter(|old| is_deletion(old) && rule.covers(&old.path)) {
                Some(old) if !has_companion(&before, template, &old.path)? => {}
                _ => lacking.push(change.path.clone()),
            }
        }
        if diff.trackable().any(|change| is_deletion(change) && self.companions.matches(&change.path)) {
            let (old, new) = (before.files(&RepoPath::root())?, after.files(&RepoPath::root())?);
            let gone: Vec<_> = old.difference(&new).collect();
            for path in old.intersection(&new).filter(|path| self.needs_one(rule, path)) {
                let wanted = wanted_by(template, path)?;
                if gone.iter().any(|it| wanted.matches(it)) && !new.iter().any(|it| wanted.matches(it)) {
                    lacking.push(path.clone());
                }
            }
        }
        let finding = |path: RepoPath| {
            let wanted = fill(template, &folder_of(&path), stems(&path.to_str_lossy())[0]);
            let finding =
                Finding::new(rule.id(), Decision::Block, format!("{path} needs {wanted}"), format!("Add {wanted}"));
            Finding { path: Some(path), ..finding }
        };
        Ok(lacking.into_iter().map(finding).collect())
    }

    fn unnoted<'d>(&self, rule: &PolicyRule<'_>, glob: &str, diff: &'d Diff<'d>) -> Result<Vec<Finding>> {
        let wanted = Globs::new(&[glob.to_owned()])?;
        let is_written = |change: &Change| matches!(change.after, Some(Entry::File { size: 1.., .. }));
        if diff.trackable().any(|change| wanted.matches(&change.path) && is_written(change)) {
            return Ok(Vec::new());
        }
        for change in diff.trackable().filter(|change| change.has_content() && self.needs_one(rule, &change.path)) {
            let subject = Subject::new(change, diff, false);
            if !subject.is_from_history()? {
                let message = format!("{} changes, and {glob} does not", change.path);
                return Ok(vec![subject.finding(rule.id(), Decision::Block, message, &format!("Add to {glob}"))]);
            }
        }
        Ok(Vec::new())
    }
}

impl Check for Accompanied<'_> {
    fn whole<'d>(&self, rule: &PolicyRule<'_>, diff: &'d Diff<'d>) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for template in self.requires {
            let is_named_after_it = template.contains("{dir}") || template.contains("{stem}");
            findings.extend(if is_named_after_it {
                self.unaccompanied(rule, template, diff)?
            } else {
                self.unnoted(rule, template, diff)?
            });
        }
        Ok(findings)
    }
}

fn fill(template: &str, folder: &str, stem: &str) -> String {
    template.replace("{dir}", folder).replace("{stem}", stem).trim_start_matches('/').to_owned()
}

fn folder_of(path: &RepoPath) -> String {
    path.parent().unwrap_or_default().to_str_lossy().into_owned()
}

/// The name without its last extension, and without all of them: `001.up.sql` goes with `001.down.sql`.
fn stems(path: &str) -> [&str; 2] {
    let name = path.rsplit('/').next().unwrap_or(path);
    [name.rsplit_once('.'), name.split_once('.')].map(|parts| parts.map_or(name, |(stem, _)| stem))
}

fn wanted_by(template: &str, path: &RepoPath) -> Result<Globs> {
    let folder = globset::escape(&folder_of(path));
    Globs::new(&stems(&path.to_str_lossy()).map(|stem| fill(template, &folder, &globset::escape(stem))))
}

fn has_companion(tree: &Tree<'_>, template: &str, path: &RepoPath) -> Result<bool> {
    let pattern = fill(template, &folder_of(path), "*");
    let fixed = &pattern[..pattern.find(['*', '?', '[', '{', '\\']).unwrap_or(pattern.len())];
    let folder = RepoPath::from(fixed.trim_start_matches("./")).parent().unwrap_or_default();
    let wanted = wanted_by(template, path)?;
    Ok(tree.files(&folder)?.iter().any(|file| wanted.matches(file)))
}
