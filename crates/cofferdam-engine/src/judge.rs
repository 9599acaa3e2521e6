//! Puts a change set before the gate, and records the verdict.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use cofferdam_core::{
    Action, Change, ChangeSet, Digest, Disk, Entry, FactError, Facts, RepoPath, Trial, Verdict, count,
};
use cofferdam_gate::{Gate, Occasion};
use cofferdam_ledger::Context;
use cofferdam_policy::Policy;
use cofferdam_stage::git::{Repository, trackable_files};
use cofferdam_stage::{Folder, StageError, Tree};
use tempfile::TempDir;

use crate::error::Doing;
use crate::{Result, Workspace};

/// A verdict, with the change that it is about.
#[derive(Debug)]
pub struct Judged {
    pub verdict: Verdict,
    pub set: ChangeSet,
    /// What the user should know beside the verdict.
    pub notices: Vec<String>,
}

/// An empty folder to check revisions out in.
pub(crate) struct Scratch {
    pub tree: Tree,
    _folder: TempDir,
}

/// Everything that one judgement goes by.
pub(crate) struct Case<'a> {
    pub workspace: &'a Workspace,
    pub policy: &'a Policy,
    /// The tree before the change.
    pub tree: &'a Tree,
    pub repository: &'a Repository<'a>,
    /// Off when the change is itself in the host's history, which would exempt all of it.
    pub history_is_exempt: bool,
    /// What a pull request changes in all.
    pub under_review: HashSet<&'a RepoPath>,
    pub scope: &'a [String],
    pub occasion: Occasion,
}

impl<'a> Case<'a> {
    /// With no scope, and nothing exempt.
    pub fn new(
        workspace: &'a Workspace,
        policy: &'a Policy,
        tree: &'a Tree,
        repository: &'a Repository<'a>,
        occasion: Occasion,
    ) -> Self {
        Self {
            workspace,
            policy,
            tree,
            repository,
            history_is_exempt: false,
            under_review: HashSet::new(),
            scope: &[],
            occasion,
        }
    }

    pub fn judge(&self, id: String, set: &ChangeSet) -> Result<Verdict> {
        self.judge_approved(id, set, &[])
    }

    /// An escalation that one of the `approvers` owns is only recorded.
    pub fn judge_approved(&self, id: String, set: &ChangeSet, approvers: &[String]) -> Result<Verdict> {
        let judgement = Gate::new(self.policy, self.scope)?.approved_by(approvers).judge(set, self, self.occasion)?;
        let mut verdict = Verdict::new(id, Action::new("write", summary(set)), judgement.findings);
        verdict.satisfied = judgement.satisfied;
        verdict.still_required = judgement.still_required;
        Ok(verdict)
    }
}

impl Facts for Case<'_> {
    fn content(&self, digest: &Digest) -> Result<Vec<u8>, FactError> {
        self.workspace.store.read(digest).map_err(FactError::new)
    }

    fn file(&self, path: &RepoPath) -> Result<Option<Vec<u8>>, FactError> {
        match self.tree.read(path) {
            Err(StageError::Outside(_)) => Ok(None),
            content => content.map_err(FactError::new),
        }
    }

    fn files(&self, folder: &RepoPath) -> Result<Vec<RepoPath>, FactError> {
        trackable_files(&self.workspace.layout, self.tree, folder).map_err(FactError::new)
    }

    fn disk(&self) -> Result<Option<Arc<dyn Disk>>, FactError> {
        self.workspace.disk(self.tree).map(Some).map_err(FactError::new)
    }

    fn trial_status(&self, trial: &Trial) -> Result<Option<i32>, FactError> {
        self.status_of(trial).map_err(FactError::new)
    }

    fn installed_license(&self, manifest: &RepoPath, package: &str) -> Result<Option<String>, FactError> {
        Ok(self.workspace.installed_license(manifest, package))
    }

    fn link_target(&self, path: &RepoPath) -> Result<Option<RepoPath>, FactError> {
        match self.tree.parent(path) {
            Ok(parent) => Ok(parent.and_then(|parent| parent.read_link(path.name()).ok())),
            Err(StageError::Outside(_)) => Ok(None),
            Err(error) => Err(FactError::new(error)),
        }
    }

    fn workspace_root(&self) -> RepoPath {
        RepoPath::new(self.workspace.root().as_os_str().as_bytes())
    }

    fn hooks_folder(&self) -> Result<Option<RepoPath>, FactError> {
        self.repository.hooks_folder().map_err(FactError::new)
    }

    fn is_under_review(&self, path: &RepoPath) -> bool {
        self.under_review.contains(path)
    }

    fn is_clean_merge(&self, path: &RepoPath, after: &Entry) -> Result<bool, FactError> {
        Ok(self.history_is_exempt && self.repository.is_clean_merge(path, after).map_err(FactError::new)?)
    }

    fn known_versions(&self, path: &RepoPath, after: Option<&Entry>) -> Result<Vec<Option<Entry>>, FactError> {
        if !self.history_is_exempt {
            return Ok(Vec::new());
        }
        self.repository.known_versions(path, after).map_err(FactError::new)
    }
}

impl Workspace {
    pub(crate) fn scratch(&self) -> Result<Scratch> {
        let folder = TempDir::with_prefix_in("scratch-", &self.folder).doing("make a temporary folder")?;
        let root = Folder::open(folder.path()).doing("open a temporary folder")?;
        Ok(Scratch { tree: Tree::new(vec![(RepoPath::root(), root)]), _folder: folder })
    }

    /// What a handover of `changes` would meet. Nothing is recorded.
    pub(crate) fn verdict_on(&self, policy: &Policy, changes: Vec<Change>, tree: &Tree) -> Result<Verdict> {
        let repository = &Repository::new(&self.layout, &self.store);
        let case = Case::new(self, policy, tree, repository, Occasion::Handover);
        case.judge(String::new(), &ChangeSet { changes, ..ChangeSet::default() })
    }

    pub(crate) fn record(&self, verdict: &Verdict, sandbox: Option<&str>, command: Option<&str>) -> Result<()> {
        self.record_edit(verdict, &self.context(sandbox, command), &[])
    }

    pub(crate) fn context(&self, sandbox: Option<&str>, command: Option<&str>) -> Context {
        Context { sandbox: sandbox.map(str::to_owned), command: command.map(str::to_owned), ..self.origin.clone() }
    }
}

pub(crate) fn summary(set: &ChangeSet) -> String {
    let files: Vec<&Change> = set.changes.iter().filter(|change| change.has_content()).collect();
    match (files.as_slice(), set.git.refs.first()) {
        ([only], _) => cofferdam_gate::redact(&only.path.to_string()).into_owned(),
        ([], Some(moved)) => cofferdam_gate::redact(&moved.name).into_owned(),
        ([], None) if set.artefacts > 0 => count(set.artefacts, "artefact"),
        (files, _) => count(files.len() as u64, "file"),
    }
}
