//! `forbid-import`: these files may not import those files, or those packages.

use std::cell::OnceCell;

use cofferdam_code::graph::{Edge, Family};
use cofferdam_core::{Decision, EdgeKind, Finding, RepoPath};
use cofferdam_policy::{Kind, PolicyError, Rule, Table};

use super::{Check, Compile, Importers, PolicyRule, edges};
use crate::Globs;
use crate::diff::Diff;
use crate::error::Result;
use crate::imports::{Boundary, Crossing};

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct ForbidImport {
    /// Globs of files.
    pub to: Vec<String>,
    /// Globs of names as imports spell them.
    pub packages: Vec<String>,
    pub edges: Vec<EdgeKind>,
}

impl Kind for ForbidImport {
    const NAME: &'static str = "forbid-import";
    const ABOUT: &'static str = "These files may not import those. Blocks.";

    fn read(table: &mut Table<'_>) -> Result<Self, PolicyError> {
        Ok(Self {
            to: table.globs(("to", "Globs of the files that may not be imported."))?,
            packages: table.globs(("packages", "Packages that may not be imported, as imports spell them."))?,
            edges: edges::read(table, &EdgeKind::ALL)?,
        })
    }

    fn in_words(&self, _: &Rule) -> String {
        format!("Do not import {}", [&self.to[..], &self.packages].concat().join(", "))
    }

    fn validate(&self, rule: &Rule, table: &Table<'_>) -> Result<(), PolicyError> {
        table.require(rule, "`to` or `packages`", !self.to.is_empty() || !self.packages.is_empty())
    }
}

impl Compile for ForbidImport {
    fn compile(&self) -> Result<impl Check> {
        Ok(Forbidden { keys: self, to: Globs::new(&self.to)?, packages: Default::default() })
    }
}

struct Forbidden<'p> {
    keys: &'p ForbidImport,
    to: Globs,
    /// For each family, as each spells names in its own way.
    packages: [OnceCell<Option<Globs>>; Family::ALL.len()],
}

impl Forbidden<'_> {
    /// The forbidden file or package that an edge leads to.
    fn reached(&self, from: &str, edge: &Edge) -> Option<String> {
        if !self.keys.edges.contains(&edge.import.kind) {
            return None;
        }
        let file = edge.target.place().filter(|place| self.to.matches(&(*place).into()));
        file.map(str::to_owned).or_else(|| self.package(Family::of(from)?, edge))
    }

    fn package(&self, family: Family, edge: &Edge) -> Option<String> {
        if self.keys.packages.is_empty() || edge.import.is_relative() {
            return None;
        }
        let compile =
            || Globs::new(&self.keys.packages.iter().map(|name| family.as_path(name)).collect::<Vec<_>>()).ok();
        // The policy has checked the globs. Were one to fail here, it would forbid too much and not too little.
        let globs = self.packages[family as usize].get_or_init(compile);
        let name = edge.import.names().find(|name| {
            let path = RepoPath::new(family.as_path(name));
            globs.as_ref().is_none_or(|globs| path.ancestors().chain([path]).any(|part| globs.matches(&part)))
        });
        name.map(|name| format!("`{name}`"))
    }
}

impl Boundary for (&Forbidden<'_>, &PolicyRule<'_>) {
    fn holds_back(&self, path: &str) -> bool {
        self.1.covers(&path.into())
    }

    fn shields(&self, path: &str) -> bool {
        self.0.to.matches(&path.into())
    }

    fn is_crossed(&self, from: &str, edge: &Edge) -> bool {
        self.0.reached(from, edge).is_some()
    }
}

impl Check for Forbidden<'_> {
    fn whole<'d>(&self, rule: &PolicyRule<'_>, diff: &'d Diff<'d>) -> Result<Vec<Finding>> {
        let Some(imports) = diff.imports()? else { return Ok(Vec::new()) };
        let finding = |Crossing { from, edge }: Crossing<'_>| {
            let message = format!("{from} may not import {}", self.reached(from, &edge).unwrap_or_default());
            let instead = "Remove this import, and get what it gives from a module that this file may import";
            imports.at(Finding::new(rule.id(), Decision::Block, message, instead), from, &edge.import)
        };
        imports.new_crossings(&(self, rule), diff)?.into_iter().map(finding).collect()
    }

    fn places(&self, _rule: &PolicyRule<'_>) -> Vec<Vec<String>> {
        vec![self.keys.to.clone()]
    }

    fn importers<'a>(&'a self, rule: &'a PolicyRule<'_>) -> Option<Importers<'a>> {
        Some(Box::new(move |path| rule.covers(&path.into())))
    }
}
