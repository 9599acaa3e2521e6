//! Judges what an agent proposes on top of a stage, where files are not as the working tree has them.

use cofferdam_core::{Change, ChangeSet, Proposal, Proposed, RepoPath};
use cofferdam_gate::{Gate, Judgement};

use super::{Decided, Phase};
use crate::judge::Case;
use crate::{Result, Workspace};

/// A write that has been worked out in a sandbox's view, and what that sandbox has staged already.
pub(crate) struct Backdrop {
    /// From the working tree's version of each file to the new one.
    pub written: Vec<Change>,
    pub staged: Vec<Change>,
    pub scope: Vec<String>,
}

impl Backdrop {
    /// The rules see the whole stage, so that moved code counts as moved. A fault elsewhere in it stops no write.
    pub(super) fn judge(&self, mut set: ChangeSet, case: &Case<'_>) -> Result<Judgement> {
        let is_written = |path: &RepoPath| self.written.iter().any(|change| change.path == *path);
        let own = set.changes.len();
        set.changes.extend(self.staged.iter().filter(|change| !is_written(&change.path)).cloned());
        set.changes.sort_by(|a, b| a.path.cmp(&b.path));
        let mut judgement = Gate::new(case.policy, &self.scope)?.judge(&set, case, case.occasion)?;
        if set.changes.len() > own {
            judgement.findings.retain(|finding| finding.path.as_ref().is_some_and(is_written));
        }
        Ok(judgement)
    }
}

impl Workspace {
    /// Like [`decide`](Self::decide), on behalf of a sandbox. So it gets that one's notes, and not the default one's.
    pub fn decide_for(&self, sandbox: &str, proposal: &Proposal) -> Result<Decided> {
        self.decide_against(sandbox, proposal, None)
    }

    pub(crate) fn decide_against(
        &self,
        sandbox: &str,
        proposal: &Proposal,
        backdrop: Option<Backdrop>,
    ) -> Result<Decided> {
        self.hear(proposal, |hearing| {
            hearing.sandbox.get_or_init(|| sandbox.to_owned());
            if let Some(backdrop) = backdrop {
                hearing.backdrop.get_or_init(|| backdrop);
            }
            let mut decided = hearing.decide(true)?;
            decided.notes.extend(self.take_notes(&hearing.context(None)));
            Ok(decided)
        })
    }

    /// Those of `paths` that the permission rules and the auto lists let an agent read. Nothing is recorded.
    pub(crate) fn readable(&self, paths: Vec<RepoPath>) -> Result<Vec<RepoPath>> {
        let read = |path: &RepoPath| Proposed::Read { path: self.layout.absolute(path).to_string_lossy().into_owned() };
        let proposal = Proposal { cwd: Some(self.root().to_owned()), ..read(&RepoPath::root()).into() };
        self.hear(&proposal, |hearing| {
            let mut readable = Vec::new();
            for path in paths {
                let subject = hearing.read(read(&path))?;
                let phases = [
                    Phase { name: "permissions", ruling: hearing.gate.permissions(&subject.reading) },
                    Phase { name: "auto", ruling: hearing.gate.auto(&subject.reading, None)? },
                ];
                let is_clear = phases.iter().all(|stage| stage.ruling.findings.is_empty());
                readable.extend((is_clear || hearing.verdict(&subject, &phases).allows()).then_some(path));
            }
            Ok(readable)
        })
    }
}
