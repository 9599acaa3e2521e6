//! `--clone`: a sandbox that works on a private checkout of HEAD, in place of the user's dirty tree.
//!
//! Git makes the checkout on the host, from the host's own repository and configuration. Nothing staged is involved.

use std::fs;
use std::path::Path;
use std::process::Command;

use cofferdam_core::{RepoPath, printable};
use cofferdam_stage::{GitDirs, Layout, Staged, copy_tree, remove_tree};

use crate::error::Doing;
use crate::{EngineError, Result, Sandbox, host_git};

/// What all of a repository's worktrees share. The rest of a git folder belongs to one of them.
const COMMON: [&str; 11] = [
    "config",
    "hooks",
    "info",
    "lfs",
    "logs/refs",
    "objects",
    "packed-refs",
    "refs",
    "rr-cache",
    "shallow",
    "worktrees",
];

impl Sandbox<'_> {
    /// Does nothing if the sandbox has its clone already.
    pub(crate) fn make_clone(&self) -> Result<()> {
        let layout = &self.workspace.layout;
        let git =
            layout.git.as_ref().ok_or_else(|| EngineError::Refused("--clone needs a git repository".to_owned()))?;
        let _held = self.workspace.lock()?;
        if self.is_clone() {
            return Ok(());
        }
        if self.holds_work()? || self.status()?.commands > 0 {
            return Err(EngineError::Refused(format!(
                "the sandbox {} is at work on the user's tree; give --clone a sandbox of its own with --sandbox NAME",
                self.name
            )));
        }
        let partial = self.folder.join("clone.partial");
        remove_tree(&partial)?;
        fs::create_dir_all(&partial).doing("make the clone")?;
        copy_repository(git, &partial)?;
        check_out(&partial)?;
        fs::rename(partial, self.clone_folder()).doing("make the clone")
    }
}

pub(crate) fn copy_repository(git: &GitDirs, folder: &Path) -> Result<()> {
    let own = folder.join(".git");
    run(git_in(folder).args(["clone", "--quiet", "--mirror", "--template="]).args([&git.common, &own]))?;
    for name in ["config", "hooks", "info"] {
        remove_tree(&own.join(name))?;
        copy_tree(&git.common.join(name), &own)?;
    }
    fs::copy(git.own.join("HEAD"), own.join("HEAD")).doing("make the clone")?;
    // These would lead back to the user's tree. Unsetting fails if there is nothing to unset.
    let _ = run(git_in(folder).args(["config", "--file", ".git/config", "--unset", "core.worktree"]));
    run(git_in(folder).args(["config", "--file", ".git/config", "core.bare", "false"]))
}

pub(crate) fn check_out(folder: &Path) -> Result<()> {
    run(git_in(folder).args(["--work-tree=.", "read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"]))
}

pub(crate) fn git_in(folder: &Path) -> Command {
    let mut git = host_git::at(folder);
    git.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]);
    git
}

fn run(git: &mut Command) -> Result<()> {
    let output = git.output().doing("run git to make the clone")?;
    if output.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&output.stderr);
    Err(EngineError::Refused(format!("git cannot make the clone: {}", printable(said.trim()))))
}

/// The clone keeps all of git in `.git`. A linked worktree or a submodule keeps it elsewhere.
pub(crate) fn for_workspace(staged: &[Staged], layout: &Layout) -> Vec<Staged> {
    let relocate = |path: &RepoPath| {
        let (git, rest) = (layout.git.as_ref()?, path.strip_prefix(&".git".into())?);
        let is_common = COMMON.iter().any(|name| rest.starts_with(&RepoPath::from(*name)));
        Some(layout.relative(if is_common { &git.common } else { &git.own }).join(rest))
    };
    let moved =
        staged.iter().map(|it| Staged { path: relocate(&it.path).unwrap_or_else(|| it.path.clone()), ..it.clone() });
    let mut moved: Vec<Staged> = moved.collect();
    moved.sort_by(|a, b| a.path.cmp(&b.path));
    moved
}
