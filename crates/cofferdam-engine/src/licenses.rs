//! The licences that installed packages state. Nothing is fetched.

use std::fs;
use std::path::{Path, PathBuf};

use cofferdam_core::RepoPath;

use crate::Workspace;
use crate::workspace::names_in;

const LARGEST_METADATA: u64 = 4 << 20;

impl Workspace {
    pub(crate) fn installed_license(&self, manifest: &RepoPath, package: &str) -> Option<String> {
        if package.split('/').any(|name| matches!(name, "" | "." | "..")) {
            return None;
        }
        let mut folders = manifest.ancestors().map(|folder| self.layout.absolute(&folder));
        match manifest.name() {
            b"package.json" => folders.find_map(|folder| {
                let text = read(&folder.join("node_modules").join(package).join("package.json"))?;
                Some(serde_json::from_str::<serde_json::Value>(&text).ok()?["license"].as_str()?.to_owned())
            }),
            b"Cargo.toml" => {
                let registries = below(&self.locations.home.join(".cargo/registry/src"));
                let mut places = folders.map(|folder| folder.join("vendor")).chain(registries);
                places.find_map(|place| field(&read(&release_in(&place, package)?.join("Cargo.toml"))?, "license = "))
            }
            b"go.mod" => None,
            _ => {
                let mut pythons =
                    folders.flat_map(|folder| [".venv/lib", "venv/lib"].map(|lib| below(&folder.join(lib)))).flatten();
                let text = pythons
                    .find_map(|python| read(&release_in(&python.join("site-packages"), package)?.join("METADATA")))?;
                field(&text, "License-Expression: ").or_else(|| field(&text, "License: "))
            }
        }
    }
}

fn below(folder: &Path) -> Vec<PathBuf> {
    names_in(folder).iter().map(|name| folder.join(name)).collect()
}

/// The folder `package-VERSION`, or else `package`.
fn release_in(folder: &Path, package: &str) -> Option<PathBuf> {
    let is_release = |name: &&String| {
        let name = name.to_lowercase().replace(['_', '.'], "-");
        name.strip_prefix(package).is_some_and(|rest| {
            rest.is_empty() || rest.strip_prefix('-').is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()))
        })
    };
    names_in(folder)
        .iter()
        .filter(is_release)
        .max_by_key(|name| (name.len() > package.len(), *name))
        .map(|name| folder.join(name))
}

fn read(file: &Path) -> Option<String> {
    fs::metadata(file).ok().filter(|it| it.is_file() && it.len() <= LARGEST_METADATA)?;
    fs::read_to_string(file).ok()
}

fn field(text: &str, start: &str) -> Option<String> {
    Some(text.lines().find_map(|line| line.strip_prefix(start))?.trim().trim_matches('"').to_owned())
}
