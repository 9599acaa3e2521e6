//! The tree as the resolver sees it: as if only the workspace's own packages were installed.
//!
//! A real `node_modules` is never read, so a verdict is the same before an install as after it.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use cofferdam_core::Node;
use globset::Glob;
use granit_parser::{Event, Parser};
use oxc_resolver::{FileMetadata, FileSystem, ResolveError};
use serde_json::Value;

use crate::graph::paths::{ancestors, below, follow, join};
use crate::graph::snapshot::{Snapshot, locked};

/// The resolver wants absolute paths. With a folder above the root, `..` can be seen to leave it.
const ROOT: &str = "/workspace";
const DEPENDENCIES: [&str; 4] = ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"];

/// What a folder's `package.json` would install there.
#[derive(Default)]
struct Packages {
    /// By name, with their folders.
    own: BTreeMap<String, String>,
    others: Vec<String>,
}

#[derive(Clone)]
pub(super) struct Installed {
    pub tree: Arc<Snapshot>,
    packages: Arc<Mutex<HashMap<String, Arc<Packages>>>>,
}

pub(super) fn absolute(path: &str) -> PathBuf {
    join(ROOT, path).into()
}

impl Installed {
    pub fn over(tree: Arc<Snapshot>) -> Self {
        Self { tree, packages: Arc::default() }
    }

    /// The place in the workspace that a path of the resolver's stands for, whether or not anything is there.
    pub fn place(&self, path: &Path) -> Option<String> {
        let path = follow("", below(path.to_str()?, ROOT)?)?;
        let Some((folder, rest)) = split_at_modules(&path) else { return Some(path) };
        self.packages(folder).own.iter().find_map(|(name, folder)| Some(join(folder, below(rest, name)?)))
    }

    /// Whether a `package.json` above `path` depends on a package of this name from outside the workspace.
    pub fn is_third_party(&self, path: &str, name: &str) -> bool {
        let types = format!("@types/{}", name.trim_start_matches('@').replace('/', "__"));
        ancestors(path).any(|folder| self.packages(folder).others.iter().any(|it| it == name || *it == types))
    }

    /// The folder of the workspace's package of this name, if `path` can import it.
    pub fn own_package(&self, path: &str, name: &str) -> Option<String> {
        ancestors(path).find_map(|folder| self.packages(folder).own.get(name).cloned())
    }

    fn node(&self, path: &Path) -> Option<Node> {
        if let Some((folder, rest)) = split_at_modules(below(path.to_str()?, ROOT)?)
            && self.packages(folder).own.keys().any(|name| below(name, rest).is_some())
        {
            return Some(Node::Folder);
        }
        Some(self.tree.find(&self.place(path)?)?.1)
    }

    fn packages(&self, folder: &str) -> Arc<Packages> {
        locked(&self.packages).entry(folder.to_owned()).or_insert_with(|| Arc::new(self.install(folder))).clone()
    }

    fn install(&self, folder: &str) -> Packages {
        let manifest = self.manifest(folder);
        let mut packages = Packages::default();
        for member in self.members(folder, &manifest) {
            packages.own.extend(self.manifest(&member)["name"].as_str().map(|name| (name.to_owned(), member)));
        }
        for (name, version) in DEPENDENCIES.iter().filter_map(|key| manifest[key].as_object()).flatten() {
            match version.as_str().and_then(|version| version.split_once(':')) {
                Some(("file" | "link" | "portal", path)) if !path.ends_with("gz") => {
                    packages.own.extend(follow(folder, path).map(|local| (name.clone(), local)));
                }
                Some(("workspace", _)) => {}
                _ => packages.others.push(name.clone()),
            }
        }
        packages
    }

    fn manifest(&self, folder: &str) -> Value {
        self.tree
            .text(&join(folder, "package.json"))
            .and_then(|text| serde_json::from_str(&text).ok())
            .unwrap_or_default()
    }

    /// The folders that the workspace globs of npm, Yarn, Bun or pnpm match.
    fn members(&self, folder: &str, manifest: &Value) -> Vec<String> {
        let workspaces = &manifest["workspaces"];
        let listed = workspaces.as_array().or(workspaces["packages"].as_array()).into_iter().flatten();
        let mut globs: Vec<String> = listed.filter_map(Value::as_str).map(str::to_owned).collect();
        globs.extend(self.tree.text(&join(folder, "pnpm-workspace.yaml")).iter().flat_map(|text| pnpm_globs(text)));
        let mut members = Vec::new();
        for glob in &globs {
            let names: Vec<&str> =
                glob.trim_start_matches('!').split('/').filter(|it| !matches!(*it, "" | ".")).collect();
            let matched = self.expand(folder, &names);
            if glob.starts_with('!') {
                members.retain(|member| !matched.contains(member))
            } else {
                members.extend(matched)
            }
        }
        members
    }

    fn expand(&self, folder: &str, glob: &[&str]) -> Vec<String> {
        let Some((&first, rest)) = glob.split_first() else { return vec![folder.to_owned()] };
        if !first.contains(['*', '?', '[', '{']) {
            return follow(folder, first).map(|inner| self.expand(&inner, rest)).unwrap_or_default();
        }
        let matcher =
            first.contains(|it| it != '*').then(|| Glob::new(first).ok()).flatten().map(|it| it.compile_matcher());
        let is_match = |name: &&str| matcher.as_ref().is_none_or(|matcher| matcher.is_match(name));
        let listing = self.tree.list(folder);
        let names = listing.names(Node::Folder).filter(|name| !name.starts_with('.') && *name != "node_modules");
        let (here, rest) = if first == "**" { (self.expand(folder, rest), glob) } else { (Vec::new(), rest) };
        here.into_iter().chain(names.filter(is_match).flat_map(|name| self.expand(&join(folder, name), rest))).collect()
    }
}

/// The folder that holds the first `node_modules` in a path, and what is below that.
fn split_at_modules(path: &str) -> Option<(&str, &str)> {
    path.match_indices("node_modules").find_map(|(start, name)| {
        let folder = if start == 0 { "" } else { path[..start].strip_suffix('/')? };
        Some((folder, below(&path[start..], name)?))
    })
}

fn pnpm_globs(text: &str) -> Vec<String> {
    let mut events = Parser::new_from_str(text).map_while(Result::ok).map(|(event, _)| event);
    events.find(|event| matches!(event, Event::Scalar { value, .. } if value == "packages"));
    let entries = events.take_while(|event| !matches!(event, Event::SequenceEnd { .. }));
    entries
        .filter_map(|event| if let Event::Scalar { value, .. } = event { Some(value.into_owned()) } else { None })
        .collect()
}

/// Links are followed by the snapshot, so the resolver sees none.
impl FileSystem for Installed {
    fn new() -> Self {
        Self::over(Arc::new(Snapshot::new(None, HashMap::new())))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.read_to_string(path).map(String::into_bytes)
    }

    fn read_to_string(&self, path: &Path) -> io::Result<String> {
        self.place(path).and_then(|path| self.tree.text(&path)).ok_or(io::ErrorKind::NotFound.into())
    }

    fn metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        let node = self.node(path).ok_or(io::ErrorKind::NotFound)?;
        Ok(FileMetadata::new(node == Node::File, node == Node::Folder, false))
    }

    fn symlink_metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        self.metadata(path)
    }

    fn read_link(&self, _: &Path) -> Result<PathBuf, ResolveError> {
        Err(io::Error::from(io::ErrorKind::InvalidInput).into())
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.to_owned())
    }
}
