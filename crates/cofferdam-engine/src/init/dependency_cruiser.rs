//! Imports the `forbidden` rules of dependency-cruiser. A config in JavaScript is read, never run.

use cofferdam_code::exported_literal;
use serde_json::Value;

use super::codebase::Codebase;
use super::draft::{Draft, Imported};
use super::regex_globs;
use crate::Result;

type Outcome<T> = std::result::Result<T, String>;

pub(super) fn import(code: &Codebase, imported: &mut Imported) -> Result<()> {
    let files = ["json", "js", "cjs", "mjs"].map(|extension| format!(".dependency-cruiser.{extension}"));
    let Some(file) = files.iter().find(|file| code.has(file)) else { return Ok(()) };
    let text = code.text(file)?;
    let Some(config) = exported_literal(&if file.ends_with(".json") { format!("export default {text}") } else { text })
    else {
        imported.refused.push(format!("{file}: it is not a plain object"));
        return Ok(());
    };
    for section in ["extends", "allowed", "required"].into_iter().filter(|section| config.get(section).is_some()) {
        imported.add(file, section, Err("only `forbidden` rules are read".to_owned()));
    }
    if config.get("forbidden").is_some_and(|rules| !rules.is_array()) {
        imported.add(file, "forbidden", Err("it is computed".to_owned()));
    }
    let sees_types = config["options"].get("tsPreCompilationDeps").is_some_and(|setting| setting != false);
    for rule in config["forbidden"].as_array().into_iter().flatten().filter(|rule| rule["severity"] != "ignore") {
        let name = rule["name"].as_str().unwrap_or("unnamed");
        imported.add(file, name, draft(code, file, name, rule, sees_types).map(|draft| vec![draft]));
    }
    Ok(())
}

fn draft(code: &Codebase, file: &str, name: &str, rule: &Value, sees_types: bool) -> Outcome<Draft> {
    let (from, to) = (&rule["from"], &rule["to"]);
    let is_cycle = to["circular"] == true;
    only_has(rule, &["name", "comment", "severity", "from", "to"])?;
    only_has(from, &["path", "pathNot"])?;
    only_has(to, if is_cycle { &["circular"] } else { &["path"] })?;
    let mut draft = Draft::new(name, if is_cycle { "no-cycles" } else { "forbid-import" }, format!("From {file}."))
        .key("paths", globs(code, &from["path"])?)
        .key("except", globs(code, &from["pathNot"])?);
    if !is_cycle {
        let targets = globs(code, &to["path"])?;
        let package = |glob: &String| Some(glob.split_once("node_modules/")?.1.trim_end_matches("/**").to_owned());
        let mut packages: Vec<String> = targets.iter().filter_map(package).collect();
        packages.dedup();
        let files: Vec<String> = targets.into_iter().filter(|glob| package(glob).is_none()).collect();
        if files.is_empty() && packages.is_empty() {
            return Err("it names no target".to_owned());
        }
        draft = draft.key("to", files).key("packages", packages);
    }
    let edges = match (sees_types, is_cycle) {
        (false, _) => vec!["runtime", "deferred"],
        (true, true) => vec!["runtime", "deferred", "type-only"],
        (true, false) => Vec::new(),
    };
    draft = draft.key("edges", edges).guess_if(rule["severity"] != "error");
    Ok(match rule["comment"].as_str() {
        Some(why) => draft.key("why", why),
        None => draft,
    })
}

fn only_has(object: &Value, known: &[&str]) -> Outcome<()> {
    let mut keys = object.as_object().ok_or("it is computed, or lacks `from` or `to`")?.iter();
    match keys.find(|(key, value)| !known.contains(&key.as_str()) || value.is_null() && *key != "comment") {
        Some((key, Value::Null)) => Err(format!("its `{key}` is computed")),
        Some((key, _)) => Err(format!("`{key}` has no equal here")),
        None => Ok(()),
    }
}

fn globs(code: &Codebase, patterns: &Value) -> Outcome<Vec<String>> {
    let patterns: &[Value] = match patterns {
        Value::Null => &[],
        Value::Array(patterns) => &patterns[..],
        one => std::slice::from_ref(one),
    };
    let translate = |pattern: &Value| {
        let pattern = pattern.as_str().ok_or("a path is computed")?;
        let is_folder = |path: &str| code.below(path).next().is_some();
        regex_globs::translate(pattern, &is_folder).ok_or(format!("no glob says what `{pattern}` does"))
    };
    Ok(patterns.iter().map(translate).collect::<Outcome<Vec<_>>>()?.concat())
}
