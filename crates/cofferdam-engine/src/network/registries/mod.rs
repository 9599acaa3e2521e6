//! The package registries that a project uses, and the user's tokens for them.

mod cargo;
mod discover;
mod tokens;
mod urls;

use std::fs;
use std::path::{Path, PathBuf};

use cofferdam_policy::HostPattern;
use serde::Serialize;
pub(super) use tokens::stand_in_for_tokens;

use super::access::variable;

const LARGEST_FILE: u64 = 64 << 20;
const PIP_VARIABLES: [&str; 2] = ["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"];
const UV_VARIABLES: [&str; 4] = ["UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL"];
const NPM_VARIABLES: [&str; 2] = ["npm_config_registry", "NPM_CONFIG_REGISTRY"];

/// A host that a package manager would download from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Registry {
    pub host: HostPattern,
    /// The file, variable or default that leads there.
    pub reason: String,
}

/// Where the user's own settings are.
struct UserFiles<'a> {
    home: &'a Path,
}

impl UserFiles<'_> {
    fn moved_by(&self, name: &str, default: &str) -> PathBuf {
        variable(name).map_or_else(|| self.home.join(default), PathBuf::from)
    }

    fn configured(&self, name: &str) -> PathBuf {
        self.moved_by("XDG_CONFIG_HOME", ".config").join(name)
    }

    fn npmrc(&self) -> PathBuf {
        variable("npm_config_userconfig")
            .map_or_else(|| self.moved_by("NPM_CONFIG_USERCONFIG", ".npmrc"), PathBuf::from)
    }

    /// The one that wins comes first.
    fn pip(&self) -> Vec<PathBuf> {
        let named = variable("PIP_CONFIG_FILE").map(PathBuf::from);
        named.into_iter().chain([self.configured("pip/pip.conf"), self.home.join(".pip/pip.conf")]).collect()
    }

    fn uv(&self) -> PathBuf {
        variable("UV_CONFIG_FILE").map_or_else(|| self.configured("uv/uv.toml"), PathBuf::from)
    }

    fn cargo_home(&self) -> PathBuf {
        self.moved_by("CARGO_HOME", ".cargo")
    }
}

/// Empty for what is absent, huge, or no regular file.
fn read(path: &Path) -> String {
    let is_readable = fs::metadata(path).is_ok_and(|found| found.is_file() && found.len() <= LARGEST_FILE);
    let bytes = is_readable.then(|| fs::read(path).ok()).flatten().unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The `key = value` lines of an INI-like file. An indented line continues the value above it, as in `pip.conf`.
fn settings(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with(['#', ';', '[']));
    lines.scan("", |key, line| {
        let is_key = |(key, _): &(&str, &str)| !key.contains("://");
        let continued = if line.starts_with(char::is_whitespace) { *key } else { "" };
        let (own_key, value) = line.split_once('=').filter(is_key).unwrap_or((continued, line));
        *key = own_key.trim();
        Some((*key, value.trim().trim_matches(['"', '\''])))
    })
}
