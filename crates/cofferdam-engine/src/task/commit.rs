//! Makes a task's commit from the judged copies in the store. Git runs on the host's repository, with an index and a
//! working tree that hold nothing else, so that the user's line endings and filters apply.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use cofferdam_core::{Change, ChangeSet, Entry};
use cofferdam_stage::git::GitError;
use cofferdam_stage::{StageError, Store};
use tempfile::TempDir;

use super::{file_holding, run_git};
use crate::error::Doing;
use crate::{Result, Sandbox, clone};

/// For a worker whose git knows nobody.
const STAND_IN: [&str; 4] = ["-c", "user.name=cofferdam", "-c", "user.email=cofferdam@localhost"];

impl Sandbox<'_> {
    /// Makes the new `branch`, with `set` as one commit on `base`. Returns the commit's id.
    pub fn commit_to_new_branch(&self, branch: &str, base: &str, set: &ChangeSet, message: &str) -> Result<String> {
        let workspace = self.workspace;
        let repository = workspace.layout.git.as_ref().ok_or(StageError::from(GitError::NoRepository))?;
        let scratch = TempDir::with_prefix_in("commit.", &self.folder).doing("make a temporary folder")?;
        let tree = scratch.path().join("tree");
        fs::create_dir(&tree).doing("make a temporary folder")?;
        let git = |words: &[&str], input: &[u8]| {
            let mut git = clone::git_in(&tree);
            git.env("GIT_DIR", &repository.own).env("GIT_WORK_TREE", &tree);
            git.env("GIT_INDEX_FILE", scratch.path().join("index"));
            git.args(["-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false", "-c", "core.fileMode=true"]);
            let input = file_holding(input, scratch.path()).doing("make a temporary file")?;
            run_git(git.args(words).stdin(input), "make the commit")
        };
        let (present, gone): (Vec<&Change>, Vec<&Change>) = (set.changes.iter().filter(|change| change.has_content()))
            .partition(|change| change.after.as_ref().is_some_and(|after| !after.is_folder()));
        present.iter().try_for_each(|change| put(change, &tree, &workspace.store))?;

        git(&["read-tree", base], b"")?;
        let _held = workspace.lock()?;
        for (flag, changes) in [("--force-remove", gone), ("--add", present)] {
            let paths: Vec<u8> = changes.iter().flat_map(|change| [change.path.as_bytes(), b"\0"].concat()).collect();
            if !paths.is_empty() {
                git(&["update-index", flag, "-z", "--stdin"], &paths)?;
            }
        }
        let top = git(&["write-tree"], b"")?;
        let commit = ["commit-tree", "-p", base, &top];
        let commit =
            git(&commit, message.as_bytes()).or_else(|_| git(&[STAND_IN, commit].concat(), message.as_bytes()))?;
        git(&["update-ref", &format!("refs/heads/{branch}"), &commit, ""], b"")?;
        Ok(commit)
    }
}

/// A change set is one tree, so no path of it leads through a link that it makes.
fn put(change: &Change, tree: &Path, store: &Store) -> Result<()> {
    let path = tree.join(OsStr::from_bytes(change.path.as_bytes()));
    let action = format!("write {} for the commit", change.path);
    fs::create_dir_all(path.parent().unwrap_or(tree)).doing(&action)?;
    match &change.after {
        Some(Entry::File { digest, mode, .. }) => {
            let mut file = File::create_new(&path).doing(&action)?;
            store.copy_out(digest, &mut file)?;
            file.set_permissions(Permissions::from_mode(0o600 | mode & 0o100)).doing(&action)
        }
        Some(Entry::Link { target }) => symlink(OsStr::from_bytes(target.as_bytes()), &path).doing(&action),
        Some(Entry::Folder { .. }) | None => Ok(()),
    }
}
