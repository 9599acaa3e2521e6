//! Which file imports which.
//!
//! A [`Graph`] is lazy: it reads and resolves only the files that it is asked about. What is remembered between
//! processes is each file's [`Outline`], never where an import leads, so no change to another file can make it stale.

mod go;
mod javascript;
mod outline;
mod paths;
mod python;
mod rust;
mod snapshot;
#[cfg(test)]
mod tests;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use cofferdam_core::{Disk, FactError};
use memchr::memmem;

pub use self::outline::{Gap, Import, Outline};
pub use self::snapshot::Content;
use self::snapshot::Snapshot;

const TSCONFIG_KEYS: [&str; 2] = ["\"compilerOptions\"", "\"extends\""];
use crate::Language;

/// The languages that import in one way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Family {
    Go,
    /// With TypeScript, and the scripts in Vue and Svelte components.
    JavaScript,
    Python,
    Rust,
}

impl Family {
    pub const ALL: [Self; 4] = [Self::Go, Self::JavaScript, Self::Python, Self::Rust];

    pub fn of(path: &str) -> Option<Self> {
        use Language::{
            Go, Java, JavaScript, Json, Json5, Jsonc, Python, Rust, Toml, Tsx, TypeScript, TypeScriptDeclarations, Yaml,
        };
        if path.ends_with(".vue") || path.ends_with(".svelte") {
            return Some(Self::JavaScript);
        }
        match Language::of(path)? {
            Go => Some(Self::Go),
            JavaScript | Tsx | TypeScript | TypeScriptDeclarations => Some(Self::JavaScript),
            Python => Some(Self::Python),
            Rust => Some(Self::Rust),
            Java | Json | Jsonc | Json5 | Toml | Yaml => None,
        }
    }

    /// Whether a graph may need the content of the file at `path`, and not just its name.
    pub fn is_read(path: &str) -> bool {
        Self::of(path).is_some() || path.ends_with(".json") || Self::configured_by(path, b"").is_some()
    }

    /// The family whose imports may lead elsewhere when this file changes.
    pub fn configured_by(path: &str, content: &[u8]) -> Option<Self> {
        // What a tsconfig extends may have any name.
        let is_tsconfig = || TSCONFIG_KEYS.iter().any(|key| memmem::find(content, key.as_bytes()).is_some());
        Some(match paths::split(path).1 {
            "go.mod" | "go.work" => Self::Go,
            "package.json" | "tsconfig.json" | "jsconfig.json" | "pnpm-workspace.yaml" => Self::JavaScript,
            "pyproject.toml" | "setup.cfg" | "setup.py" => Self::Python,
            "Cargo.toml" => Self::Rust,
            name if name.ends_with(".json") && is_tsconfig() => Self::JavaScript,
            _ => return None,
        })
    }

    /// A package or module name with `/` between its parts, and one spelling where the language has several.
    pub fn as_path(self, name: &str) -> String {
        match self {
            Self::Go => name.to_owned(),
            Self::JavaScript => name.strip_prefix("node:").unwrap_or(name).to_owned(),
            Self::Python => name.replace('.', "/").replace('-', "_"),
            Self::Rust => name.replace("::", "/").replace('-', "_"),
        }
    }
}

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
    tree: Arc<Snapshot>,
    outlines: Memo<Rc<Outline>>,
    edges: Memo<Rc<[Edge]>>,
    go: go::Resolver,
    javascript: OnceCell<javascript::Resolver>,
    python: python::Resolver,
    rust: rust::Resolver,
}

impl Graph {
    /// The tree is `disk`, but for the paths in `overlay`.
    pub fn new(disk: Option<Arc<dyn Disk>>, overlay: HashMap<String, Content>) -> Self {
        let (outlines, edges, go, javascript, python, rust) = Default::default();
        Self { tree: Arc::new(Snapshot::new(disk, overlay)), outlines, edges, go, javascript, python, rust }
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
        let manifests: &[&str] = match Family::of(path)? {
            Family::Go => &["go.mod"],
            Family::JavaScript => &["package.json"],
            Family::Python => &python::MANIFESTS,
            Family::Rust => &["Cargo.toml"],
        };
        paths::ancestors(path).find(|folder| manifests.iter().any(|name| self.tree.list(folder).has_file(name)))
    }

    fn outline_or_empty(&self, path: &str) -> Rc<Outline> {
        self.outlines.get(path, || Rc::new(self.tree.outlines(&[path]).pop().unwrap_or_default()))
    }

    fn resolve(&self, path: &str, imports: &[Rc<Import>]) -> Vec<Edge> {
        let Some(family) = Family::of(path) else { return Vec::new() };
        let javascript = || self.javascript.get_or_init(|| javascript::Resolver::new(self.tree.clone()));
        let mut edges = Vec::with_capacity(imports.len());
        for import in imports {
            let mut targets = match family {
                Family::Go => self.go.resolve(&self.tree, path, import),
                Family::JavaScript => vec![javascript().resolve(path, import)],
                Family::Python => self.python.resolve(&self.tree, path, import),
                Family::Rust => Vec::from_iter(self.rust.resolve(self, path, import)),
            };
            targets.retain(|target| target.place() != Some(path));
            targets.dedup();
            edges.extend(targets.into_iter().map(|target| Edge { import: import.clone(), target }));
        }
        edges
    }
}

/// Answers by name, each worked out once.
struct Memo<T>(RefCell<HashMap<String, T>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T: Clone> Memo<T> {
    /// `work_out` may ask for other names.
    fn get(&self, name: &str, work_out: impl FnOnce() -> T) -> T {
        if let Some(known) = self.0.borrow().get(name) {
            return known.clone();
        }
        let answer = work_out();
        self.0.borrow_mut().insert(name.to_owned(), answer.clone());
        answer
    }
}
