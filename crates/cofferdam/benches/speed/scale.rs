//! Ten times the work costs at most ten times the time and memory.

use std::fs;

use crate::bench::{Project, medians, report};

const FACTOR: usize = 10;
const EDIT: &[&str] = &["run", "--apply", "--", "sh", "-c", "for f in src/*; do echo \"x$$ = $$\" >> $f; done"];

pub fn measure() {
    compare("an edit of 2,000 files, against 200", |factor| project(200 * factor, 50, 0));
    compare("an edit of a file of 200,000 lines, against 20,000", |factor| project(1, 20_000 * factor, 0));
    compare("an edit of 20 files under 500 rules, against 50", |factor| project(20, 50, 50 * factor));
}

fn compare(measure: &str, make: impl Fn(usize) -> Project) {
    let [large, small] = [FACTOR, 1].map(make);
    let [own, peer] = medians(7, [&mut || large.cofferdam(EDIT), &mut || small.cofferdam(EDIT)]);
    report(measure, own, peer, FACTOR as f64);
    let [own, peer] = [large, small].map(|project| project.peak_megabytes(EDIT));
    let missed = if own / peer <= FACTOR as f64 { "" } else { ", missed" };
    println!("| the same, most resident | {own:.0} MB | {peer:.0} MB | {:.2} | {FACTOR}{missed} |", own / peer);
}

/// Every rule covers every file.
fn project(files: usize, lines: usize, rules: usize) -> Project {
    let project = Project::new(&format!(
        "mkdir src; for f in $(seq {files}); do seq -f \"def f${{f}}_%.0f(a): return a + 1\" {lines} > src/m$f.py; done"
    ));
    let rule = |n| match n % 3 {
        0 => format!("[[rule]]\nid = 'r{n}'\nkind = 'forbid-import'\npackages = ['old{n}']\n"),
        1 => format!("[[rule]]\nid = 'r{n}'\nkind = 'pattern'\nlanguage = 'python'\npattern = 'old{n}($$$)'\n"),
        _ => format!("[[rule]]\nid = 'r{n}'\nkind = 'scope'\npaths = ['src/**', 'lib{n}/**']\n"),
    };
    fs::write(project.root.join("cofferdam.toml"), (0..rules).map(rule).collect::<String>()).unwrap();
    project
}
