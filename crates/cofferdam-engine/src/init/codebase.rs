//! What `init` has to go by.

use std::collections::{BTreeSet, HashMap};

use cofferdam_code::decode;
use cofferdam_code::graph::{Family, Graph};
use cofferdam_core::{EdgeKind, RepoPath};
use cofferdam_gate::{GateError, Globs, is_foreign_source};
use cofferdam_stage::Tree;
use cofferdam_stage::git::trackable_files;

use crate::{ImportGraph, Result, Workspace};

/// Code that may import anything, and follows conventions of its own.
#[rustfmt::skip]
const ASIDE: [&str; 17] = [
    "**/tests/**", "**/__tests__/**", "**/*.test.*", "**/*.spec.*", "**/test_*.py", "**/conftest.py", "**/*_test.go",
    "**/tests.rs", "**/benches/**", "**/examples/**", "test/**", "spec/**", "e2e/**", "docs/**", "scripts/**",
    "*/*/test/**/*.{js,ts,tsx}", "**/*.config.*",
];

pub(super) struct Codebase {
    tree: Tree,
    graph: Graph,
    imports: ImportGraph,
    /// All that git tracks or would add.
    pub files: BTreeSet<String>,
    /// The team's own source files, without tests and the like.
    pub sources: BTreeSet<String>,
}

#[derive(Clone, Copy)]
pub(super) struct Edge<'c> {
    pub from: &'c str,
    pub to: &'c str,
    pub kind: EdgeKind,
}

impl Codebase {
    pub fn read(workspace: &Workspace) -> Result<Self> {
        let tree = Tree::open(&workspace.layout)?;
        let paths = trackable_files(&workspace.layout, &tree, &RepoPath::root())?;
        let graph = Graph::new(Some(workspace.disk(&tree)?), HashMap::new());
        let own: Vec<RepoPath> = paths.iter().filter(|path| !is_foreign_source(path)).cloned().collect();
        let imports = ImportGraph::of(&graph, &own).map_err(GateError::from)?;
        let aside = Globs::new(&ASIDE.map(str::to_owned))?;
        let sources = imports.files.keys().filter(|path| !aside.matches(&path.as_str().into())).cloned().collect();
        let files = paths.iter().filter_map(|path| String::from_utf8(path.as_bytes().to_vec()).ok()).collect();
        Ok(Self { tree, graph, imports, files, sources })
    }

    pub fn has(&self, path: &str) -> bool {
        self.files.contains(path)
    }

    pub fn below<'c>(&'c self, folder: &str) -> impl Iterator<Item = &'c str> + use<'c> {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        self.files.range(prefix.clone()..).map(String::as_str).take_while(move |path| path.starts_with(&prefix))
    }

    /// Empty if there is no such file.
    pub fn text(&self, path: &str) -> Result<String> {
        Ok(decode(&self.tree.read(&path.into())?.unwrap_or_default()).into_owned())
    }

    pub fn sources_in(&self, family: Family) -> impl Iterator<Item = &str> {
        self.sources.iter().map(String::as_str).filter(move |path| Family::of(path) == Some(family))
    }

    /// Those between two of `sources`.
    pub fn edges(&self) -> impl Iterator<Item = Edge<'_>> {
        let files = self.imports.files.iter().filter(|(from, _)| self.sources.contains(*from));
        let edges = files.flat_map(|(from, imported)| imported.iter().map(move |(to, &kind)| Edge { from, to, kind }));
        edges.filter(|edge| self.sources.contains(edge.to))
    }

    pub fn package_of<'p>(&self, path: &'p str) -> Option<&'p str> {
        self.graph.package_of(path)
    }

    pub fn packages(&self) -> Vec<String> {
        let folders: BTreeSet<&str> = self.sources.iter().filter_map(|path| self.package_of(path)).collect();
        folders.into_iter().map(|folder| RepoPath::from(folder).to_string()).collect()
    }

    /// The fewest globs that cover the tests and the like among the source files that `is_covered` accepts.
    pub fn aside(&self, is_covered: impl Fn(&str) -> bool) -> Result<Vec<&'static str>> {
        let files = self.imports.files.keys().filter(|path| !self.sources.contains(*path) && is_covered(path));
        let mut left: Vec<RepoPath> = files.map(|path| path.as_str().into()).collect();
        let mut needed = Vec::new();
        for glob in ASIDE {
            let (compiled, before) = (Globs::new(&[glob.to_owned()])?, left.len());
            left.retain(|path| !compiled.matches(path));
            needed.extend((left.len() < before).then_some(glob));
        }
        Ok(needed)
    }
}

/// The folder and the name.
pub(super) fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// A glob of exactly this text.
pub(super) fn escaped(text: &str) -> String {
    text.chars()
        .map(|it| if "*?[]{},!".contains(it) { format!("\\{it}") } else { it.to_string().replace('\\', "\\\\") })
        .collect()
}

/// A glob for `rest` in the deepest folder that holds all of `paths`.
pub(super) fn glob_around(paths: &[&str], rest: &str) -> String {
    let folders = paths.iter().map(|path| path.split_inclusive('/').filter(|it| it.ends_with('/')).collect::<Vec<_>>());
    let common =
        folders.reduce(|common, next| common.into_iter().zip(next).map_while(|(a, b)| (a == b).then_some(a)).collect());
    format!("{}**/{rest}", escaped(&common.unwrap_or_default().concat()))
}
