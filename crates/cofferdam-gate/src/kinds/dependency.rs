//! `dependency`: a manifest gains a third-party package.

use std::collections::HashSet;

use cofferdam_code::{Ecosystem, Manifest, decode};
use cofferdam_core::{Decision, Finding, RepoPath};
use cofferdam_policy::{Kind, Located, PolicyError, Rule, Table};

use super::licenses::{self, Licenses};
use super::{Check, Compile, PolicyRule, sentences};
use crate::codeowners::CodeOwners;
use crate::diff::Diff;
use crate::error::Result;
use crate::globs::wildcard;
use crate::places::Place;
use crate::snippet::point_at;
use crate::subject::{Subject, Violation};
use crate::tree::Tree;
use crate::version::{Version, fingerprint};

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Dependency {
    pub allow: Vec<String>,
    pub deny: Vec<String>,
    pub licenses: Vec<Located>,
}

impl Kind for Dependency {
    const NAME: &'static str = "dependency";
    const ABOUT: &'static str =
        "A new third-party package needs approval. A denied one blocks, and an unlisted one escalates.";

    fn read(table: &mut Table<'_>) -> Result<Self, PolicyError> {
        Ok(Self {
            allow: table.list(("allow", "Packages that are approved already; `*` stands for any text."))?,
            deny: table.list(("deny", "Packages that are never allowed."))?,
            licenses: table.located_list(licenses::KEY)?,
        })
    }

    fn in_words(&self, _: &Rule) -> String {
        sentences([
            ("A new package needs", "approval"),
            ("Approved already:", &self.allow.join(", ")),
            ("Never:", &self.deny.join(", ")),
            ("Allowed licences:", &licenses::listed(&self.licenses)),
        ])
    }

    fn validate(&self, _: &Rule, table: &Table<'_>) -> Result<(), PolicyError> {
        for (key, names) in [("allow", &self.allow), ("deny", &self.deny)] {
            if let Some(name) = names.iter().find(|name| !is_a_name(name)) {
                return Err(
                    table.invalid(key, &format!("{name:?} is no package's name; leave out versions and spaces"))
                );
            }
        }
        Ok(())
    }
}

impl Compile for Dependency {
    fn compile(&self) -> Result<impl Check> {
        let deny = self.deny.iter().map(|name| name.to_lowercase()).collect();
        Ok(Vetted { allow: &self.allow, deny, licenses: Licenses::new(&self.licenses)? })
    }
}

struct Vetted<'p> {
    allow: &'p [String],
    deny: Vec<String>,
    licenses: Option<Licenses<'p>>,
}

impl Check for Vetted<'_> {
    fn reads(&self, path: &RepoPath) -> bool {
        ecosystem_of(path).is_some()
    }

    fn path(&self, rule: &PolicyRule<'_>, subject: &Subject<'_>) -> Result<Vec<Finding>> {
        let Some(ecosystem) = ecosystem_of(subject.path()).filter(|_| subject.has_new_content()) else {
            return Ok(Vec::new());
        };
        let is_waved_through = |name: &str| {
            self.licenses.is_none() && is_listed(self.allow, ecosystem, name) && !self.denies(ecosystem, name)
        };
        let read = |version: &Version<'_>| -> Result<Manifest> {
            Ok(ecosystem.read(&subject.path().to_str_lossy(), version.text()?).unwrap_or_default())
        };
        // Indirect modules that come with a new direct one are its own, as a lock file's entries are. With none, they
        // were asked for: `go get` marks all that it adds as indirect.
        let are_brought_along = ecosystem == Ecosystem::Go && {
            let old = read(&subject.before)?;
            read(&subject.after)?
                .dependencies
                .iter()
                .any(|it| !old.dependencies.contains(it) && !old.indirect.contains(it))
        };
        let dependencies = |version: &Version<'_>| {
            let (manifest, is_excused) = (read(version)?, are_brought_along && version.entry == subject.after.entry);
            let indirect = manifest.indirect.into_iter().filter(|it| !is_excused || self.denies(ecosystem, it));
            let names = manifest.dependencies.into_iter().chain(indirect).filter(|name| !is_waved_through(name));
            Ok(names.map(|name| Violation { identity: fingerprint(&name), detail: name }).collect())
        };
        let added = subject.all_introduced(dependencies)?;
        if added.is_empty() {
            return Ok(Vec::new());
        }
        let familiar = familiar(rule, ecosystem, subject.diff)?;
        let (text, mut findings) = (subject.after.text()?, Vec::new());
        for name in added {
            let Some((decision, message, instead)) =
                self.objection(ecosystem, &name, familiar.contains(&name), subject)?
            else {
                continue;
            };
            let finding = subject.finding(rule.id(), decision, message, &instead);
            findings.push(match place_of(&name, text) {
                Some(offset) => point_at(finding, text.as_bytes(), offset),
                None => finding,
            });
        }
        CodeOwners::assign(&mut findings, subject.diff)?;
        Ok(findings)
    }
}

impl Vetted<'_> {
    /// In any letter case. An approval is for the exact name, since npm has packages that differ in nothing else.
    fn denies(&self, ecosystem: Ecosystem, name: &str) -> bool {
        is_listed(&self.deny, ecosystem, &name.to_lowercase())
    }

    fn objection(
        &self,
        ecosystem: Ecosystem,
        name: &str,
        is_familiar: bool,
        subject: &Subject<'_>,
    ) -> Result<Option<(Decision, String, String)>> {
        if self.denies(ecosystem, name) {
            return Ok(Some((
                Decision::Block,
                format!("the package `{name}` is denied"),
                format!("Take `{name}` out, and use what the project already has"),
            )));
        }
        if is_familiar {
            return Ok(None);
        }
        let mut message = format!("`{name}` is a new dependency");
        if let Some(licenses) = &self.licenses {
            match license_of(ecosystem, name, subject)?.and_then(|license| Some((licenses.allow(&license)?, license))) {
                Some((false, license)) => {
                    let instead = format!("Use a package under one of {}", licenses.list());
                    return Ok(Some((
                        Decision::Block,
                        format!("`{name}` is under {license}, which is not allowed"),
                        instead,
                    )));
                }
                Some((true, license)) => message += &format!(", under {license}"),
                None if self.allow.iter().any(|pattern| pattern == "*") => {
                    let instead =
                        "Install it, so that its licence can be read, or ask a person to approve it".to_owned();
                    return Ok(Some((Decision::Escalate, format!("the licence of `{name}` is not known"), instead)));
                }
                None => message += ", and its licence is not known",
            }
        }
        let instead = "Do without it, or ask a person to approve it".to_owned();
        Ok((!is_listed(self.allow, ecosystem, name)).then_some((Decision::Escalate, message, instead)))
    }
}

/// `None` unless `path` is one of the project's own manifests.
pub fn ecosystem_of(path: &RepoPath) -> Option<Ecosystem> {
    Ecosystem::of(&path.to_str_lossy()).filter(|_| !Place::of(path).is_vendored() && !Place::of(path).is_fixture())
}

/// A requirement that is a bare address has that for its name.
fn is_a_name(text: &str) -> bool {
    text.contains("://") || !text.trim_start_matches(['@', '*']).contains([' ', '@', '=', '<', '>', '^'])
}

/// In a list, `*` stands for any text.
fn is_listed(list: &[String], ecosystem: Ecosystem, name: &str) -> bool {
    list.iter().any(|pattern| wildcard(&ecosystem.canonical(pattern), name))
}

/// The workspace's own packages, and those that a manifest under the same rule used already.
fn familiar(rule: &PolicyRule<'_>, ecosystem: Ecosystem, diff: &Diff<'_>) -> Result<HashSet<String>> {
    let manifests = |tree: Tree<'_>| -> Result<Vec<(RepoPath, Manifest)>> {
        let mut found = Vec::new();
        for path in tree.files(&RepoPath::root())?.into_iter().filter(|path| ecosystem_of(path) == Some(ecosystem)) {
            let manifest = ecosystem.read(&path.to_str_lossy(), &decode(&tree.file(&path)?.unwrap_or_default()));
            found.extend(manifest.map(|manifest| (path, manifest)));
        }
        Ok(found)
    };
    let own = manifests(Tree::after(diff))?.into_iter().filter_map(|(_, manifest)| manifest.name);
    let old = manifests(Tree::before(diff))?.into_iter().filter(|(path, _)| rule.covers(path));
    Ok(own.chain(old.flat_map(|(_, manifest)| manifest.dependencies.into_iter().chain(manifest.indirect))).collect())
}

/// From npm's lock file, which comes with the change, or else from a copy that is installed.
fn license_of(ecosystem: Ecosystem, name: &str, subject: &Subject<'_>) -> Result<Option<String>> {
    let tree = Tree::after(subject.diff);
    for folder in subject.path().ancestors().filter(|_| ecosystem == Ecosystem::Npm) {
        let lock = tree.file(&folder.join("package-lock.json"))?.unwrap_or_default();
        let lock: serde_json::Value = serde_json::from_slice(&lock).unwrap_or_default();
        if let Some(license) = lock["packages"][format!("node_modules/{name}")]["license"].as_str() {
            return Ok(Some(license.to_owned()));
        }
    }
    Ok(subject.diff.facts.installed_license(subject.path(), name)?)
}

fn place_of(name: &str, text: &str) -> Option<usize> {
    let is_word = |c: char| c.is_alphanumeric() || "-_/".contains(c);
    let plain = |text: &str| text.to_ascii_lowercase().replace('_', "-");
    let (text, name) = (plain(text), plain(name));
    text.match_indices(&name)
        .map(|(at, _)| at)
        .find(|&at| !text[..at].ends_with(is_word) && !text[at + name.len()..].starts_with(is_word))
}
