//! Real work inside a transaction, landing included, against the same with no sandbox.

use std::path::PathBuf;
use std::time::Duration;

use crate::bench::{PROGRAM, Project, fetched, medians, report, time};

/// About 20,000 files.
const PACKAGES: &str =
    "core-js@3.45.1 core-js-pure@3.45.1 date-fns@4.1.0 effect@3.18.4 lodash@4.17.21 ramda@0.31.3 rxjs@7.8.2";

pub fn measure() {
    cargo_build();
    npm_ci();
}

/// Each side starts without `output`, and with nothing left to write back to the disk.
fn compare(project: &Project, output: &str, env: &[(&str, PathBuf)], words: &[&str], rounds: usize) -> [Duration; 2] {
    let build = |program: &str, args: &[&str]| {
        project.shell(&format!("rm -rf {output}; sync"));
        time(project.command(program, args).envs(env.iter().cloned()))
    };
    medians(
        rounds,
        [&mut || build(PROGRAM, &[&["run", "--apply", "--"], words].concat()), &mut || build(words[0], &words[1..])],
    )
}

fn cargo_build() {
    let project = Project::new(&format!("git -C '{}/../..' archive HEAD | tar x", env!("CARGO_MANIFEST_DIR")));
    let home = std::env::home_dir().unwrap();
    let tool_home = |variable, name| (variable, std::env::var_os(variable).map_or(home.join(name), PathBuf::from));
    let env = [tool_home("CARGO_HOME", ".cargo"), tool_home("RUSTUP_HOME", ".rustup")];
    let [own, peer] =
        compare(&project, "target", &env, &["cargo", "build", "-q", "--offline", "-p", "cofferdam-core"], 5);
    report("`cargo build` of cofferdam-core and its dependencies, against no sandbox", own, peer, 1.1);
}

fn npm_ci() {
    let install = format!(
        "echo '{{}}' > package.json; npm install --cache cache --omit-lockfile-registry-resolved=false --ignore-scripts {PACKAGES}; rm -r node_modules"
    );
    let packages = fetched("npm-packages", &format!("{install}; npm config get registry > registry"));
    let project = Project::new(&format!(
        "from='{}'; cp \"$from\"/package*.json .; cp -r \"$from/cache\" ~/.npm; echo node_modules > .gitignore
         echo \"registry=$(cat \"$from/registry\")\" > .npmrc",
        packages.display()
    ));
    let [own, peer] = compare(
        &project,
        "node_modules",
        &[],
        &["npm", "ci", "--offline", "--ignore-scripts", "--no-audit", "--no-update-notifier"],
        5,
    );
    report("`npm ci --offline` of about 20,000 files, against no sandbox", own, peer, 1.5);
}
