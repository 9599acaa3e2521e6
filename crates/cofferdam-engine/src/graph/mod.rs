//! The import graph of the working tree.

mod cache;
mod disk;

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use cofferdam_code::graph::{Family, Graph, Target};
use cofferdam_core::{Disk, EdgeKind, FactError, RepoPath};
use cofferdam_gate::GateError;
use cofferdam_stage::Tree;
use cofferdam_stage::git::trackable_files;
use serde::Serialize;

use self::disk::CachedDisk;
use crate::error::Doing;
use crate::{Result, Workspace};

/// Every import between the files that git tracks or would add.
#[derive(Debug, Default, Serialize)]
pub struct ImportGraph {
    /// For each source file, the files that it imports, each with the most binding kind of edge that leads there.
    pub files: BTreeMap<String, BTreeMap<Rc<str>, EdgeKind>>,
    pub unresolved: Vec<Unresolved>,
    /// The files whose imports are not known, each with the reason.
    pub unread: BTreeMap<String, String>,
}

#[derive(Debug, Serialize)]
pub struct Unresolved {
    pub path: String,
    pub line: usize,
    pub specifier: String,
}

impl Workspace {
    /// With `below` not empty, only the files at or below those paths are read.
    pub fn import_graph(&self, below: &[RepoPath]) -> Result<ImportGraph> {
        let tree = Tree::open(&self.layout)?;
        let mut files = trackable_files(&self.layout, &tree, &RepoPath::root())?;
        files.retain(|path| below.is_empty() || below.iter().any(|folder| path.starts_with(folder)));
        let graph = Graph::new(Some(self.disk(&tree)?), HashMap::new());
        Ok(ImportGraph::of(&graph, &files).map_err(GateError::from)?)
    }

    pub(crate) fn disk(&self, tree: &Tree) -> Result<Arc<dyn Disk>> {
        let root = tree.folder(&RepoPath::root())?.ok_or(std::io::ErrorKind::NotFound).doing("open the workspace")?;
        Ok(Arc::new(CachedDisk::new(root, self.folder.join("imports"))))
    }
}

impl ImportGraph {
    pub(crate) fn of(graph: &Graph, files: &[RepoPath]) -> Result<Self, FactError> {
        let mut whole = Self::default();
        let mut sources = Vec::new();
        for path in files.iter().filter(|path| Family::of(&path.to_str_lossy()).is_some()) {
            match str::from_utf8(path.as_bytes()) {
                Ok(path) => sources.push(path),
                Err(_) => drop(whole.unread.insert(path.quoted(), "not named in UTF-8".to_owned())),
            }
        }
        graph.preload(sources.iter().copied())?;
        sources.into_iter().try_for_each(|path| whole.add(graph, path))?;
        Ok(whole)
    }

    fn add(&mut self, graph: &Graph, path: &str) -> Result<(), FactError> {
        let imported = self.files.entry(path.to_owned()).or_default();
        for edge in graph.edges(path)?.iter() {
            let import = &edge.import;
            match &edge.target {
                Target::File(file) => {
                    imported
                        .entry(file.clone())
                        .and_modify(|kind| *kind = import.kind.min(*kind))
                        .or_insert(import.kind);
                }
                Target::Package => {}
                Target::Unresolved(_) => {
                    let line = graph.text(path)?.bytes().take(import.offset).filter(|&byte| byte == b'\n').count() + 1;
                    self.unresolved.push(Unresolved {
                        path: path.to_owned(),
                        line,
                        specifier: import.specifier.clone(),
                    });
                }
            }
        }
        self.unread.extend(graph.outline(path)?.gap.as_ref().map(|gap| (path.to_owned(), gap.reason.clone())));
        Ok(())
    }
}
