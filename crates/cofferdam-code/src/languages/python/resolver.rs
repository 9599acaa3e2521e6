use std::rc::Rc;

use cofferdam_core::Node;
use ruff_python_stdlib::sys::is_known_standard_library;

use super::roots::{Root, Roots};
use crate::graph::paths::{ancestors, join};
use crate::graph::snapshot::Snapshot;
use crate::graph::{Import, Memo, Target};

/// A stub counts only where there is no source.
const EXTENSIONS: [&str; 3] = [".py", ".pyx", ".pyi"];
/// The minor version of Python whose standard library is assumed.
const VERSION: u8 = 13;

#[derive(Default)]
pub(super) struct Resolver {
    roots: Roots,
    /// By the folder that the search starts in, then by dotted name.
    modules: Memo<Rc<Memo<Rc<Module>>>>,
}

/// What a dotted name is below one folder.
enum Module {
    File(Rc<str>),
    /// A namespace package has no `__init__.py`, and may go on below other roots.
    Package {
        folder: String,
        init: Option<Rc<str>>,
    },
    /// With the file that it would be, if the part of the name that does exist shows it to be the workspace's own.
    Missing(Option<Rc<str>>),
}

impl Resolver {
    pub fn resolve(&self, tree: &Snapshot, path: &str, import: &Import) -> Vec<Target> {
        let name = import.specifier.trim_start_matches('.');
        let dots = import.specifier.len() - name.len();
        let members = import.members.split(' ');
        if dots > 0 {
            let Some(folder) = ancestors(path).nth(dots - 1) else { return vec![Target::Unresolved(None)] };
            let module = self.module(tree, folder, name);
            let missing = || Target::Unresolved(Some(would_be(folder, name)));
            return members.filter_map(|member| self.target(tree, &module, member).or_missing(missing)).collect();
        }
        let is_standard = is_known_standard_library(VERSION, name.split('.').next().unwrap_or_default());
        let near = self.roots.near(tree, path);
        let resolve = |member| {
            let elsewhere = std::iter::once_with(|| if is_standard { &[][..] } else { self.roots.elsewhere(tree) });
            let roots = near.iter().filter(|root| root.is_declared || !is_standard).chain(elsewhere.flatten());
            match self.search(tree, roots, name, member) {
                Answer::File(file) => Some(Target::File(file)),
                _ if is_standard => Some(Target::Package),
                answer => answer.or_missing(|| Target::Package),
            }
        };
        members.filter_map(resolve).collect()
    }

    /// The first file that any root has, else the best excuse.
    fn search<'r>(&self, tree: &Snapshot, roots: impl Iterator<Item = &'r Root>, name: &str, member: &str) -> Answer {
        let mut best = Answer::Unknown;
        for root in roots {
            match self.target(tree, &self.module(tree, &root.folder, name), member) {
                Answer::Unknown => {}
                file @ Answer::File(_) => return file,
                // Any folder of data is a namespace package, so its name alone proves nothing.
                _ if !name.contains('.') => {}
                answer if matches!(best, Answer::Unknown) => best = answer,
                _ => {}
            }
        }
        best
    }

    /// Where `from MODULE import member` leads, or `import MODULE` if `member` is empty.
    fn target(&self, tree: &Snapshot, module: &Module, member: &str) -> Answer {
        let (folder, init) = match module {
            Module::File(file) => return Answer::File(file.clone()),
            Module::Missing(place) => return place.clone().map_or(Answer::Unknown, Answer::Missing),
            Module::Package { folder, init } => (folder, init),
        };
        let inner = (!matches!(member, "" | "*")).then(|| self.module(tree, folder, member));
        match (inner.as_deref(), init) {
            (Some(Module::File(file) | Module::Package { init: Some(file), .. }), _) | (_, Some(file)) => {
                Answer::File(file.clone())
            }
            (Some(Module::Missing(_)), None) => Answer::Missing(would_be(folder, member)),
            (_, None) => Answer::Namespace,
        }
    }

    fn module(&self, tree: &Snapshot, root: &str, name: &str) -> Rc<Module> {
        self.modules.get(root, Rc::default).get(name, || {
            let Some((outer, last)) = name.rsplit_once('.') else { return Rc::new(look_in(tree, root, name)) };
            let module = self.module(tree, root, outer);
            let Module::Package { folder, init } = &*module else { return module };
            let inner = self.module(tree, folder, last);
            match *inner {
                Module::Missing(_) if init.is_some() || outer.contains('.') => {
                    Rc::new(Module::Missing(Some(would_be(folder, last))))
                }
                _ => inner,
            }
        })
    }
}

enum Answer {
    File(Rc<str>),
    /// A package with no file of its own, so importing it runs nothing.
    Namespace,
    Missing(Rc<str>),
    Unknown,
}

impl Answer {
    fn or_missing(self, unknown: impl FnOnce() -> Target) -> Option<Target> {
        match self {
            Self::File(file) => Some(Target::File(file)),
            Self::Namespace => None,
            Self::Missing(place) => Some(Target::Unresolved(Some(place))),
            Self::Unknown => Some(unknown()),
        }
    }
}

/// In Python's order: a package, a module, a namespace package. The empty name is the folder itself.
fn look_in(tree: &Snapshot, folder: &str, name: &str) -> Module {
    let inner = match tree.list(folder).get(name) {
        _ if name.is_empty() => Some(folder.to_owned()),
        Some(Node::Folder) => Some(join(folder, name)),
        Some(Node::Link) => tree.folder(&join(folder, name)),
        _ => None,
    };
    let init = inner.as_ref().and_then(|inner| source(tree, inner, "__init__"));
    let file = if init.is_none() { source(tree, folder, name) } else { None };
    match (file, inner) {
        (Some(file), _) => Module::File(file),
        (None, Some(folder)) => Module::Package { folder, init },
        (None, None) => Module::Missing(None),
    }
}

fn source(tree: &Snapshot, folder: &str, stem: &str) -> Option<Rc<str>> {
    let listing = tree.list(folder);
    let name = EXTENSIONS.iter().map(|extension| [stem, extension].concat()).find(|name| listing.has_file(name))?;
    let path = join(folder, &name);
    if listing.get(&name) == Some(Node::Link) { tree.file(&path).map(Rc::from) } else { Some(path.into()) }
}

fn would_be(folder: &str, name: &str) -> Rc<str> {
    join(folder, &(name.replace('.', "/") + ".py")).into()
}
