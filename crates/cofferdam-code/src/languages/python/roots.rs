//! The folders that absolute imports start from. What `sys.path` will hold is not written down, so this goes by layout.

use std::cell::OnceCell;
use std::rc::Rc;

use cofferdam_core::Node;
use toml::{Table, Value};

use crate::graph::Memo;
use crate::graph::paths::{ancestors, follow, join, parent};
use crate::graph::snapshot::{Listing, Snapshot};

pub(super) const MANIFESTS: [&str; 3] = ["pyproject.toml", "setup.py", "setup.cfg"];

/// Keys of `pyproject.toml` below `tool` that name source folders.
const ROOT_KEYS: [&[&str]; 8] = [
    &["setuptools", "packages", "find", "where"],
    &["setuptools", "package-dir", ""],
    &["poetry", "packages", "from"],
    &["pdm", "build", "package-dir"],
    &["maturin", "python-source"],
    &["uv", "build-backend", "module-root"],
    &["pytest", "ini_options", "pythonpath"],
    &["pytest", "pythonpath"],
];
/// How far below the workspace root other projects are looked for.
const SEARCH_DEPTH: usize = 4;
const NOT_SEARCHED: [&str; 10] =
    ["build", "dist", "examples", "fixtures", "node_modules", "target", "testdata", "tests", "vendor", "venv"];

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Root {
    pub folder: String,
    /// A project says so. Otherwise it is only a folder that a script may be run from.
    pub is_declared: bool,
}

#[derive(Default)]
pub(super) struct Roots {
    near: Memo<Rc<[Root]>>,
    declared: Memo<Rc<[Root]>>,
    elsewhere: OnceCell<Vec<Root>>,
}

impl Roots {
    /// Those of the projects and folders around a file, nearest first.
    pub fn near(&self, tree: &Snapshot, path: &str) -> Rc<[Root]> {
        self.near.get(parent(path), || {
            let (mut roots, mut in_package) = (Vec::new(), false);
            for folder in ancestors(path).collect::<Vec<_>>().into_iter().rev() {
                let listing = tree.list(folder);
                let is_project = folder.is_empty() || is_project(&listing);
                in_package = !is_project && (in_package || is_package(&listing));
                if is_project {
                    roots.extend(self.declared(tree, folder).iter().rev().cloned());
                } else if !in_package && !roots.iter().any(|root: &Root| root.folder == folder) {
                    roots.push(Root { folder: folder.to_owned(), is_declared: false });
                }
            }
            roots.into_iter().rev().collect()
        })
    }

    /// Those of every project in the workspace, as in a monorepo.
    pub fn elsewhere(&self, tree: &Snapshot) -> &[Root] {
        self.elsewhere.get_or_init(|| {
            let (mut roots, mut level) = (Vec::new(), vec![String::new()]);
            for _ in 0..SEARCH_DEPTH {
                level = level.iter().flat_map(|folder| searched_below(tree, folder)).collect();
                for folder in &level {
                    if is_project(&tree.list(folder)) {
                        roots.extend_from_slice(&self.declared(tree, folder));
                    } else if folder.ends_with("/src") {
                        roots.push(Root { folder: folder.clone(), is_declared: true });
                    }
                }
            }
            roots
        })
    }

    fn declared(&self, tree: &Snapshot, project: &str) -> Rc<[Root]> {
        self.declared.get(project, || {
            let named = named_in_pyproject(tree, project).into_iter().chain(named_in_setup_cfg(tree, project));
            let mut roots = Vec::new();
            for name in named.chain([".".to_owned(), "src".to_owned()]) {
                let folder = follow(project, &name).and_then(|folder| tree.folder(&folder));
                roots.extend(folder.map(|folder| Root { folder, is_declared: true }).filter(|it| !roots.contains(it)));
            }
            roots.into()
        })
    }
}

fn is_package(listing: &Listing) -> bool {
    listing.has_file("__init__.py")
}

/// In a package, `setup.py` is just another module.
fn is_project(listing: &Listing) -> bool {
    listing.has_file("pyproject.toml") || !is_package(listing) && MANIFESTS.iter().any(|name| listing.has_file(name))
}

fn searched_below(tree: &Snapshot, folder: &str) -> Vec<String> {
    let listing = tree.list(folder);
    if !folder.is_empty() && (is_package(&listing) || listing.has_file("pyvenv.cfg") || folder.ends_with("/src")) {
        return Vec::new();
    }
    let names = listing.names(Node::Folder).filter(|name| !name.starts_with('.') && !NOT_SEARCHED.contains(name));
    names.map(|name| join(folder, name)).collect()
}

fn named_in_pyproject(tree: &Snapshot, project: &str) -> Vec<String> {
    let manifest = tree.text(&join(project, "pyproject.toml")).and_then(|text| text.parse::<Table>().ok());
    let Some(tool) = manifest.as_ref().and_then(|manifest| manifest.get("tool")) else { return Vec::new() };
    let packages = strings_at(tool, &["hatch", "build", "targets", "wheel", "packages"]);
    let named = ROOT_KEYS.iter().flat_map(|keys| strings_at(tool, keys));
    named.chain(packages.into_iter().map(parent)).map(str::to_owned).collect()
}

/// A list on the way stands for each of its entries.
fn strings_at<'v>(value: &'v Value, keys: &[&str]) -> Vec<&'v str> {
    match (value, keys) {
        (Value::Array(entries), _) => entries.iter().flat_map(|entry| strings_at(entry, keys)).collect(),
        (_, [key, rest @ ..]) => value.get(key).map(|inner| strings_at(inner, rest)).unwrap_or_default(),
        (_, []) => Vec::from_iter(value.as_str()),
    }
}

/// `where = lib`, or the `= lib` below `package_dir`.
fn named_in_setup_cfg(tree: &Snapshot, project: &str) -> Vec<String> {
    let text = tree.text(&join(project, "setup.cfg")).unwrap_or_default();
    let settings = text.lines().filter_map(|line| line.split_once('='));
    settings.filter(|(key, _)| matches!(key.trim(), "" | "where")).map(|(_, value)| value.trim().to_owned()).collect()
}
