//! Finds what a person should look at: migrations, and the paths in CODEOWNERS.

use std::collections::BTreeSet;

use super::codebase::{Codebase, escaped, glob_around, split};
use super::draft::{Draft, Support};
use crate::Result;

const CODEOWNERS: [&str; 3] = [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"];
const MIGRATION_FOLDERS: [&str; 4] = ["migrations", "migrate", "migration", "versions"];
/// How the name of a step ends, and where its rollback is.
const ROLLBACKS: [(&str, &str); 3] =
    [(".up.sql", "{dir}/{stem}.down.sql"), ("/up.sql", "{dir}/down.sql"), (".sql", "{dir}/down/{stem}.sql")];

pub(super) fn learn(code: &Codebase) -> Result<Vec<Draft>> {
    let steps: Vec<(&str, &str)> =
        code.files.iter().filter_map(|path| Some((migration_folder(path)?, path.as_str()))).collect();
    Ok([rollbacks(code, &steps), migrations(&steps), owners(code)?].into_iter().flatten().collect())
}

/// A migration's name starts with its number, which tells it from the code of a tool that runs migrations.
fn migration_folder(path: &str) -> Option<&str> {
    let names: Vec<&str> = path.split('/').collect();
    let is_numbered = |name: &str| name.trim_start_matches('V').starts_with(|it: char| it.is_ascii_digit());
    let is_step = |pair: &[&str]| MIGRATION_FOLDERS.contains(&pair[0]) && is_numbered(pair[1]);
    let depth = names.windows(2).position(is_step)?;
    let is_in_tests = names[..depth].iter().any(|name| matches!(*name, "test" | "tests" | "fixtures" | "testdata"));
    let is_release_notes = names[depth] == "versions" && !path.ends_with(".py");
    let length = names[..=depth].iter().map(|name| name.len() + 1).sum::<usize>() - 1;
    (!is_in_tests && !is_release_notes).then(|| &path[..length])
}

fn rollbacks(code: &Codebase, steps: &[(&str, &str)]) -> Option<Draft> {
    ROLLBACKS.into_iter().find_map(|(ending, template)| {
        let files: Vec<&str> = steps.iter().map(|(_, path)| *path).filter(|path| path.ends_with(ending)).collect();
        let has_rollback = |path: &&str| {
            let (folder, name) = split(path);
            code.has(&template.replace("{dir}", folder).replace("{stem}", name.split('.').next().unwrap_or(name)))
        };
        let support = Support::among(&files, "migrations", has_rollback);
        let glob = glob_around(&files, &ending.strip_prefix('/').map_or(format!("*{ending}"), str::to_owned));
        let draft = Draft::new("rollbacks", "companion", "A migration comes with its rollback.");
        (support.percent() >= 70)
            .then(|| draft.key("paths", vec![glob]).key("requires", vec![template]).supported(support))
    })
}

fn migrations(steps: &[(&str, &str)]) -> Option<Draft> {
    let folders: Vec<&str> = steps.iter().map(|(folder, _)| *folder).collect::<BTreeSet<_>>().into_iter().collect();
    let paths: BTreeSet<String> = match folders[..] {
        [] => return None,
        [only] => [format!("{}/**", escaped(only))].into(),
        _ => folders.iter().map(|folder| glob_around(&folders, &format!("{}/[0-9V]*", split(folder).1))).collect(),
    };
    let note = format!(
        "A person sees each change to the database's migrations. They are in {} files. For CI, add `owners`.",
        steps.len()
    );
    Some(Draft::new("migrations", "protected-paths", note).key("paths", Vec::from_iter(paths)).key("at", "handover"))
}

fn owners(code: &Codebase) -> Result<Option<Draft>> {
    let Some(file) = CODEOWNERS.into_iter().find(|file| code.has(file)) else { return Ok(None) };
    let text = code.text(file)?;
    let patterns = text.lines().filter_map(|line| line.split_whitespace().next()).filter(|it| !it.starts_with('#'));
    let patterns: Vec<&str> = patterns.collect();
    let owns_everything = patterns.iter().any(|pattern| matches!(*pattern, "*" | "**" | "/**"));
    let caveat =
        if owns_everything { " One is for every file, so enforcing this would hold every change." } else { "" };
    let note = format!("The owners in {file} review their paths. Entries: {}.{caveat}", patterns.len());
    Ok((!patterns.is_empty()).then(|| Draft::new("code-owners", "owners", note).guess_if(owns_everything)))
}
