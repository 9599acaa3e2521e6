//! Real git makes the repositories, and is the judge of what lands.

mod branching;
mod history;
mod landing;
mod reading;
mod staging;

use std::path::Path;
use std::process::Command;

use cofferdam_core::Entry;
use tempfile::TempDir;

use crate::{Layout, Store};

struct Host {
    home: TempDir,
    layout: Layout,
    store: Store,
}

impl Host {
    fn new() -> Self {
        Self::initialised_with("")
    }

    fn initialised_with(options: &str) -> Self {
        let home = tempfile::tempdir().unwrap();
        let start = "git config user.name Ada; git config user.email ada@example.test
            mkdir src; echo one > notes.txt; seq 20 > src/long.txt; git add -A; git commit -qm start";
        shell(home.path(), home.path(), &format!("git init -qb main {options} shop; cd shop; {start}"));
        let layout = Layout::discover(&home.path().join("shop")).unwrap();
        Self { store: Store::new(home.path().join("store")), layout, home }
    }

    fn run(&self, script: &str) -> String {
        shell(self.home.path(), &self.layout.root, script)
    }

    fn text(&self, entry: Option<&Entry>) -> String {
        String::from_utf8(self.store.read(entry.unwrap().digest().unwrap()).unwrap()).unwrap()
    }
}

fn shell(home: &Path, folder: &Path, script: &str) -> String {
    let output = Command::new("sh")
        .args(["-ec", script])
        .current_dir(folder)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("HOME", home)
        .envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_EDITOR", "true"), ("GIT_ALLOW_PROTOCOL", "file")])
        .envs([("EMAIL", "ada@example.test"), ("GIT_AUTHOR_NAME", "Ada"), ("GIT_COMMITTER_NAME", "Ada")])
        .envs(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2030-01-01T00:00:00Z")))
        .output()
        .unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{script}\n{out}{err}");
    out
}
