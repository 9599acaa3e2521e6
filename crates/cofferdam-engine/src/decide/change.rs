//! What a `write` or a `patch` would change, put before the same gate as a staged change.

use std::path::Path;

use cofferdam_core::{Change, ChangeSet, Entry, Finding, Proposed, Surroundings};
use cofferdam_gate::action::{Reading, Ruling};
use cofferdam_gate::{Gate, Judgement, Occasion};
use cofferdam_policy::Policy;
use cofferdam_stage::git::{self, Repository};
use cofferdam_stage::{Classifier, Tree, is_artefact_place, patch};

use super::Hearing;
use crate::judge::Case;
use crate::{EngineError, Result, Workspace};

const NEW_FILE_MODE: u32 = 0o644;

impl Workspace {
    /// What a file tool would do to `real`, which has no link above it. With no `mode`, a file keeps its own.
    pub(crate) fn proposed_write(
        &self,
        tree: &Tree,
        real: &Path,
        content: Option<&[u8]>,
        mode: Option<u32>,
    ) -> Result<Change> {
        let path = self.layout.relative(real);
        let before = tree.capture(&path, &self.store)?.map(|(entry, _)| entry);
        let own_mode = if let Some(Entry::File { mode, .. }) = before { mode } else { NEW_FILE_MODE };
        let after = content.map(|content| self.store.put_file(content, mode.unwrap_or(own_mode))).transpose()?;
        Ok(Change::new(path, before, after))
    }
}

impl Hearing<'_> {
    /// `None` if the action writes nothing in the workspace.
    pub(super) fn written_by(&self, action: &Proposed) -> Result<Option<ChangeSet>> {
        let (layout, store) = (&self.workspace.layout, &self.workspace.store);
        let changes = match action {
            _ if let Some(backdrop) = self.backdrop.get() => backdrop.written.clone(),
            Proposed::Patch { diff } => patch::read(diff.as_bytes(), &Tree::open(layout)?, store)?,
            Proposed::Write { path, content } => {
                let real = self.host.real_path(&self.gate.absolute(path));
                if real.is_dir() || path.contains('\0') {
                    return Err(EngineError::Refused(format!("{path:?} cannot be written: it names no file")));
                } else if !real.starts_with(&layout.root) {
                    return Ok(None);
                }
                vec![self.workspace.proposed_write(&Tree::open(layout)?, &real, Some(content.as_bytes()), None)?]
            }
            _ => return Ok(None),
        };
        Ok(Some(ChangeSet { changes, ..ChangeSet::default() }))
    }

    pub(super) fn judge_change(&self, written: &ChangeSet, standing: &mut Judgement) -> Result<Ruling> {
        let (workspace, backdrop) = (self.workspace, self.backdrop.get());
        let (tree, repository) = (Tree::open(&workspace.layout)?, Repository::new(&workspace.layout, &workspace.store));
        let case =
            Case { history_is_exempt: true, ..Case::new(workspace, self.policy, &tree, &repository, Occasion::Write) };
        let set = self.as_if_staged(written, &tree)?;
        *standing = match backdrop {
            Some(backdrop) => backdrop.judge(set, &case)?,
            None => Gate::new(self.policy, &[])?.judge(&set, &case, Occasion::Write)?,
        };
        Ok(ruling_of(std::mem::take(&mut standing.findings), self.policy))
    }

    /// `None` unless the action pushes, or opens a pull request.
    pub(super) fn judge_handovers(&self, reading: &Reading, standing: &mut Judgement) -> Result<Option<Ruling>> {
        let handovers = reading.handovers(&self.host.site);
        for handover in &handovers {
            standing.include(self.workspace.judge_handover(handover)?);
        }
        Ok((!handovers.is_empty()).then(|| ruling_of(std::mem::take(&mut standing.findings), self.policy)))
    }

    /// Sorts the changes as sealing a stage does: artefacts, git's own files, and the rest.
    fn as_if_staged(&self, proposed: &ChangeSet, tree: &Tree) -> Result<ChangeSet> {
        let (mut set, mut classifier) = (ChangeSet::default(), Classifier::of(&self.workspace.layout, tree));
        for change in &proposed.changes {
            let path = &change.path;
            let is_hook = path.parent().is_some_and(|folder| folder.name() == b"hooks");
            if git::is_internal(path, &self.workspace.layout) && !is_hook {
                set.git.unknown.push(path.clone());
                continue;
            }
            let ignored = !is_hook && classifier.is_ignored(path, false)?;
            let listed = ignored.then(|| self.workspace.listed_artefacts()).transpose()?;
            if listed.is_some_and(|listed| is_artefact_place(path, |path| listed.matches(path))) {
                set.artefacts += 1;
            } else {
                set.changes.push(Change { ignored, ..change.clone() });
            }
        }
        Ok(set)
    }
}

fn ruling_of(findings: Vec<Finding>, policy: &Policy) -> Ruling {
    let mut ruling = Ruling::default();
    for finding in &findings {
        let written = policy.rules.iter().find(|rule| rule.id == finding.rule && rule.kind.is_some());
        ruling.note(&finding.rule, written.map(|rule| rule.scope), &finding.decision.to_string());
    }
    Ruling { findings, ..ruling }
}
