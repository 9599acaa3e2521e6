//! The rules that wait for the handover, judged on a branch against its merge base with its target.

use cofferdam_core::{Change, Verdict};
use cofferdam_gate::action::Handover;
use cofferdam_gate::{Judgement, catalogue};
use cofferdam_policy::{At, Policy, Rule};
use cofferdam_stage::Tree;
use cofferdam_stage::git::{Repository, Revisions};

use crate::{Result, Workspace};

/// Where a default branch is looked for, in this order.
pub(crate) const DEFAULT_BRANCHES: [&str; 5] = ["HEAD", "main", "master", "trunk", "develop"];

/// Revisions that may name the default branch, the likeliest first. The workspace's own HEAD is not among them.
pub(crate) fn usual_bases() -> impl Iterator<Item = String> {
    let own = DEFAULT_BRANCHES.into_iter().filter(|name| *name != "HEAD").map(str::to_owned);
    DEFAULT_BRANCHES.into_iter().map(|name| format!("origin/{name}")).chain(own)
}

impl Workspace {
    /// Goes by the refs that the workspace has. Where they don't name both ends, there is nothing to compare.
    pub(crate) fn judge_handover(&self, handover: &Handover) -> Result<Judgement> {
        let apart = handover.folder.as_ref().and_then(|folder| self.other_checkout_at(folder.as_ref()));
        let layout = apart.as_ref().unwrap_or(&self.layout);
        // A linked worktree has the same rules and a HEAD of its own. A nested repository is not theirs to judge.
        if layout.git.as_ref().zip(self.layout.git.as_ref()).is_none_or(|(its, own)| its.common != own.common) {
            return Ok(Judgement::default());
        }
        let revisions = Revisions::open(layout, &self.store)?;
        let remote = handover.remote.as_deref().unwrap_or("origin");
        let branches: Vec<&str> = handover.target.as_deref().into_iter().collect();
        let places = |branches: &[&str]| {
            let folders = [format!("refs/remotes/{remote}/"), "refs/remotes/origin/".into(), "refs/heads/".into()];
            folders
                .iter()
                .flat_map(|folder| branches.iter().map(move |name| format!("{folder}{name}")))
                .collect::<Vec<_>>()
        };
        let Some(target) = revisions.first_of([places(&branches), places(&DEFAULT_BRANCHES)].concat())? else {
            return Ok(Judgement::default());
        };
        if handover.commits_first && apart.is_none() && revisions.exists("HEAD") {
            let changes = Repository::new(&self.layout, &self.store).changes_since(&target)?.changes;
            return self.judge_changes(changes, &Tree::open(&self.layout)?);
        }
        let spellings =
            |name: &String| [format!("refs/heads/{name}"), name.clone(), format!("refs/remotes/{remote}/{name}")];
        let source = revisions.first_of(handover.source.iter().flat_map(spellings).chain(["HEAD".to_owned()]))?;
        source.map_or(Ok(Judgement::default()), |source| self.judge_branch(&revisions, &target, &source))
    }

    pub(crate) fn judge_branch(&self, revisions: &Revisions, target: &str, source: &str) -> Result<Judgement> {
        let changes = revisions.changes(target, source)?;
        if changes.is_empty() {
            return Ok(Judgement::default());
        }
        // No built-in that waits for the handover looks beyond the changed files.
        if !self.policy()?.rules.iter().any(Rule::waits_for_handover) {
            return self.judge_changes(changes, &Tree::open(&self.layout)?);
        }
        let scratch = self.scratch()?;
        revisions.check_out(source, &scratch.tree)?;
        self.judge_changes(changes, &scratch.tree)
    }

    fn judge_changes(&self, changes: Vec<Change>, tree: &Tree) -> Result<Judgement> {
        let mut policy = self.policy()?.clone();
        policy.rules.retain(|rule| rule.kind.is_none() || rule.waits_for_handover());
        let Verdict { mut findings, mut satisfied, .. } = self.verdict_on(&policy, changes, tree)?;
        findings.retain(|finding| waits_for_handover(&policy, &finding.rule));
        satisfied.retain(|rule| waits_for_handover(&policy, rule));
        Ok(Judgement { findings, satisfied, ..Judgement::default() })
    }
}

pub(crate) fn waits_for_handover(policy: &Policy, id: &str) -> bool {
    let entry = policy.rules.iter().find(|rule| rule.id == id);
    entry.map_or_else(|| catalogue().built_in(id).is_some_and(|it| it.at == At::Handover), Rule::waits_for_handover)
}
