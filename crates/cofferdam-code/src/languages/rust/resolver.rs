use std::rc::Rc;

use super::crates::{self, Crates};
use super::imports::is_type;
use crate::graph::outline::Declaration;
use crate::graph::paths::{ancestors, follow, join, parent, split};
use crate::graph::{Graph, Import, Memo, Target};

/// How many `pub use` lines a path is followed through. They may form a loop.
const MAX_HOPS: usize = 8;
/// Cargo makes a crate of each file in these.
const TARGET_FOLDERS: [&str; 4] = ["src/bin", "tests", "examples", "benches"];

#[derive(Default)]
pub(super) struct Resolver {
    crates: Memo<Rc<Crates>>,
    libraries: Memo<Option<String>>,
    parents: Memo<Option<String>>,
}

impl Resolver {
    /// `None` for a path that turns out not to go through a module.
    pub fn resolve(&self, graph: &Graph, path: &str, import: &Import) -> Option<Target> {
        let segments: Vec<&str> = import.specifier.split("::").collect();
        let search = Search { resolver: self, graph };
        let found = search.from(path, &segments, MAX_HOPS).or_else(|| search.by_other_means(path, &segments));
        found.or((!import.is_mention).then_some(Target::Unresolved(None)))
    }
}

struct Search<'g> {
    resolver: &'g Resolver,
    graph: &'g Graph,
}

impl Search<'_> {
    fn from(&self, file: &str, segments: &[&str], hops: usize) -> Option<Target> {
        let (&first, rest) = segments.split_first()?;
        Some(match first {
            "crate" => self.descend(self.root_of(file), rest, hops),
            "self" => self.descend(file.to_owned(), rest, hops),
            "super" => match (self.parent_of(file), rest) {
                (None, _) => Target::Unresolved(None),
                (Some(above), ["super", ..]) => self.from(&above, rest, hops)?,
                (Some(above), _) => self.descend(above, rest, hops),
            },
            name => match self.crates_of(file).get(name)? {
                None => Target::Package,
                // What another crate offers at its root is its interface, wherever it keeps the code.
                Some(package) => match self.library(package) {
                    Some(root) => self.descend(root, rest, 0),
                    None => Target::Unresolved(Some(package.as_str().into())),
                },
            },
        })
    }

    /// The first name may come from a `use …::*`, or from the crate's root as in the 2015 edition.
    fn by_other_means(&self, file: &str, segments: &[&str]) -> Option<Target> {
        let outline = self.graph.outline_or_empty(file);
        let globs = outline.imports.iter().filter_map(|import| import.specifier.strip_suffix("::*"));
        let modules = globs.filter_map(|glob| self.from(file, &glob.split("::").collect::<Vec<_>>(), MAX_HOPS));
        let modules = modules.filter_map(|module| Some(module.file()?.to_string()));
        let declares = |module: &String| self.graph.outline_or_empty(module).declaration(segments[0]).is_some();
        let is_module = |root: &String| self.is_file_module(root, segments[0]);
        let module = modules.filter(declares).chain(Some(self.root_of(file)).filter(is_module)).next()?;
        Some(self.descend(module, segments, MAX_HOPS))
    }

    /// Goes down through modules, to the file that holds the first name that is not one.
    fn descend(&self, mut file: String, segments: &[&str], hops: usize) -> Target {
        let mut scope: Vec<&str> = Vec::new();
        for (index, &name) in segments.iter().enumerate() {
            let outline = self.graph.outline_or_empty(&file);
            let folder = join(&self.folder_of(&file), &scope.join("/"));
            scope.push(name);
            let rest = &segments[index + 1..];
            let child = match outline.declaration(&scope.join("::")) {
                Some(Declaration::InlineModule) => continue,
                Some(Declaration::FileModule(Some(path))) => {
                    follow(if scope.len() == 1 { parent(&file) } else { &folder }, path)
                }
                Some(Declaration::Reexport(offered)) if hops > 0 => {
                    let onward: Vec<&str> = offered.split("::").chain(rest.iter().copied()).collect();
                    let found = self.from(&file, &onward, hops - 1).filter(|target| target.file().is_some());
                    return found.unwrap_or_else(|| Target::File(file.into()));
                }
                Some(Declaration::Reexport(_) | Declaration::Private) => break,
                None if is_type(name) || rest.is_empty() && self.module_file(&folder, name).is_none() => break,
                None if outline.imports.iter().any(|import| import.specifier.ends_with('*')) => break,
                Some(Declaration::FileModule(None)) | None => self.module_file(&folder, name),
            };
            match child.and_then(|child| self.graph.tree.file(&child)) {
                Some(child) => (file, scope) = (child, Vec::new()),
                None => return Target::Unresolved(Some(join(&folder, &format!("{name}.rs")).into())),
            }
        }
        Target::File(file.into())
    }

    fn module_file(&self, folder: &str, name: &str) -> Option<String> {
        [".rs", "/mod.rs"].iter().find_map(|ending| self.graph.tree.file(&join(folder, &[name, ending].concat())))
    }

    fn is_file_module(&self, file: &str, name: &str) -> bool {
        matches!(self.graph.outline_or_empty(file).declaration(name), Some(Declaration::FileModule(_)))
    }

    /// Where the modules that a file declares are.
    fn folder_of(&self, file: &str) -> String {
        let owns_folder = split(file).1 == "mod.rs" || self.parent_of(file).is_none();
        if owns_folder { parent(file) } else { file.trim_end_matches(".rs") }.to_owned()
    }

    fn root_of(&self, file: &str) -> String {
        std::iter::successors(Some(file.to_owned()), |file| self.parent_of(file)).last().unwrap_or_default()
    }

    /// The file of the module above. `None` for the root of a crate.
    fn parent_of(&self, file: &str) -> Option<String> {
        self.resolver.parents.get(file, || {
            let package = self.graph.package_of(file).unwrap_or_default();
            let library = self.library(package);
            if matches!(split(file).1, "lib.rs" | "main.rs" | "build.rs") && self.is_root(file, package)
                || library.as_deref() == Some(file)
            {
                return None;
            }
            let module = file.strip_suffix("/mod.rs").unwrap_or(file.trim_end_matches(".rs"));
            let is_inside = |folder: &&str| {
                folder.len() >= package.len() && !TARGET_FOLDERS.iter().any(|it| *folder == join(package, it))
            };
            ancestors(module).take_while(is_inside).find_map(|folder| {
                let usual = ["mod.rs", "lib.rs", "main.rs"].map(|name| join(folder, name));
                let all = usual
                    .into_iter()
                    .chain([format!("{folder}.rs")])
                    .chain(library.clone().filter(|it| parent(it) == folder));
                // A library and a program may share a folder.
                let present = all.filter(|candidate| candidate != file && self.graph.tree.file(candidate).is_some());
                present.min_by_key(|candidate| !self.is_file_module(candidate, split(module).1))
            })
        })
    }

    /// A module deep in a crate may be called `main` or `build` too.
    fn is_root(&self, file: &str, package: &str) -> bool {
        let (folder, name) = split(file);
        match name {
            "build.rs" => folder == package,
            _ => !self.graph.tree.list(folder).has_file("mod.rs"),
        }
    }

    fn library(&self, package: &str) -> Option<String> {
        self.resolver.libraries.get(package, || crates::library(&self.graph.tree, package))
    }

    fn crates_of(&self, file: &str) -> Rc<Crates> {
        let package = self.graph.package_of(file);
        self.resolver.crates.get(package.unwrap_or_default(), || Rc::new(crates::known_to(&self.graph.tree, package)))
    }
}
