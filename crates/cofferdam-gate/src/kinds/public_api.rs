//! `public-api`: exports stay, and code that uses them still works.

use cofferdam_code::graph::Family;
use cofferdam_code::{Language, Role, Symbol};
use cofferdam_core::{Change, Decision, Finding, RepoPath};
use cofferdam_policy::{Kind, PolicyError, Rule, Table};

use super::{Check, Compile, PolicyRule, language_of, outline};
use crate::codeowners::CodeOwners;
use crate::diff::Diff;
use crate::error::Result;
use crate::places::Place;
use crate::snippet::point_at;
use crate::subject::Subject;
use crate::tree::Tree;

/// The files through which a folder passes on what its other files declare.
const ENTRY_FILES: [&str; 6] = ["index.ts", "index.tsx", "index.js", "__init__.py", "lib.rs", "mod.rs"];

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct PublicApi;

impl Kind for PublicApi {
    const NAME: &'static str = "public-api";
    const ABOUT: &'static str = "Exports stay, and their signatures hold. Escalates.";

    fn read(_: &mut Table<'_>) -> Result<Self, PolicyError> {
        Ok(Self)
    }

    fn in_words(&self, _: &Rule) -> String {
        "Exports stay, and their signatures hold".into()
    }
}

impl Compile for PublicApi {
    fn compile(&self) -> Result<impl Check> {
        Ok(Self)
    }
}

/// A changed file's symbols, on both sides.
struct Module<'d> {
    change: &'d Change,
    before: Vec<Symbol>,
    after: Vec<Symbol>,
}

impl Check for PublicApi {
    fn whole<'d>(&self, rule: &PolicyRule<'_>, diff: &'d Diff<'d>) -> Result<Vec<Finding>> {
        let is_api = |change: &Change| rule.covers(&change.path) && !Place::of(&change.path).is_test();
        if !diff.trackable().any(is_api) {
            return Ok(Vec::new());
        }
        let modules: Vec<_> =
            diff.trackable().filter_map(|change| Module::read(change, diff).transpose()).collect::<Result<_>>()?;
        let mut findings = Vec::new();
        for module in modules.iter().filter(|module| is_api(module.change)) {
            let subject = Subject::new(module.change, diff, false);
            let broken = module.breaks(rule.id(), &subject, &modules)?;
            if !broken.is_empty() && !subject.is_from_history()? {
                findings.extend(broken);
            }
        }
        CodeOwners::assign(&mut findings, diff)?;
        Ok(findings)
    }
}

impl<'d> Module<'d> {
    /// `None` if a side does not parse, which is for `syntax` to say.
    fn read(change: &'d Change, diff: &'d Diff<'d>) -> Result<Option<Self>> {
        let (old, new) = (diff.before(change), diff.after(change));
        let (Some(mut before), Some(mut after)) = (outline(&old)?, outline(&new)?) else { return Ok(None) };
        // Any name that a Python module imports can be imported from it, but only a package's are meant to be.
        let is_python = language_of(&change.path) == Some(Language::Python);
        let imports_are_private = is_python && change.path.name() != b"__init__.py" && !old.text()?.contains("__all__");
        let imports_serve = is_python && !new.text()?.contains("__all__");
        before.retain(|it| it.is_public && !(imports_are_private && it.role == Role::Reexport));
        after.retain(|it| it.is_public || imports_serve && it.role == Role::Reexport);
        Ok(Some(Self { change, before, after }))
    }

    fn breaks(&self, id: &str, subject: &Subject<'_>, all: &[Self]) -> Result<Vec<Finding>> {
        let text = subject.after.text()?;
        let finding = |message: String, instead: &str| subject.finding(id, Decision::Escalate, message, instead);
        let at = |symbol: &Symbol, finding| point_at(finding, text.as_bytes(), symbol.offset.min(text.len()));
        let mut findings = Vec::new();
        for old in &self.before {
            let own: Vec<_> = self.after.iter().filter(|it| it.name == old.name).collect();
            let moved = if own.is_empty() { self.moved(old, all, subject.diff)? } else { Vec::new() };
            if own.iter().chain(&moved).any(|now| now.serves_users_of(old)) {
                continue;
            }
            let changed = finding(
                format!("the signature of `{}` changes", old.name),
                "Keep the old signature working: make what is new optional, or export it under a new name",
            );
            // A member goes without saying when its owner is gone, or is now declared elsewhere.
            let is_declared = |symbols: &[Symbol]| {
                symbols.iter().any(|it| Some(&*it.name) == old.owner() && it.role != Role::Reexport)
            };
            match own.first() {
                Some(now) => findings.push(at(now, changed)),
                None if !moved.is_empty() => findings.push(changed),
                None if is_declared(&self.before) && !is_declared(&self.after) => {}
                None => findings.push(finding(
                    format!("the export `{}` is removed", old.name),
                    "Keep it, or re-export it from here, and mark it as deprecated",
                )),
            }
        }
        let was_there =
            |name: Option<&str>| self.before.iter().any(|it| Some(&*it.name) == name && it.role != Role::Reexport);
        for new in self.after.iter().filter(|it| it.is_required && was_there(it.owner()) && !was_there(Some(&it.name)))
        {
            let message = format!("`{}` is new, and existing code would have to supply or handle it", new.name);
            findings.push(at(new, finding(message, "Make it optional, or give it a default")));
        }
        Ok(findings)
    }

    /// The new declarations of `old` in other files, if its users still reach them.
    fn moved<'m>(&self, old: &Symbol, all: &'m [Self], diff: &Diff<'_>) -> Result<Vec<&'m Symbol>> {
        let (path, top) = (&self.change.path, old.name.split('.').next().unwrap_or_default());
        let language = language_of(path);
        let mut found = Vec::new();
        for other in all.iter().filter(|other| !other.before.iter().any(|it| it.name == old.name)) {
            let declared: Vec<_> = other.after.iter().filter(|it| it.name == old.name).collect();
            let is_same_module = module_of(&other.change.path) == module_of(path);
            let is_method = language == Some(Language::Rust) && old.owner().is_some();
            if !declared.is_empty()
                && (is_same_module || is_method || passes_on(&self.after, top) || entry_passes_on(path, top, diff)?)
            {
                found.extend(declared);
            }
        }
        Ok(found)
    }
}

/// What its users import. That stays when a file becomes a folder's entry file, or JavaScript becomes TypeScript.
fn module_of(path: &RepoPath) -> (Option<Family>, String) {
    let text = path.to_str_lossy();
    let family = Family::of(&text);
    let stem = text.rsplit_once('.').map_or(&*text, |(stem, _)| stem);
    let is_folders = family == Some(Family::Go) || ENTRY_FILES.iter().any(|entry| entry.as_bytes() == path.name());
    (family, if is_folders { stem.rsplit_once('/').map_or("", |(folder, _)| folder) } else { stem }.to_owned())
}

fn passes_on(symbols: &[Symbol], name: &str) -> bool {
    symbols.iter().any(|it| it.role == Role::Reexport && (it.name == name || it.name.starts_with('*')))
}

/// Whether users get `name` through the entry file of a folder above `path`, and so never saw where it was.
fn entry_passes_on(path: &RepoPath, name: &str, diff: &Diff<'_>) -> Result<bool> {
    let tree = Tree::after(diff);
    for entry in
        path.ancestors().flat_map(|folder| ENTRY_FILES.map(|name| folder.join(name))).filter(|entry| entry != path)
    {
        let (Some(content), Some(language)) = (tree.file(&entry)?, language_of(&entry)) else { continue };
        if language.outline(&cofferdam_code::decode(&content)).ok().flatten().is_some_and(|it| passes_on(&it, name)) {
            return Ok(true);
        }
    }
    Ok(false)
}
