//! A project outside the checkout, which has installed the TypeScript client.

use std::process::Command;
use std::sync::LazyLock;

use crate::support::{Done, Shop};

pub const CLIENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../clients/typescript");

static TARBALL: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let name =
        Done::of(Command::new("npm").args(["pack", "--pack-destination"]).arg(folder.path()).current_dir(CLIENT));
    std::fs::read(folder.path().join(name.ok().lines().last().unwrap())).unwrap()
});

impl Shop {
    /// Makes the project, in `~/app`, with this as its `script.mjs`.
    pub fn install_client(&self, script: impl AsRef<[u8]>) {
        self.write("../app/package.json", "{}");
        self.write("../app/client.tgz", &*TARBALL);
        self.write("../app/script.mjs", script);
        Done::of(self.in_app("npm").args([
            "install",
            "--offline",
            "--no-audit",
            "--no-update-notifier",
            "./client.tgz",
        ]))
        .ok();
    }

    pub fn in_app(&self, program: &str) -> Command {
        let (mut command, path) = (self.command(program), std::env::var("PATH").unwrap());
        command.current_dir(self.path("../app")).env("PATH", format!("{}/bin:{path}", self.home.display()));
        command
    }
}
