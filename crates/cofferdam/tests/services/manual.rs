//! Runs the examples in the README and the manual, and follows their links.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// The id that the examples use.
const ID: &str = "d7k2m9xq";
/// Lines that wait for ever, or need a machine, a model or a forge. Other suites run their like; here their flags are read.
const NEEDS_MORE: [&str; 6] =
    ["--provider", "build-guest", "cofferdam serve", "cofferdam fix", "cofferdam worker", "cofferdam task"];

fn pages() -> Vec<(PathBuf, String)> {
    let files = ["", "docs"].into_iter().flat_map(|folder| fs::read_dir(Path::new(ROOT).join(folder)).unwrap());
    let pages = files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn blocks(language: &str) -> Vec<String> {
    let of_page = |(_, text): (PathBuf, String)| -> Vec<String> {
        let fenced = text.split("```").skip(1).step_by(2);
        fenced.filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned())).collect()
    };
    let blocks: Vec<String> = pages().into_iter().flat_map(of_page).collect();
    assert!(!blocks.is_empty());
    blocks
}

/// With an uncommitted edit, a remote, and a stand-in for an agent.
fn reader() -> Shop {
    let shop = Shop::new();
    shop.host(&format!(
        "cp {ROOT}/examples/shop/codemod.sh .; echo 'export {{}};' > src/cart.ts; git add -A; git commit -qm more
         git update-ref refs/remotes/origin/main HEAD; echo '// draft' >> src/cart.ts; ln -s /bin/true ~/bin/claude"
    ));
    shop
}

#[test]
fn every_policy_loads() {
    let shop = Shop::new();
    for policy in blocks("toml") {
        shop.user_policy(&policy);
        let done = shop.cofferdam(&["rules", "list"]);
        assert_eq!(done.status, 0, "{policy}{done:?}");
    }
}

#[test]
fn every_transcript_is_what_is_printed() {
    let without_ids = |text: &str| -> String {
        let is_id = |word: &str| word.len() == ID.len() && word.chars().all(|it| it.is_ascii_alphanumeric());
        text.split(['(', ')']).map(|part| if is_id(part) { ID } else { part }).collect()
    };
    for transcript in blocks("console") {
        let shop = reader();
        for step in format!("\n{transcript}").split("\n$ ").skip(1) {
            let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
            let done = shop.shell(&format!("exec 2>&1; {command}"));
            assert!(
                without_ids(&done.stdout).starts_with(&without_ids(shown.trim_end())),
                "{command}\n{}",
                done.stdout
            );
            assert!(done.status == 0 || !shown.trim().is_empty(), "{command}\n{}", done.stdout);
        }
    }
}

#[test]
fn every_command_runs() {
    for block in blocks("sh") {
        let shop = reader();
        for line in block.lines().filter(|line| line.starts_with("cofferdam ")) {
            let mut line = line.split(" # ").next().unwrap().to_owned();
            if NEEDS_MORE.iter().any(|word| line.contains(word)) {
                line = format!("{} --help", line.split(" -- ").next().unwrap());
            } else if line.contains(" ID") || line.contains(ID) {
                let script = format!("echo '* @{}' > CODEOWNERS", fastrand::u64(..));
                let held = shop.report(&["--apply"], &script, HELD)["id"].take();
                line = line.replace(" ID", &format!(" {ID}")).replace(ID, held.as_str().unwrap());
            }
            for (placeholder, example) in [("COMMAND", "rm CODEOWNERS"), ("REV", "HEAD"), (" [--", " --"), ("]", "")] {
                line = line.replace(placeholder, example);
            }
            let done = shop.shell(&line);
            assert!([0, 3].contains(&done.status), "{line}\n{}{}", done.stdout, done.stderr);
        }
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
