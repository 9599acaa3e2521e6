//! Cargo's settings, as it would see them from one folder.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use super::urls::urls_in;
use super::{read, variable};
use crate::workspace::readable_names_in;

const CRATES_IO: &str = "crates-io";
const LONGEST_CHAIN: usize = 8;

pub(super) struct Cargo {
    home: PathBuf,
    /// The one that wins comes first.
    configs: Vec<Table>,
}

impl Cargo {
    pub fn new(folder: &Path, home: PathBuf) -> Self {
        let folders = folder.ancestors().map(|folder| folder.join(".cargo")).chain([home.clone()]);
        Self { configs: folders.flat_map(|folder| tables(&folder, "config")).collect(), home }
    }

    /// The addresses that stand in for crates.io, if it is replaced; none if a folder does.
    pub fn replacement(&self) -> Option<Vec<String>> {
        let next = |name: &&str| get(&self.configs, &["source", name, "replace-with"]);
        let last = std::iter::successors(next(&CRATES_IO), next).take(LONGEST_CHAIN).last()?;
        let index = get(&self.configs, &["source", last, "registry"]).map(str::to_owned).or_else(|| self.index(last));
        Some(index.iter().flat_map(|index| self.with_downloads(index)).collect())
    }

    /// A registry names its download server in its index, of which cargo keeps a copy.
    pub fn with_downloads(&self, index: &str) -> Vec<String> {
        let copies = self.home.join("registry/index");
        let prefix = urls_in(index).next().map(|url| format!("{}-", url.endpoint.host));
        let own = readable_names_in(&copies)
            .into_iter()
            .filter(|name| prefix.as_ref().is_some_and(|it| name.starts_with(it)));
        let download = |name: String| {
            let config: serde_json::Value = serde_json::from_str(&read(&copies.join(name).join("config.json"))).ok()?;
            config["dl"].as_str().map(str::to_owned)
        };
        own.filter_map(download).chain([index.to_owned()]).collect()
    }

    /// For each registry that the user has a token for: the variable that holds it, the token, and the index.
    pub fn tokens(&self) -> Vec<(String, String, String)> {
        let credentials = tables(&self.home, "credentials");
        let named = self.configs.iter().filter_map(|config| config.get("registries")?.as_table()).flat_map(Table::keys);
        let token = |name: &String| {
            let holder = variable_for(name, "TOKEN");
            let token = variable(&holder).or_else(|| get(&credentials, &["registries", name, "token"]).map(Into::into));
            Some((holder, token?, self.index(name)?))
        };
        named.filter_map(token).collect()
    }

    fn index(&self, name: &str) -> Option<String> {
        variable(&variable_for(name, "INDEX"))
            .or_else(|| get(&self.configs, &["registries", name, "index"]).map(Into::into))
    }
}

fn variable_for(registry: &str, key: &str) -> String {
    format!("CARGO_REGISTRIES_{}_{key}", registry.to_ascii_uppercase().replace('-', "_"))
}

fn tables(folder: &Path, stem: &str) -> Vec<Table> {
    let files = [folder.join(stem), folder.join(stem).with_extension("toml")];
    files.iter().filter_map(|file| read(file).parse().ok()).collect()
}

fn get<'a>(tables: &'a [Table], keys: &[&str]) -> Option<&'a str> {
    let (first, rest) = keys.split_first()?;
    tables.iter().find_map(|table| rest.iter().try_fold(table.get(*first)?, Value::get)?.as_str())
}
