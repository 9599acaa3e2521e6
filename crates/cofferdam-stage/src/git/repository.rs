use std::fs;

use cofferdam_core::{Branches, Entry, RepoPath};

use super::checkouts::Checkouts;
use super::paths::{is_internal, is_outside};
use super::settings::Settings;
use super::{GitError, GitPlan, Since, branch, branches, land, since};
use crate::{GitDirs, Layout, Result, Staged, Store, Tree};

/// The workspace's repository and those nested in it. Nothing is opened until a question needs it.
pub struct Repository<'a> {
    layout: &'a Layout,
    checkouts: Checkouts<'a>,
}

impl<'a> Repository<'a> {
    pub fn new(layout: &'a Layout, store: &'a Store) -> Self {
        Self { layout, checkouts: Checkouts::new(layout, store) }
    }

    /// Also counts as old what the commits in `file` reach. It has an id on each line, and need not exist.
    pub fn with_relayed(mut self, file: std::path::PathBuf) -> Self {
        self.checkouts.relayed = Some(file);
        self
    }

    /// The folder of the workspace from which git takes hooks, through `core.hooksPath` or a link.
    pub fn hooks_folder(&self) -> Result<Option<RepoPath>> {
        let Some(git) = &self.layout.git else { return Ok(None) };
        let named = Settings::load(Some(git))?.path("core.hooksPath").unwrap_or_else(|| git.common.join("hooks"));
        let named: std::path::PathBuf = self.layout.root.join(named).components().collect();
        let folder = self.layout.relative(&fs::canonicalize(&named).unwrap_or(named));
        Ok((!is_outside(&folder) && !is_internal(&folder, self.layout)).then_some(folder))
    }

    pub fn branches(&self) -> Result<Branches> {
        self.layout.git.as_ref().map_or(Ok(Branches::default()), branches::read)
    }

    /// The working tree and the commits of HEAD, against the merge base of HEAD and `revision`.
    /// From then on, only the history of `revision` counts as old.
    pub fn changes_since(&self, revision: &str) -> Result<Since> {
        since::compare(self.git()?, revision, &self.checkouts)
    }

    /// How to land these internal paths on `tree`, the host's, and what that would mean.
    pub fn plan(&self, staged: &[Staged], tree: &Tree) -> Result<GitPlan> {
        land::plan(staged, tree, &self.checkouts)
    }

    /// How to put the stage's commits, and one more for the rest of its changes, on a branch that is not checked out.
    pub fn commit_to_branch(&self, branch: &str, message: &str, staged: &[Staged], tree: &Tree) -> Result<GitPlan> {
        branch::plan(branch, message, staged, tree, self.git()?, &self.checkouts)
    }

    /// Backs [`cofferdam_core::Facts::known_versions`]. It takes the last plan into account, if there was one.
    pub fn known_versions(&self, path: &RepoPath, after: Option<&Entry>) -> Result<Vec<Option<Entry>>> {
        let Some((checkout, rest)) = self.checkouts.holding(path)? else { return Ok(Vec::new()) };
        let mut versions = checkout.known_versions(&rest, after)?;
        if after.is_none()
            && !versions.contains(&None)
            && checkout.unlisted.borrow().contains(&rest)
            && let Some((standing, _)) = Tree::open(self.layout)?.capture(path, self.checkouts.store)?
            && checkout.can_take_back(&rest, &standing)?
        {
            versions.extend([None, Some(standing)]);
        }
        Ok(versions)
    }

    /// Backs [`cofferdam_core::Facts::is_clean_merge`].
    pub fn is_clean_merge(&self, path: &RepoPath, after: &Entry) -> Result<bool> {
        self.checkouts.holding(path)?.map_or(Ok(false), |(checkout, rest)| checkout.is_clean_merge(&rest, after))
    }

    fn git(&self) -> Result<&'a GitDirs> {
        let git = self.layout.git.as_ref().ok_or(GitError::NoRepository)?;
        if git.common.join("reftable").is_dir() {
            return Err(GitError::Reftable(self.layout.relative(&git.common).to_string()).into());
        }
        Ok(git)
    }
}
