//! Finds how files are named, where their tests go, and what header they carry.

use std::collections::{BTreeMap, BTreeSet};

use cofferdam_code::graph::Family;

use super::codebase::{Codebase, glob_around, split};
use super::draft::{Draft, Support};
use crate::Result;

type Fits = fn(&str) -> bool;

const STYLES: [(&str, Fits); 4] = [
    ("snake_case", |stem| !stem.contains(|it: char| it.is_uppercase() || it == '-')),
    ("kebab-case", |stem| !stem.contains(|it: char| it.is_uppercase() || it == '_')),
    ("camelCase", |stem| !stem.starts_with(char::is_uppercase) && !stem.contains(['_', '-'])),
    ("PascalCase", |stem| !stem.starts_with(char::is_lowercase) && !stem.contains(['_', '-'])),
];
/// Rust's compiler sees to its own names.
const NAMED: [&str; 6] = ["py", "ts", "tsx", "js", "jsx", "go"];
/// By extension. `{dir}` and `{stem}` are a source file's.
const TEST_PLACES: [(&str, &[&str]); 3] = [
    ("py", &["{dir}/test_{stem}.py", "{dir}/tests/test_{stem}.py", "tests/**/test_{stem}.py"]),
    ("go", &["{dir}/{stem}_test.go"]),
    (
        "ts tsx js jsx",
        &[
            "{dir}/{stem}.test.EXT",
            "{dir}/{stem}.spec.EXT",
            "{dir}/__tests__/{stem}.test.EXT",
            "test/**/{stem}.test.EXT",
            "tests/**/{stem}.test.EXT",
            "spec/**/{stem}-spec.EXT",
        ],
    ),
];
const HEADER_LINES: usize = 15;

pub(super) fn learn(code: &Codebase) -> Result<Vec<Draft>> {
    let mut drafts = Vec::new();
    for extension in NAMED {
        let is_named = |path: &&str| path.rsplit('.').next() == Some(extension) && !has_fixed_name(path);
        let files: Vec<&str> = code.sources.iter().map(String::as_str).filter(is_named).collect();
        drafts.extend(naming(code, extension, &files)?);
        drafts.extend(test_placement(code, extension, &files)?);
    }
    drafts.extend(header(code)?);
    Ok(drafts)
}

fn stem(path: &str) -> &str {
    split(path).1.split('.').next().unwrap_or_default()
}

fn has_fixed_name(path: &str) -> bool {
    matches!(stem(path), "" | "index")
        || stem(path).starts_with(['[', '('])
        || stem(path).starts_with("__")
        || path.ends_with(".d.ts")
}

fn naming(code: &Codebase, extension: &str, files: &[&str]) -> Result<Option<Draft>> {
    let stems = || files.iter().map(|path| stem(path).trim_matches(['_', '$', '+']));
    let styles = STYLES.iter().map(|&(style, fits)| (style, Support::among(stems(), "files", fits)));
    let mut styles: Vec<_> = styles.collect();
    styles.sort_by_key(|(_, support)| support.holds);
    // Names of one word fit several styles, and are no evidence for any.
    let [.., (_, runner_up), (style, support)] = styles[..] else { return Ok(None) };
    if !support.is_worth_a_guess() || support.holds < runner_up.holds + 3 {
        return Ok(None);
    }
    let draft = Draft::new(&format!("{extension} file names"), "naming", format!("File names are in {style}."));
    Ok(Some(scoped(draft, code, extension, files, &[])?.key("files", style).supported(support)))
}

fn test_placement(code: &Codebase, extension: &str, files: &[&str]) -> Result<Option<Draft>> {
    let places = TEST_PLACES.iter().filter(|(extensions, _)| extensions.split(' ').any(|it| it == extension));
    let support = |template: String| {
        let (folder, name) = template.split_once("/**/").unwrap_or(("", &template));
        let names: BTreeSet<&str> =
            code.below(folder).filter(|_| !folder.is_empty()).map(|path| split(path).1).collect();
        let has_test = |path: &&str| {
            let wanted = name.replace("{dir}", split(path).0).replace("{stem}", stem(path));
            if folder.is_empty() { code.has(wanted.trim_start_matches('/')) } else { names.contains(wanted.as_str()) }
        };
        (Support::among(files, "files", has_test), template.clone())
    };
    let templates = places.flat_map(|(_, templates)| templates.iter()).map(|it| it.replace("EXT", extension));
    let best = templates.map(support).max_by_key(|(support, _)| support.holds);
    let Some((support, template)) = best.filter(|(support, _)| support.is_worth_a_guess()) else { return Ok(None) };
    let draft = Draft::new(&format!("{extension} tests"), "companion", "A new module comes with its test.");
    let unpaired: &[&str] = if extension.starts_with(['t', 'j']) { &["**/index.*", "**/*.d.ts"] } else { &[] };
    Ok(Some(scoped(draft, code, extension, files, unpaired)?.key("requires", vec![template]).supported(support)))
}

/// Aims a rule at the files that it was learned from.
fn scoped(draft: Draft, code: &Codebase, extension: &str, files: &[&str], except: &[&str]) -> Result<Draft> {
    let glob = glob_around(files, &format!("*.{extension}"));
    let folder = glob.split("**").next().unwrap_or_default();
    let aside = code.aside(|path| path.starts_with(folder) && path.rsplit('.').next() == Some(extension))?;
    Ok(draft.key("paths", vec![glob.clone()]).key("except", [&aside[..], except].concat()))
}

fn header(code: &Codebase) -> Result<Option<Draft>> {
    let mut notices: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    let mut written: Vec<&str> = Vec::new();
    for path in &code.sources {
        let text = code.text(path)?;
        written.extend((!text.trim().is_empty()).then_some(path.as_str()));
        for notice in text.lines().take(HEADER_LINES).filter_map(notice).collect::<BTreeSet<_>>() {
            notices.entry(notice).or_default().push(path);
        }
    }
    let Some((text, carriers)) = notices.into_iter().max_by_key(|(_, carriers)| carriers.len()) else {
        return Ok(None);
    };
    let extensions: BTreeSet<&str> = carriers.iter().filter_map(|path| path.rsplit('.').next()).collect();
    let families: BTreeSet<_> = carriers.iter().map(|path| Family::of(path)).collect();
    let like_them = written.into_iter().filter(|path| families.contains(&Family::of(path)));
    let support = Support::among(like_them, "files", |path| carriers.binary_search(&path).is_ok());
    let paths: Vec<String> = extensions.iter().map(|it| glob_around(&carriers, &format!("*.{it}"))).collect();
    let draft =
        Draft::new("file-header", "header", "New files carry the header.").key("paths", paths).key("text", text);
    Ok(support.is_worth_a_guess().then(|| draft.supported(support)))
}

/// A comment about copyright or a licence, with `{year}` for its years.
fn notice(line: &str) -> Option<String> {
    let words = line.trim().strip_prefix(['#', '/', '*'])?.trim_matches(['#', '/', '*', '!', ' ']);
    ["Copyright", "SPDX-License-Identifier", "Licensed "].iter().find(|start| words.starts_with(*start))?;
    let is_years = |word: &str| word.len() >= 4 && word.chars().all(|it| it.is_ascii_digit() || "-,".contains(it));
    let mut words: Vec<&str> =
        words.split_whitespace().map(|word| if is_years(word) { "{year}" } else { word }).collect();
    words.dedup();
    Some(words.join(" "))
}
