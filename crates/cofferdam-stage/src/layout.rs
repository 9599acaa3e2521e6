use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use cofferdam_core::RepoPath;

use crate::Result;
use crate::error::Doing;

/// Where a workspace and its git folders are. Every path is absolute and has no link in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub root: PathBuf,
    pub git: Option<GitDirs>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GitDirs {
    /// Holds `HEAD` and the index.
    pub own: PathBuf,
    /// Holds the objects and branches. Differs from `own` in a linked worktree.
    pub common: PathBuf,
}

impl Layout {
    /// The git top level above `start`, else `start` itself. Reads a few small files, and runs nothing.
    pub fn discover(start: &Path) -> Result<Self> {
        let start = fs::canonicalize(start).doing("find", start.display())?;
        let found = start.ancestors().find_map(|root| Some((root.to_owned(), GitDirs::of(root)?)));
        Ok(match found {
            Some((root, git)) => Self { root, git: Some(git) },
            None => Self { root: start, git: None },
        })
    }

    /// An absolute path as the workspace names it, with `..` in front if it lies outside.
    pub fn relative(&self, path: &Path) -> RepoPath {
        let mut steps_up = RepoPath::root();
        for folder in self.root.ancestors() {
            if let Ok(rest) = path.strip_prefix(folder) {
                return steps_up.join(rest.as_os_str().as_bytes());
            }
            steps_up = steps_up.join("..");
        }
        RepoPath::new(path.as_os_str().as_bytes())
    }

    /// The inverse of [`relative`](Self::relative).
    pub fn absolute(&self, path: &RepoPath) -> PathBuf {
        let mut absolute = self.root.clone();
        for name in path.components() {
            if name == b".." {
                absolute.pop();
            } else {
                absolute.push(OsStr::from_bytes(name));
            }
        }
        absolute
    }

    /// The folders that are staged: the workspace, and its git folder when that lies elsewhere.
    pub fn roots(&self) -> Vec<PathBuf> {
        let outside = self.git.iter().map(|git| &git.common).filter(|common| !common.starts_with(&self.root));
        std::iter::once(&self.root).chain(outside).cloned().collect()
    }
}

impl GitDirs {
    pub(crate) fn of(root: &Path) -> Option<Self> {
        let dot_git = root.join(".git");
        let own = if dot_git.is_dir() { fs::canonicalize(dot_git).ok()? } else { pointer(&dot_git, b"gitdir:")? };
        let common = pointer(&own.join("commondir"), b"").unwrap_or_else(|| own.clone());
        own.join("HEAD").symlink_metadata().is_ok().then_some(Self { own, common })
    }
}

/// The folder that a one-line file of git's names.
fn pointer(file: &Path, prefix: &[u8]) -> Option<PathBuf> {
    let text = file.is_file().then(|| fs::read(file))?.ok()?;
    let target = OsStr::from_bytes(text.strip_prefix(prefix)?.trim_with(|c| c.is_ascii_whitespace()));
    fs::canonicalize(file.parent()?.join(target)).ok()
}
