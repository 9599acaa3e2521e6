//! Showing, judging and landing what is staged.

use std::collections::HashSet;
use std::path::Path;

use cofferdam_core::{Change, ChangeSet, RepoPath, Verdict};
use cofferdam_stage::patch;
use serde::Serialize;
use utoipa::ToSchema;

use super::Workbench;
use crate::{EngineError, Guidance, Judged, Result, Workspace};

#[derive(Debug, Serialize, ToSchema)]
pub struct ChangedFile {
    #[schema(value_type = String)]
    pub path: RepoPath,
    /// `added`, `modified` or `deleted`.
    pub status: String,
    pub ignored: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Diff {
    pub changes: Vec<ChangedFile>,
    /// In git's format. Bytes that are not UTF-8 are replaced.
    pub patch: String,
    /// The `offset` at which the rest of the patch starts, if there is more.
    pub next: Option<usize>,
    /// What the patch can't show.
    pub notes: Vec<String>,
}

/// The verdict on all that is staged.
#[derive(Debug, Serialize, ToSchema)]
pub struct Handover {
    #[serde(flatten)]
    pub verdict: Verdict,
    pub changes: Vec<ChangedFile>,
    pub artefacts: u64,
    pub notes: Vec<String>,
}

impl Workbench<'_> {
    /// Up to `length` bytes of the patch, from `offset` on. It leaves out the files that the agent may not read.
    pub fn diff(&self, offset: usize, length: usize) -> Result<Diff> {
        let (workspace, (set, mut notes)) = (self.sandbox.workspace, self.sandbox.staging()?.changes()?);
        let paths = set.changes.iter().map(|change| change.path.clone()).collect();
        let readable: HashSet<RepoPath> = workspace.readable(paths)?.into_iter().collect();
        let (shown, withheld): (Vec<_>, Vec<_>) =
            set.changes.iter().cloned().partition(|it| readable.contains(&it.path));
        notes.extend(withheld.iter().map(|change| format!("not shown, since it may not be read: {}", change.path)));
        notes.extend(set.beyond_the_patch());
        let text = workspace.patch_of(&shown)?;
        let text = String::from_utf8_lossy(&text);
        let (start, end) = (text.floor_char_boundary(offset), text.floor_char_boundary(offset.saturating_add(length)));
        Ok(Diff {
            changes: files(&set),
            patch: text[start..end].to_owned(),
            next: (end < text.len()).then_some(end),
            notes,
        })
    }

    /// Runs the rules' commands that have not passed on this tree, and kills them once they are no longer wanted.
    pub fn run_evidence(&self, is_wanted: impl Fn() -> bool) -> Result<()> {
        self.sandbox.staging()?.run_evidence_while(&is_wanted)
    }

    pub fn check(&self) -> Result<Handover> {
        Ok(Handover::from(&self.sandbox.staging()?.check()?))
    }

    pub fn apply(&self) -> Result<Handover> {
        Ok(Handover::from(&self.sandbox.staging()?.apply()?))
    }

    /// Returns whether anything was staged.
    pub fn discard(&self) -> Result<bool> {
        self.sandbox.staging()?.discard()
    }
}

impl Workspace {
    /// In git's format.
    pub fn patch_of(&self, changes: &[Change]) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        patch::write(changes, &self.store, &mut text)?;
        Ok(text)
    }

    /// How many lines it adds and removes; `None` for a binary file.
    pub fn lines_changed(&self, change: &Change) -> Result<Option<(u64, u64)>> {
        Ok(patch::stats(change, &self.store)?)
    }

    /// [`rules_for`](Self::rules_for) a path as an agent gives it.
    pub fn guidance(&self, path: &str) -> Result<Vec<Guidance>> {
        let path = self.path_of(&self.root().join(Path::new(path)));
        self.rules_for(&self.layout.absolute(&path.map_err(|error| EngineError::Unfit(error.to_string()))?))
    }
}

fn files(set: &ChangeSet) -> Vec<ChangedFile> {
    set.changes.iter().filter(|change| change.has_content()).map(ChangedFile::from).collect()
}

impl From<&Change> for ChangedFile {
    fn from(change: &Change) -> Self {
        Self { path: change.path.clone(), status: change.status().to_owned(), ignored: change.ignored }
    }
}

impl From<&Judged> for Handover {
    fn from(Judged { verdict, set, notices }: &Judged) -> Self {
        Self { verdict: verdict.clone(), changes: files(set), artefacts: set.artefacts, notes: notices.clone() }
    }
}
