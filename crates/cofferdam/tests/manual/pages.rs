//! The pages, and the examples in them.

use std::fs;
use std::path::{Path, PathBuf};

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// The id that the examples use.
pub const ID: &str = "d7k2m9xq";

fn pages() -> Vec<(PathBuf, String)> {
    let folders = ["", "docs", "clients/typescript"].map(|folder| Path::new(ROOT).join(folder));
    let files = folders.into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let pages = files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// Each with its language.
fn fenced(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'))
}

pub fn blocks(language: &str) -> Vec<String> {
    let pages = pages();
    let found = pages.iter().flat_map(|(_, text)| fenced(text)).filter(|(own, _)| *own == language);
    let blocks: Vec<String> = found.map(|(_, block)| block.to_owned()).collect();
    assert!(!blocks.is_empty());
    blocks
}

/// The one example that has `mark` in it.
#[track_caller]
pub fn only(language: &str, mark: &str) -> String {
    let found: Vec<String> = blocks(language).into_iter().filter(|block| block.contains(mark)).collect();
    let [block] = <[String; 1]>::try_from(found).unwrap();
    block
}

/// Whether a line builds, installs or tests. It needs the network, so the scripts that set this suite up run its like.
pub fn is_set_up(line: &str) -> bool {
    ["cargo ", "sudo apt-get install ", "scripts/", "export COFFERDAM_MICROVM="]
        .iter()
        .any(|start| line.starts_with(start))
}

/// Those in `sh`, `console` and `toml` are all run. Any other needs a test that asks for it by [`only`].
#[test]
fn no_example_lacks_a_test() {
    let (pages, tests) = (pages(), [include_str!("commands.rs"), include_str!("outputs.rs")].concat());
    let with_examples = pages.iter().filter(|(page, _)| !page.ends_with("architecture.md"));
    for (language, block) in with_examples.flat_map(|(_, text)| fenced(text)) {
        let asking = format!("only(\"{language}\", \"");
        let mut marks = tests.split(&asking).skip(1).filter_map(|rest| rest.split('"').next());
        assert!(["sh", "console", "toml"].contains(&language) || marks.any(|mark| block.contains(mark)), "{block}");
    }
}

#[test]
fn the_lines_that_set_up_name_what_is_there() {
    let read = |path: &str| fs::read_to_string(Path::new(ROOT).join(path)).unwrap_or_else(|_| panic!("no {path}"));
    let (examples, installer) = (blocks("sh").concat(), read("scripts/install-microvm"));
    for line in examples.lines().filter(|line| is_set_up(line)) {
        let words: Vec<&str> = line.split(" # ").next().unwrap().split([' ', '(', ')']).collect();
        let is_there = |pair: &[&str]| match *pair {
            ["--path", folder] => read(&format!("{folder}/Cargo.toml")).contains("name = \"cofferdam\""),
            ["--features", name] => read("crates/cofferdam/Cargo.toml").contains(&format!("\n{name} = [")),
            ["--test", name] => !read(&format!("crates/cofferdam/tests/{name}/main.rs")).is_empty(),
            [script, _] if script.starts_with("scripts/") => read(script).starts_with("#!"),
            [_, package] if line.starts_with("sudo") => package == "apt-get" || installer.contains(package),
            _ => true,
        };
        assert!([&words[..], &[""]].concat().windows(2).all(is_there), "{line}");
    }
}

#[test]
fn every_link_leads_somewhere() {
    let anchor = |heading: &str| -> String {
        let words = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        words.chars().filter(|&it| it.is_alphanumeric() || "-_".contains(it)).collect()
    };
    for (page, text) in pages() {
        let prose: String = text.split("```").step_by(2).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_section = |text: String| text.lines().any(|it| it.starts_with('#') && anchor(it) == section);
            let is_there =
                if section.is_empty() { target.exists() } else { fs::read_to_string(target).is_ok_and(has_section) };
            assert!(is_there, "{}: {link}", page.display());
        }
    }
}
