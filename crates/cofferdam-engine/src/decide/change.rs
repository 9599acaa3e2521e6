//! What a `write` or a `patch` would change, put before the same gate as a staged change.

use cofferdam_core::{Change, ChangeSet, Digest, Entry, FactError, Facts, Proposed, RepoPath, Surroundings};
use cofferdam_gate::action::Ruling;
use cofferdam_gate::{Gate, Occasion};
use cofferdam_stage::git::{self, Repository};
use cofferdam_stage::{Tree, is_artefact_name, patch};

use super::Hearing;
use crate::judge::{Case, summary};
use crate::{EngineError, Result};

const NEW_FILE_MODE: u32 = 0o644;

pub(super) struct Written {
    pub set: ChangeSet,
    /// A write's two versions. They stay out of the store, since the write may never happen.
    contents: Vec<(Digest, Vec<u8>)>,
}

impl Written {
    pub fn paths(&self) -> impl Iterator<Item = RepoPath> {
        self.set.changes.iter().filter(|change| change.has_content()).map(|change| change.path.clone())
    }

    pub fn summary(&self) -> String {
        summary(&self.set)
    }

    fn keep(&mut self, content: Vec<u8>, mode: u32) -> Entry {
        let (digest, size) = (Digest(blake3::hash(&content).into()), content.len() as u64);
        self.contents.push((digest, content));
        Entry::File { digest, size, mode }
    }
}

impl Hearing<'_> {
    /// `None` if the action writes nothing in the workspace.
    pub(super) fn written_by(&self, action: &Proposed) -> Result<Option<Written>> {
        let workspace = self.workspace;
        let mut written = Written { set: ChangeSet::default(), contents: Vec::new() };
        match action {
            Proposed::Patch { diff } => {
                written.set.changes = patch::read(diff.as_bytes(), &Tree::open(&workspace.layout)?, &workspace.store)?;
            }
            Proposed::Write { path, content } => {
                let real = self.host.real_path(&self.gate.absolute(path));
                if real.is_dir() || path.contains('\0') {
                    return Err(EngineError::Refused(format!("{path:?} cannot be written: it names no file")));
                } else if !real.starts_with(workspace.root()) {
                    return Ok(None);
                }
                let (path, tree) = (workspace.layout.relative(&real), Tree::open(&workspace.layout)?);
                let mode = tree.stat(&path)?.map_or(NEW_FILE_MODE, |stat| stat.st_mode & 0o777);
                let before = tree.read(&path)?.map(|content| written.keep(content, mode));
                let after = written.keep(content.clone().into_bytes(), mode);
                written.set.changes.push(Change::new(path, before, Some(after)));
            }
            _ => return Ok(None),
        }
        Ok(Some(written))
    }

    pub(super) fn judge_change(&self, written: &Written, satisfied: &mut Vec<String>) -> Result<Ruling> {
        let workspace = self.workspace;
        let case = Case {
            workspace,
            policy: self.policy,
            tree: &Tree::open(&workspace.layout)?,
            repository: &Repository::new(&workspace.layout, &workspace.store),
            history_is_exempt: true,
            scope: &[],
            occasion: Occasion::Write,
        };
        let set = self.as_if_staged(&written.set)?;
        let judgement = Gate::new(self.policy, &[])?.judge(&set, &Unstored { written, case }, Occasion::Write)?;
        let mut ruling = Ruling::default();
        for finding in &judgement.findings {
            ruling.note(&finding.rule, None, &finding.decision.to_string());
        }
        (ruling.findings, *satisfied) = (judgement.findings, judgement.satisfied);
        Ok(ruling)
    }

    /// Sorts the changes as sealing a stage does: artefacts, git's own files, and the rest.
    fn as_if_staged(&self, proposed: &ChangeSet) -> Result<ChangeSet> {
        let mut set = ChangeSet::default();
        for change in &proposed.changes {
            let path = &change.path;
            let is_hook = path.parent().is_some_and(|folder| folder.name() == b"hooks");
            if git::is_internal(path, &self.workspace.layout) && !is_hook {
                set.git.unknown.push(path.clone());
                continue;
            }
            let ignored = !is_hook && self.host.is_ignored(path).map_err(cofferdam_gate::GateError::from)?;
            let is_artefact = || -> Result<bool> {
                Ok(path.ancestors().any(|folder| is_artefact_name(folder.name()))
                    || self.workspace.listed_artefacts()?.matches(path))
            };
            if ignored && is_artefact()? {
                set.artefacts += 1;
            } else {
                set.changes.push(Change { ignored, ..change.clone() });
            }
        }
        Ok(set)
    }
}

struct Unstored<'a> {
    written: &'a Written,
    case: Case<'a>,
}

impl Facts for Unstored<'_> {
    fn content(&self, digest: &Digest) -> Result<Vec<u8>, FactError> {
        let kept = self.written.contents.iter().find(|(own, _)| own == digest);
        kept.map_or_else(|| self.case.content(digest), |(_, content)| Ok(content.clone()))
    }

    fn link_target(&self, path: &RepoPath) -> Result<Option<RepoPath>, FactError> {
        self.case.link_target(path)
    }

    fn workspace_root(&self) -> RepoPath {
        self.case.workspace_root()
    }

    fn hooks_folder(&self) -> Result<Option<RepoPath>, FactError> {
        self.case.hooks_folder()
    }

    fn known_versions(&self, path: &RepoPath, after: Option<&Entry>) -> Result<Vec<Option<Entry>>, FactError> {
        self.case.known_versions(path, after)
    }
}
