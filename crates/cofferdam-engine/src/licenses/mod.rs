//! The licences that installed packages state. Nothing is fetched.

mod texts;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use cofferdam_core::RepoPath;

use crate::Workspace;
use crate::workspace::{folder_name, readable_names_in};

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
                let registries = self
                    .caches("CARGO_HOME", ".cargo", "")
                    .into_iter()
                    .flat_map(|cargo| below(&cargo.join("registry/src")));
                let mut places = folders.map(|folder| folder.join("vendor")).chain(registries);
                places.find_map(|place| field(&read(&release_in(&place, package)?.join("Cargo.toml"))?, "license = "))
            }
            b"go.mod" => {
                let vendored = folders.map(|folder| folder.join("vendor").join(package)).find(|copy| copy.is_dir());
                license_files_in(&vendored.map_or_else(|| self.cached_go_modules(package), |copy| vec![copy]))
            }
            _ => {
                let mut pythons =
                    folders.flat_map(|folder| [".venv/lib", "venv/lib"].map(|lib| below(&folder.join(lib)))).flatten();
                let text = pythons
                    .find_map(|python| read(&release_in(&python.join("site-packages"), package)?.join("METADATA")))?;
                field(&text, "License-Expression: ").or_else(|| field(&text, "License: "))
            }
        }
    }

    /// Every version, since the manifest's own is not known here.
    fn cached_go_modules(&self, module: &str) -> Vec<PathBuf> {
        let caches = match env::var_os("GOMODCACHE").filter(|folder| !folder.is_empty()) {
            Some(_) => self.caches("GOMODCACHE", "", ""),
            None => self.caches("GOPATH", "go", "pkg").iter().map(|pkg| pkg.join("mod")).collect(),
        };
        // The cache writes a capital as `!` and the small letter.
        let escape = |c: char| c.is_ascii_uppercase().then_some('!').into_iter().chain([c.to_ascii_lowercase()]);
        let module: String = module.chars().flat_map(escape).collect();
        let (parent, name) = module.rsplit_once('/').unwrap_or(("", &module));
        let start = format!("{name}@");
        let mut versions: Vec<_> = caches.iter().flat_map(|cache| below(&cache.join(parent))).collect();
        versions.retain(|folder| folder.file_name().is_some_and(|it| it.to_string_lossy().starts_with(&start)));
        versions
    }

    /// A package cache of the host, and what each sandbox has added to it. `variable` moves it from its `usual` place.
    fn caches(&self, variable: &str, usual: &str, inner: &str) -> Vec<PathBuf> {
        let moved = env::var_os(variable).and_then(|list| env::split_paths(&list).find(|path| path.is_absolute()));
        let cache: PathBuf =
            moved.unwrap_or_else(|| self.locations.home.join(usual)).join(inner).components().collect();
        let added: Vec<_> = self.sandboxes().iter().map(|it| it.caches().join(folder_name(&cache))).collect();
        [vec![cache], added].concat()
    }
}

/// All the licences that the folders' licence files hold, as one expression. `None` if any is not recognised.
fn license_files_in(folders: &[PathBuf]) -> Option<String> {
    let is_license = |name: &String| {
        let name = name.to_lowercase();
        ["license", "licence", "copying", "unlicense"].iter().any(|it| name.starts_with(it)) && !name.ends_with(".go")
    };
    let mut found = BTreeSet::new();
    for folder in folders {
        let files: Vec<_> = readable_names_in(folder).into_iter().filter(is_license).collect();
        for name in Some(files).filter(|files| !files.is_empty())? {
            found.extend(Some(texts::identify(&read(&folder.join(name))?)).filter(|ids| !ids.is_empty())?);
        }
    }
    (!found.is_empty()).then(|| Vec::from_iter(found).join(" AND "))
}

fn below(folder: &Path) -> Vec<PathBuf> {
    readable_names_in(folder).iter().map(|name| folder.join(name)).collect()
}

/// The folder `package-VERSION`, or else `package`.
fn release_in(folder: &Path, package: &str) -> Option<PathBuf> {
    let is_release = |name: &&String| {
        let name = name.to_lowercase().replace(['_', '.'], "-");
        name.strip_prefix(package).is_some_and(|rest| {
            rest.is_empty() || rest.strip_prefix('-').is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()))
        })
    };
    readable_names_in(folder)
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
