//! Finds the hosts that a project's lockfiles and the package managers' settings lead to.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use cofferdam_core::printable;
use cofferdam_policy::HostPattern;

use super::cargo::Cargo;
use super::urls::urls_in;
use super::{NPM_VARIABLES, PIP_VARIABLES, Registry, UV_VARIABLES, UserFiles, read, settings, variable};
use crate::workspace::readable_names_in;
use crate::{Result, Workspace};

const DEEPEST: usize = 3;
const SKIPPED_FOLDERS: [&str; 8] =
    ["build", "dist", "fixtures", "node_modules", "target", "testdata", "vendor", "venv"];
const NPM: &str = "https://registry.npmjs.org";
const PYPI: &str = "https://pypi.org https://files.pythonhosted.org";
const CRATES_IO: &str = "https://index.crates.io https://static.crates.io";
const CRATES_IO_IN_LOCKFILES: [&str; 2] = ["github.com/rust-lang/crates.io-index", "index.crates.io"];

impl Workspace {
    /// Those that a denial closes are left out.
    pub fn registries(&self) -> Result<Vec<Registry>> {
        let mut survey =
            Survey { user: UserFiles { home: &self.locations.home }, root: self.root(), found: BTreeMap::new() };
        survey.walk(self.root(), 0);
        let (network, _) = self.network_in_force()?;
        let open =
            survey.found.into_iter().filter(|(host, _)| !network.deny.iter().any(|denial| denial.overrules(host)));
        Ok(open.map(|(host, reason)| Registry { host, reason }).collect())
    }
}

struct Survey<'a> {
    user: UserFiles<'a>,
    root: &'a Path,
    found: BTreeMap<HostPattern, String>,
}

impl Survey<'_> {
    fn walk(&mut self, folder: &Path, depth: usize) {
        for name in readable_names_in(folder) {
            let path = folder.join(&name);
            match name.as_str() {
                "Cargo.toml" | "Cargo.lock" => self.cargo(folder),
                "package.json" => self.npm(folder),
                "package-lock.json" | "npm-shrinkwrap.json" | "pnpm-lock.yaml" | "yarn.lock" => {
                    self.npm_lockfile(&path)
                }
                "uv.lock" => {
                    self.add_lines(&path, |line| ["registry = ", "url = ", "git = "].iter().any(|it| line.contains(it)))
                }
                "pyproject.toml" | "setup.py" => self.python(&path),
                name if name.starts_with("requirements") && name.ends_with(".txt") => self.python(&path),
                "go.mod" => self.go(),
                name if name.starts_with('.') || SKIPPED_FOLDERS.contains(&name) || depth == DEEPEST => {}
                _ if fs::symlink_metadata(&path).is_ok_and(|found| found.is_dir()) => self.walk(&path, depth + 1),
                _ => {}
            }
        }
    }

    fn cargo(&mut self, folder: &Path) {
        let cargo = Cargo::new(folder, self.user.cargo_home());
        match cargo.replacement() {
            Some(addresses) => self.add(&addresses.join(" "), "cargo's settings"),
            None => self.add(CRATES_IO, "cargo's default"),
        }
        let lockfile = folder.join("Cargo.lock");
        let text = read(&lockfile);
        let sources = text.lines().filter(|line| line.starts_with("source = "));
        for source in sources.filter(|line| !CRATES_IO_IN_LOCKFILES.iter().any(|usual| line.contains(usual))) {
            self.add(&cargo.with_downloads(source).join(" "), &self.shown(&lockfile));
        }
    }

    /// pnpm reads the same settings.
    fn npm(&mut self, folder: &Path) {
        let beside_node = ["/etc/npmrc", "/usr/local/etc/npmrc", "/usr/etc/npmrc"].map(PathBuf::from);
        let own = [folder.join(".npmrc"), self.root.join(".npmrc"), self.user.npmrc(), self.user.configured("pnpm/rc")];
        let files: Vec<PathBuf> = own.into_iter().chain(beside_node).collect();
        if !self.add_first(&NPM_VARIABLES, &files, |key| key == "registry") {
            self.add(NPM, "npm's default");
        }
        files.iter().for_each(|file| _ = self.add_settings(file, |key| key.ends_with(":registry")));
    }

    /// npm takes the default registry in a lockfile to mean whichever is configured.
    fn npm_lockfile(&mut self, path: &Path) {
        let is_download =
            |line: &str| line.trim_start().trim_start_matches('"').starts_with("resolved") || line.contains("tarball:");
        let is_npms = !path.ends_with("yarn.lock");
        self.add_lines(path, |line| is_download(line) && !(is_npms && line.contains(NPM)));
    }

    fn python(&mut self, manifest: &Path) {
        let system = ["/etc/pip.conf", "/etc/xdg/pip/pip.conf"].map(PathBuf::from);
        let files: Vec<PathBuf> = self.user.pip().into_iter().chain(system).collect();
        let is = |wanted: &'static str| move |key: &str| key.replace('_', "-") == wanted;
        let names_index = |line: &str| line.starts_with("-i") || line.starts_with("--index-url");
        let has_own_index = read(manifest).lines().any(names_index);
        if !has_own_index && !self.add_first(&PIP_VARIABLES[..1], &files, is("index-url")) {
            self.add(PYPI, "pip's default");
        }
        self.add_first(&PIP_VARIABLES[1..], &files, is("extra-index-url"));
        UV_VARIABLES.iter().for_each(|name| _ = self.add_first(&[name], &[], |_| false));
        for file in [manifest.with_file_name("uv.toml"), self.user.uv(), "/etc/uv/uv.toml".into()] {
            self.add_settings(&file, |key| key.ends_with("url") && !key.contains("publish"));
        }
        match manifest.extension().and_then(|extension| extension.to_str()) {
            Some("txt") => self.add_lines(manifest, |line| !line.trim_start().starts_with('#')),
            Some("toml") => self.uv_indexes(manifest),
            _ => {}
        }
        // PyPI serves its files from a second host.
        if self.found.keys().any(|host| host.to_string() == "pypi.org") {
            self.add(PYPI, "pip's default");
        }
    }

    fn uv_indexes(&mut self, manifest: &Path) {
        let project = read(manifest).parse::<toml::Table>().unwrap_or_default();
        let indexes = project.get("tool").and_then(|tool| tool.get("uv")?.get("index")?.as_array());
        for url in indexes.into_iter().flatten().filter_map(|index| index.get("url")?.as_str()) {
            self.add(url, &self.shown(manifest));
        }
    }

    fn go(&mut self) {
        let files = [self.user.configured("go/env")];
        if !self.add_first(&["GOPROXY"], &files, |key| key == "GOPROXY") {
            self.add("https://proxy.golang.org", "Go's default");
        }
        let saved = read(&files[0]);
        let sums = variable("GOSUMDB").or_else(|| settings(&saved).find(|it| it.0 == "GOSUMDB").map(|it| it.1.into()));
        self.add(sums.as_deref().unwrap_or("https://sum.golang.org"), "Go's checksum database");
    }

    /// Adds what the first variable or file that has the setting says. Returns whether any has it.
    fn add_first(&mut self, variables: &[&str], files: &[PathBuf], is_key: impl Fn(&str) -> bool) -> bool {
        match variables.iter().find_map(|name| Some((name, variable(name)?))) {
            Some((name, value)) => self.add(&value, name),
            None => return files.iter().any(|file| self.add_settings(file, &is_key)),
        }
        true
    }

    fn add_settings(&mut self, file: &Path, is_key: impl Fn(&str) -> bool) -> bool {
        let text = read(file);
        let values: Vec<&str> = settings(&text).filter(|(key, _)| is_key(key)).map(|(_, value)| value).collect();
        self.add(&values.join(" "), &self.shown(file));
        !values.is_empty()
    }

    fn add_lines(&mut self, file: &Path, is_wanted: impl Fn(&str) -> bool) {
        let reason = self.shown(file);
        read(file).lines().filter(|line| is_wanted(line)).for_each(|line| self.add(line, &reason));
    }

    fn add(&mut self, text: &str, reason: &str) {
        for url in urls_in(text) {
            self.found.entry(HostPattern::opening(url.endpoint)).or_insert_with(|| reason.to_owned());
        }
    }

    fn shown(&self, file: &Path) -> String {
        printable(&file.strip_prefix(self.root).unwrap_or(file).to_string_lossy()).into_owned()
    }
}
