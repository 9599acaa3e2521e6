//! Which file imports which.
//!
//! A [`Graph`] is lazy: it reads and resolves only the files that it is asked about. What is remembered between
//! processes is each file's [`Outline`], never where an import leads, so no change to another file can make it stale.

mod family;
pub(crate) mod outline;
pub(crate) mod paths;
pub(crate) mod snapshot;
#[cfg(test)]
mod tests;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use cofferdam_core::{Disk, FactError};

pub(crate) use self::family::{Importing, Resolve};
pub use self::outline::{Gap, Import, Outline};
pub use self::snapshot::Content;
use self::snapshot::Snapshot;
pub use crate::languages::Family;

/// Where an import leads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    File(Rc<str>),
    /// Outside the workspace: the standard library, or a third party's.
    Package,
    /// To nothing, with the place where it was looked for if there is one.
    Unresolved(Option<Rc<str>>),
}

impl Target {
    pub fn file(&self) -> Option<&Rc<str>> {
        if let Self::File(path) = self { Some(path) } else { None }
    }

    /// The file, or the place where it should have been.
    pub fn place(&self) -> Option<&str> {
        match self {
            Self::File(path) | Self::Unresolved(Some(path)) => Some(path),
            Self::Package | Self::Unresolved(None) => None,
        }
    }
}

/// An import may have several edges: to each file of a Go package, or to each module that a `from` names.
#[derive(Clone, Debug)]
pub struct Edge {
    pub import: Rc<Import>,
    pub target: Target,
}

/// The imports of one tree.
pub struct Graph {
    pub(crate) tree: Arc<Snapshot>,
    outlines: Memo<Rc<Outline>>,
    edges: Memo<Rc<[Edge]>>,
    resolvers: [OnceCell<Box<dyn Resolve>>; Family::ALL.len()],
}

impl Graph {
    /// The tree is `disk`, but for the paths in `overlay`.
    pub fn new(disk: Option<Arc<dyn Disk>>, overlay: HashMap<String, Content>) -> Self {
        let (outlines, edges, resolvers) = Default::default();
        Self { tree: Arc::new(Snapshot::new(disk, overlay)), outlines, edges, resolvers }
    }

    /// Reads many files at once, which is faster than one by one.
    pub fn preload<'p>(&self, paths: impl IntoIterator<Item = &'p str>) -> Result<(), FactError> {
        let is_wanted = |path: &&str| Family::of(path).is_some() && !self.outlines.0.borrow().contains_key(*path);
        let paths: Vec<&str> = paths.into_iter().filter(is_wanted).collect();
        let outlines = self.tree.outlines(&paths).into_iter().map(Rc::new);
        self.outlines.0.borrow_mut().extend(paths.into_iter().map(str::to_owned).zip(outlines));
        self.tree.check()
    }

    pub fn outline(&self, path: &str) -> Result<Rc<Outline>, FactError> {
        let outline = self.outline_or_empty(path);
        self.tree.check().map(|()| outline)
    }

    /// What an import's offset counts in. Empty if there is no such file.
    pub fn text(&self, path: &str) -> Result<String, FactError> {
        let text = self.tree.text(path).unwrap_or_default();
        self.tree.check().map(|()| text)
    }

    /// The edges that leave a file, in the order of its imports. None leads back to the file itself.
    pub fn edges(&self, path: &str) -> Result<Rc<[Edge]>, FactError> {
        let edges = self.edges.get(path, || self.resolve(path, &self.outline_or_empty(path).imports).into());
        self.tree.check().map(|()| edges)
    }

    /// The nearest folder above a file that has a manifest of the file's language.
    pub fn package_of<'p>(&self, path: &'p str) -> Option<&'p str> {
        let manifests = Family::of(path)?.importing().manifests;
        paths::ancestors(path).find(|folder| manifests.iter().any(|name| self.tree.list(folder).has_file(name)))
    }

    pub(crate) fn outline_or_empty(&self, path: &str) -> Rc<Outline> {
        self.outlines.get(path, || Rc::new(self.tree.outlines(&[path]).pop().unwrap_or_default()))
    }

    fn resolve(&self, path: &str, imports: &[Rc<Import>]) -> Vec<Edge> {
        let Some(family) = Family::of(path) else { return Vec::new() };
        let resolver = || self.resolvers[family as usize].get_or_init(|| (family.importing().resolver)(self));
        let mut edges = Vec::with_capacity(imports.len());
        for import in imports {
            let mut targets = resolver().targets(self, path, import);
            targets.retain(|target| target.place() != Some(path));
            targets.dedup();
            edges.extend(targets.into_iter().map(|target| Edge { import: import.clone(), target }));
        }
        edges
    }
}

/// Answers by name, each worked out once.
pub(crate) struct Memo<T>(RefCell<HashMap<String, T>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T: Clone> Memo<T> {
    /// `work_out` may ask for other names.
    pub fn get(&self, name: &str, work_out: impl FnOnce() -> T) -> T {
        if let Some(known) = self.0.borrow().get(name) {
            return known.clone();
        }
        let answer = work_out();
        self.0.borrow_mut().insert(name.to_owned(), answer.clone());
        answer
    }
}
