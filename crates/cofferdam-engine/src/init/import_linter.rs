//! Imports the contracts of import-linter.

use toml::{Table, Value};

use super::codebase::{Codebase, escaped};
use super::draft::{Draft, Imported};
use crate::Result;

type Outcome<T> = std::result::Result<T, String>;

pub(super) fn import(code: &Codebase, imported: &mut Imported) -> Result<()> {
    for file in ["setup.cfg", ".importlinter", "pyproject.toml"] {
        let text = code.text(file)?;
        let settings = if file.ends_with(".toml") { from_toml(&text) } else { Some(from_ini(&text)) };
        let Some(settings) = settings else {
            let is_broken = text.contains("importlinter") && text.parse::<Table>().is_err();
            imported.refused.extend(is_broken.then(|| format!("{file}: it is not valid TOML")));
            continue;
        };
        let skips_types = is_set(&settings, "exclude_type_checking_imports");
        for keys in
            settings.get("contracts").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_table)
        {
            let name = keys.get("name").and_then(Value::as_str).unwrap_or("unnamed");
            imported.add(file, name, Contract { code, file, name, keys, skips_types }.drafts());
        }
    }
    Ok(())
}

fn from_toml(text: &str) -> Option<Table> {
    text.parse::<Table>().ok()?.get("tool")?.get("importlinter")?.as_table().cloned()
}

/// In the shape that the TOML has, but with a list as lines of text.
fn from_ini(text: &str) -> Table {
    let (mut sections, mut key) = (Vec::<(&str, Table)>::new(), "");
    for line in text.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
        if let Some(name) = line.trim_end().strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            sections.push((name, Table::new()));
        } else if let Some((_, keys)) = sections.last_mut() {
            if let (true, Some(Value::String(value))) = (line.starts_with([' ', '\t']), keys.get_mut(key)) {
                value.extend(["\n", line]);
            } else if let Some((name, value)) = line.split_once(['=', ':']) {
                key = name.trim();
                keys.insert(key.to_owned(), value.trim().into());
            }
        }
    }
    let own = sections.iter().find(|(name, _)| *name == "importlinter");
    let mut settings = own.map(|(_, keys)| keys.clone()).unwrap_or_default();
    let contracts = sections.into_iter().filter(|(name, _)| name.starts_with("importlinter:"));
    settings.insert("contracts".to_owned(), contracts.map(|(_, keys)| keys).collect::<Vec<_>>().into());
    settings
}

fn is_set(keys: &Table, key: &str) -> bool {
    keys.get(key)
        .is_some_and(|it| it.as_bool() == Some(true) || it.as_str().is_some_and(|it| it.eq_ignore_ascii_case("true")))
}

struct Contract<'a> {
    code: &'a Codebase,
    file: &'a str,
    name: &'a str,
    keys: &'a Table,
    skips_types: bool,
}

impl Contract<'_> {
    fn drafts(&self) -> Outcome<Vec<Draft>> {
        match self.keys.get("type").and_then(Value::as_str).unwrap_or_default() {
            "forbidden" => self.forbidden(),
            "independence" => self.independent(&self.list("modules")),
            "layers" => self.layers(),
            "protected" => {
                let protected = self.globs(&self.list("protected_modules"))?;
                let allowed = [self.globs(&self.list("allowed_importers"))?, protected.clone()].concat();
                Ok(vec![self.draft("forbid-import").key("except", allowed).key("to", protected)])
            }
            other => Err(format!("no kind of rule says what a contract of type `{other}` does")),
        }
    }

    fn forbidden(&self) -> Outcome<Vec<Draft>> {
        let (own, packages): (Vec<_>, Vec<_>) =
            self.list("forbidden_modules").into_iter().partition(|it| self.root_of(it).is_some());
        if own.is_empty() && packages.is_empty() {
            return Err("it forbids nothing".to_owned());
        }
        let to: Vec<String> = own.iter().filter_map(|module| self.glob(module)).collect();
        let paths = self.globs(&self.list("source_modules"))?;
        let draft = self.draft("forbid-import").key("paths", paths).key("to", to);
        Ok(vec![draft.key("packages", packages.iter().map(|name| escaped(name)).collect::<Vec<_>>())])
    }

    fn independent(&self, modules: &[String]) -> Outcome<Vec<Draft>> {
        if modules.iter().any(|module| module.contains('*')) {
            return Err("the modules that a wildcard matches can't be kept apart from each other".to_owned());
        }
        let globs = self.globs(modules)?;
        let others = |own: &String| globs.iter().filter(|&other| other != own).cloned().collect::<Vec<_>>();
        let draft = |own: &String| self.draft("forbid-import").key("paths", vec![own.clone()]).key("to", others(own));
        Ok(globs.iter().filter(|own| !others(own).is_empty()).map(draft).collect())
    }

    /// `a | b` share a layer and are independent, `a : b` only share it, and `(a)` may be absent.
    fn layers(&self) -> Outcome<Vec<Draft>> {
        let mut prefixes: Vec<String> = self.list("containers").into_iter().map(|container| container + ".").collect();
        prefixes.extend(prefixes.is_empty().then(String::new));
        let mut drafts = Vec::new();
        for prefix in prefixes {
            let (mut layers, mut apart) = (Vec::new(), Vec::new());
            for line in self.list("layers") {
                let modules =
                    line.split(['|', ':']).map(|name| format!("{prefix}{}", name.trim_matches([' ', '(', ')'])));
                let modules: Vec<String> = modules.filter(|module| self.glob(module).is_some()).collect();
                match &modules.iter().filter_map(|module| self.glob(module)).collect::<Vec<_>>()[..] {
                    [] => continue,
                    [only] => layers.push(only.clone()),
                    several => layers.push(format!("{{{}}}", several.join(","))),
                }
                apart.extend(line.contains('|').then(|| self.independent(&modules)).transpose()?.into_iter().flatten());
            }
            if layers.len() < 2 {
                return Err("fewer than two of its layers are in this workspace".to_owned());
            }
            drafts.push(self.draft("layers").key("layers", layers));
            drafts.extend(apart);
        }
        Ok(drafts)
    }

    fn draft(&self, kind: &'static str) -> Draft {
        let edges = if self.skips_types { vec!["runtime", "deferred"] } else { Vec::new() };
        let note = format!("From {}. Only direct imports count here.", self.file);
        Draft::new(self.name, kind, note).key("why", self.name).key("edges", edges)
    }

    fn list(&self, key: &str) -> Vec<String> {
        let entries: Vec<&str> = match self.keys.get(key) {
            Some(Value::Array(entries)) => entries.iter().filter_map(Value::as_str).collect(),
            other => other.and_then(Value::as_str).unwrap_or_default().lines().collect(),
        };
        entries.into_iter().map(str::trim).filter(|entry| !entry.is_empty()).map(str::to_owned).collect()
    }

    fn globs(&self, modules: &[String]) -> Outcome<Vec<String>> {
        if modules.is_empty() {
            return Err("a list of modules is empty".to_owned());
        }
        modules.iter().map(|module| self.glob(module).ok_or(format!("`{module}` is not in this workspace"))).collect()
    }

    /// A module that is not there yet is taken for a package.
    fn glob(&self, module: &str) -> Option<String> {
        let path = self.root_of(module)?.to_owned() + &module.replace('.', "/");
        let glob = escaped(&path).replace("\\*", "*");
        Some(if path.ends_with("**") {
            glob
        } else if path.contains('*') {
            glob + "{.py,/**}"
        } else if self.code.has(&format!("{path}.py")) {
            glob + ".py"
        } else {
            glob + "/**"
        })
    }

    /// The folder, with its `/`, that holds a module's top-level package.
    fn root_of(&self, module: &str) -> Option<&str> {
        let top = module.split('.').next()?;
        let roots = self.code.sources.iter().filter(|path| path.ends_with(".py")).filter_map(|path| {
            let depth = path.split('/').position(|name| name == top)?;
            Some(&path[..path.split_inclusive('/').take(depth).map(str::len).sum::<usize>()])
        });
        roots
            .filter(|root| root.is_empty() || !self.code.has(&format!("{root}__init__.py")))
            .min_by_key(|root| root.len())
    }
}
