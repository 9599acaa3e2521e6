//! The third-party packages that a manifest asks for.

use std::collections::BTreeSet;

use toml::{Table, Value};

use crate::languages::python;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ecosystem {
    Cargo,
    Go,
    Npm,
    Python,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    /// The package that it describes.
    pub name: Option<String>,
    /// Without those that it finds by a path or in the workspace.
    pub dependencies: BTreeSet<String>,
    /// What `go.mod` marks as needed only by other modules. `go get` marks all that it adds, until `go mod tidy`.
    pub indirect: BTreeSet<String>,
}

impl Ecosystem {
    /// The ecosystem of the manifest at `path`, if that is one.
    pub fn of(path: &str) -> Option<Self> {
        let mut names = path.rsplit('/');
        let (name, folder) = (names.next()?, names.next());
        let is_list = name.ends_with(".txt") || name.ends_with(".in");
        let says_requirements = |name: &str| name.contains("requirements") || name.contains("Requirements");
        match name {
            "package.json" => Some(Self::Npm),
            "Cargo.toml" => Some(Self::Cargo),
            "go.mod" => Some(Self::Go),
            "pyproject.toml" | "Pipfile" | "setup.cfg" | "setup.py" => Some(Self::Python),
            _ => (is_list && (says_requirements(name) || matches!(folder, Some("requirements" | "Requirements"))))
                .then_some(Self::Python),
        }
    }

    /// The one spelling of a name that the registry takes in several.
    pub fn canonical(self, name: &str) -> String {
        match self {
            Self::Python => name.to_lowercase().replace(['_', '.'], "-"),
            Self::Cargo => name.to_lowercase().replace('_', "-"),
            Self::Go | Self::Npm => name.to_owned(),
        }
    }

    /// `None` if the text does not parse.
    pub fn read(self, path: &str, text: &str) -> Option<Manifest> {
        let toml = || text.parse::<Table>().ok().map(Value::Table);
        let mut indirect = BTreeSet::new();
        let (name, dependencies) = match self {
            _ if text.trim().is_empty() => (None, Vec::new()),
            Self::Npm => npm(&serde_json::from_str(text).ok()?),
            Self::Cargo => cargo(&toml()?),
            Self::Go => go(text, &mut indirect),
            Self::Python if path.ends_with(".toml") || path.ends_with("Pipfile") => python_project(&toml()?),
            Self::Python if path.ends_with("setup.cfg") => (None, setup_cfg(text)),
            Self::Python if path.ends_with("setup.py") => {
                (None, python::setup_requirements(text)?.iter().filter_map(|it| requirement(it)).collect())
            }
            Self::Python => (None, text.lines().filter_map(requirement).collect()),
        };
        let dependencies = dependencies.iter().map(|name| self.canonical(name)).collect();
        Some(Manifest { name: name.map(|name| self.canonical(&name)), dependencies, indirect })
    }
}

type Names = (Option<String>, Vec<String>);

fn npm(manifest: &serde_json::Value) -> Names {
    let sections = ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"];
    let entries = sections.iter().filter_map(|section| manifest[section].as_object()).flatten();
    let package = |(name, source): (&String, &serde_json::Value)| {
        let source = source.as_str().unwrap_or_default();
        if ["workspace:", "file:", "link:", "portal:", "."].iter().any(|local| source.starts_with(local)) {
            return None;
        }
        let aliased = source
            .strip_prefix("npm:")
            .map(|real| real.rsplit_once('@').filter(|(name, _)| !name.is_empty()).map_or(real, |(name, _)| name));
        Some(aliased.unwrap_or(name).to_owned())
    };
    (manifest["name"].as_str().map(str::to_owned), entries.filter_map(package).collect())
}

/// The values at a dotted path, in which `*` is any key.
fn at<'v>(root: &'v Value, path: &str) -> Vec<&'v Value> {
    path.split('.').fold(vec![root], |values, wanted| {
        let entries = values.into_iter().filter_map(Value::as_table).flatten();
        entries.filter(|(key, _)| wanted == "*" || *key == wanted).map(|(_, value)| value).collect()
    })
}

fn text_at(root: &Value, path: &str) -> Option<String> {
    at(root, path).first()?.as_str().map(str::to_owned)
}

fn entries<'v>(root: &'v Value, path: &str) -> impl Iterator<Item = (&'v String, &'v Value)> + use<'v> {
    at(root, path).into_iter().filter_map(Value::as_table).flatten()
}

fn is_local(source: &Value) -> bool {
    source.get("path").is_some() || source.get("workspace").is_some()
}

fn cargo(manifest: &Value) -> Names {
    let paths = ["", "workspace.", "target.*."]
        .map(|start| ["", "dev-", "dev_", "build-", "build_"].map(|kind| format!("{start}{kind}dependencies")));
    let foreign =
        paths.iter().flatten().flat_map(|path| entries(manifest, path)).filter(|(_, source)| !is_local(source));
    let names = foreign.map(|(name, source)| text_at(source, "package").unwrap_or_else(|| name.clone()));
    (text_at(manifest, "package.name"), names.collect())
}

fn go(text: &str, indirect: &mut BTreeSet<String>) -> Names {
    let (mut module, mut required, mut block) = (None, Vec::new(), None::<String>);
    for line in text.lines() {
        let (code, comment) = line.split_once("//").unwrap_or((line, ""));
        let code = code.replace('(', " ( ");
        let words: Vec<&str> =
            block.as_deref().into_iter().chain(code.split_whitespace().map(|word| word.trim_matches('"'))).collect();
        match words[..] {
            [directive, "("] => block = Some(directive.to_owned()),
            [_, ")"] => block = None,
            ["module", name] => module = Some(name.to_owned()),
            ["require", name, _] if comment.trim().starts_with("indirect") => _ = indirect.insert(name.to_owned()),
            ["require", name, _] => required.push(name.to_owned()),
            ["replace", .., "=>", other, _] => required.push(other.to_owned()),
            _ => {}
        }
    }
    (module, required)
}

fn python_project(manifest: &Value) -> Names {
    #[rustfmt::skip]
    const LISTS: [&str; 7] = [
        "project.dependencies", "project.optional-dependencies.*", "dependency-groups.*", "build-system.requires",
        "tool.uv.dev-dependencies", "tool.pdm.dev-dependencies.*", "tool.hatch.envs.*.dependencies",
    ];
    const TABLES: [&str; 5] = [
        "tool.poetry.dependencies",
        "tool.poetry.dev-dependencies",
        "tool.poetry.group.*.dependencies",
        "packages",
        "dev-packages",
    ];
    let listed = LISTS.iter().flat_map(|path| at(manifest, path)).filter_map(Value::as_array).flatten();
    let keyed = TABLES
        .iter()
        .flat_map(|path| entries(manifest, path))
        .filter(|(name, source)| *name != "python" && !is_local(source));
    let mut names: Vec<_> =
        listed.filter_map(|entry| requirement(entry.as_str()?)).chain(keyed.map(|(name, _)| name.clone())).collect();
    names.retain(|name| !entries(manifest, "tool.uv.sources").any(|(own, source)| own == name && is_local(source)));
    (text_at(manifest, "project.name").or_else(|| text_at(manifest, "tool.poetry.name")), names)
}

fn setup_cfg(text: &str) -> Vec<String> {
    let (mut section, mut is_list, mut names) = ("", false, Vec::new());
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with(['#', ';'])) {
        let mut value = line;
        if line.starts_with('[') {
            (section, is_list) = (line.trim(), false);
        } else if let Some((key, rest)) = line.split_once(['=', ':']).filter(|_| !line.starts_with([' ', '\t'])) {
            let key = key.trim().to_lowercase().replace('-', "_");
            is_list = section == "[options.extras_require]" || python::REQUIREMENT_KEYS.contains(&&*key);
            value = rest;
        }
        names.extend(requirement(value).filter(|name| is_list && name != "file"));
    }
    names
}

/// The name in a requirement such as `requests[socks]>=2`. A bare address is its own name.
fn requirement(line: &str) -> Option<String> {
    let line = line.split(" #").next()?.trim();
    let line = line.strip_prefix("-e ").or(line.strip_prefix("--editable ")).unwrap_or(line).trim_start();
    let end = line.find(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).unwrap_or(line.len());
    let (name, rest) = line.split_at(end);
    if !name.starts_with(|c: char| c.is_ascii_alphanumeric()) || rest.starts_with('/') || line.contains("file:") {
        return None;
    }
    let is_address = rest.starts_with(['+', ':']);
    Some(if is_address { line.split_once("#egg=").map_or(line, |(_, name)| name) } else { name }.to_owned())
}
