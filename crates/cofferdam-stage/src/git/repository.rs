use std::fs;

use cofferdam_core::RepoPath;

use super::paths::{is_internal, is_outside};
use super::settings::Settings;
use super::{GitError, Since, since};
use crate::{GitDirs, Layout, Result, Store};

/// The workspace's repository and those nested in it. Nothing is opened until a question needs it.
pub struct Repository<'a> {
    layout: &'a Layout,
    store: &'a Store,
}

impl<'a> Repository<'a> {
    pub fn new(layout: &'a Layout, store: &'a Store) -> Self {
        Self { layout, store }
    }

    /// The folder of the workspace from which git takes hooks, through `core.hooksPath` or a link.
    pub fn hooks_folder(&self) -> Result<Option<RepoPath>> {
        let Some(git) = &self.layout.git else { return Ok(None) };
        let named = Settings::load(Some(git))?.path("core.hooksPath").unwrap_or_else(|| git.common.join("hooks"));
        let named: std::path::PathBuf = self.layout.root.join(named).components().collect();
        let folder = self.layout.relative(&fs::canonicalize(&named).unwrap_or(named));
        Ok((!is_outside(&folder) && !is_internal(&folder, self.layout)).then_some(folder))
    }

    /// The working tree and the commits of HEAD, against the merge base of HEAD and `revision`.
    pub fn changes_since(&self, revision: &str) -> Result<Since> {
        since::compare(self.layout, self.git()?, self.store, revision)
    }

    fn git(&self) -> Result<&'a GitDirs> {
        let git = self.layout.git.as_ref().ok_or(GitError::NoRepository)?;
        if git.common.join("reftable").is_dir() {
            return Err(GitError::Reftable(self.layout.relative(&git.common).to_string()).into());
        }
        Ok(git)
    }
}
