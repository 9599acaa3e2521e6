//! Questions for the user's own git, about the repository as it is on the host. Nothing staged is ever in its sight.

use cofferdam_core::{Digest, RepoPath};

use crate::Workspace;
use crate::clone::git_in;

/// A file that a commit changed, as it was before.
pub(super) struct Replaced {
    pub at: i64,
    pub path: RepoPath,
    blob: String,
}

impl Workspace {
    /// `None` if there is no repository or no git, or if it fails.
    fn git(&self, arguments: &[&str]) -> Option<Vec<u8>> {
        self.layout.git.as_ref()?;
        let output = git_in(self.root()).args(["-c", "log.showSignature=false"]).args(arguments).output().ok()?;
        output.status.success().then_some(output.stdout)
    }

    pub(super) fn git_line(&self, arguments: &[&str]) -> Option<String> {
        Some(String::from_utf8_lossy(&self.git(arguments)?).trim().to_owned())
    }

    /// What was replaced by the commits of any branch whose subject `is_wanted`.
    pub(super) fn replaced_by_commits(&self, since: i64, is_wanted: fn(&str) -> bool) -> Option<Vec<Replaced>> {
        let since = format!("--since={}", super::timestamp(since));
        let flags =
            ["log", "--branches", "--remotes", "--raw", "--no-abbrev", "--no-renames", "-z", "--format=%ct %s", &since];
        let log = self.git(&flags)?;
        let (mut fields, mut commit, mut replaced) = (log.split(|&byte| byte == 0), None, Vec::new());
        while let Some(field) = fields.next() {
            let field = String::from_utf8_lossy(field.trim_ascii_start());
            // `:MODE MODE BLOB BLOB STATUS`, and then the path.
            if field.starts_with(':') {
                let (blob, path) = (field.split(' ').nth(2)?.to_owned(), RepoPath::new(fields.next()?));
                replaced.extend(commit.map(|at| Replaced { at, path, blob }));
            } else if let Some((seconds, subject)) = field.split_once(' ') {
                // The end of its second, since a landing's time is finer.
                commit = seconds.parse::<i64>().ok().filter(|_| is_wanted(subject)).map(|seconds| (seconds + 1) * 1000);
            }
        }
        Some(replaced)
    }

    pub(super) fn content_before(&self, replaced: &Replaced) -> Option<Digest> {
        Some(Digest(blake3::hash(&self.git(&["cat-file", "blob", &replaced.blob])?).into()))
    }
}
