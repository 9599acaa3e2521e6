//! The crates that a Cargo package can name.

use std::collections::HashMap;

use toml::{Table, Value};

use crate::graph::paths::{ancestors, follow, join};
use crate::graph::snapshot::Snapshot;

const SECTIONS: [&str; 3] = ["dependencies", "dev-dependencies", "build-dependencies"];
const BUILT_IN: [&str; 5] = ["std", "core", "alloc", "proc_macro", "test"];

/// By the name that code uses: the folder of a package in the workspace, or `None` for one from elsewhere.
pub(super) type Crates = HashMap<String, Option<String>>;

pub(super) fn known_to(tree: &Snapshot, package: Option<&str>) -> Crates {
    let mut crates: Crates = BUILT_IN.iter().map(|&name| (name.to_owned(), None)).collect();
    let Some((package, manifest)) = package.and_then(|folder| Some((folder, manifest(tree, folder)?))) else {
        return crates;
    };
    let inside = join(package, "Cargo.toml");
    let workspace =
        ancestors(&inside).find_map(|folder| Some((folder, self::manifest(tree, folder)?.remove("workspace")?)));
    let targets = manifest.get("target").and_then(Value::as_table).into_iter().flat_map(Table::values);
    let tables = std::iter::once(&manifest).chain(targets.filter_map(Value::as_table));
    for (name, entry) in tables.flat_map(|table| SECTIONS.iter().filter_map(|it| table.get(*it)?.as_table())).flatten()
    {
        let inherited = workspace.as_ref().filter(|_| entry.get("workspace").is_some());
        let inherited = inherited.and_then(|(folder, table)| Some((*folder, table.get("dependencies")?.get(name)?)));
        let (base, entry) = inherited.unwrap_or((package, entry));
        let folder = entry.get("path").and_then(Value::as_str).and_then(|path| follow(base, path));
        crates.insert(name.replace('-', "_"), folder);
    }
    let own = ["lib", "package"].iter().find_map(|section| manifest.get(*section)?.get("name")?.as_str());
    if let Some(name) = own {
        crates.entry(name.replace('-', "_")).or_insert_with(|| Some(package.to_owned()));
    }
    crates
}

/// The root file of a package's library.
pub(super) fn library(tree: &Snapshot, package: &str) -> Option<String> {
    let manifest = manifest(tree, package)?;
    let path = manifest.get("lib").and_then(|lib| lib.get("path")?.as_str()).unwrap_or("src/lib.rs");
    tree.file(&follow(package, path)?)
}

fn manifest(tree: &Snapshot, folder: &str) -> Option<Table> {
    tree.text(&join(folder, "Cargo.toml"))?.parse().ok()
}
