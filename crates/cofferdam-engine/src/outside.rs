//! Judges changes that were made outside any sandbox: for CI and git hooks.

use cofferdam_core::{Change, ChangeSet, Decision, GitChanges, RepoPath, printable};
use cofferdam_gate::Occasion;
use cofferdam_ledger::Context;
use cofferdam_policy::{Policy, ProjectPolicy};
use cofferdam_stage::git::{GitError, Repository, Tracked, trackable_files};
use cofferdam_stage::{StageError, Tree, patch};

use crate::judge::Case;
use crate::workspace::new_id;
use crate::{EngineError, Judged, Result, Sandbox, Workspace};

const NO_OWNER: &str =
    "here only `--approved-by OWNER` lifts a hold, so give the rule `owners`, or list the path in CODEOWNERS";

#[derive(Clone, Copy, Debug, Default)]
pub struct CheckOptions<'a> {
    /// First run the evidence that is missing.
    pub run_evidence: bool,
    /// Where it runs, if not in the default sandbox.
    pub sandbox: Option<&'a str>,
    /// Leave out new files that are not in git's index.
    pub only_tracked: bool,
    /// Work goes on, so the rules that wait for the handover are not yet due.
    pub is_unfinished: bool,
    /// The base commit's tuning of the rules holds although nobody has trusted it on this machine.
    pub trusts_base: bool,
    /// The owners who have approved the change.
    pub approved_by: &'a [String],
}

impl Workspace {
    /// Judges the working tree against its merge base with `revision`, under that commit's policy.
    pub fn check_since(&self, revision: &str, options: CheckOptions<'_>) -> Result<Judged> {
        self.record_check(self.judge_since(revision, options)?, options)
    }

    fn record_check(&self, judged: Judged, options: CheckOptions<'_>) -> Result<Judged> {
        let context = Context { handover: !options.is_unfinished, ..self.context(None, None) };
        self.ledger()?.record_verdict(&judged.verdict, &context)?;
        Ok(judged)
    }

    /// Records nothing.
    pub(crate) fn judge_since(&self, revision: &str, options: CheckOptions<'_>) -> Result<Judged> {
        let repository = Repository::new(&self.layout, &self.store);
        let since = match repository.changes_since(revision) {
            Err(StageError::Git(GitError::UnknownRevision(_))) if revision == "HEAD" => {
                return self.judge_outside(self.before_first_commit()?, self.policy()?, None, options);
            }
            since => since?,
        };
        let version = if options.trusts_base { ProjectPolicy::Reviewed } else { ProjectPolicy::Given };
        let policy = self.load_policy(version(since.policy)).map_err(|error| self.blame_base(revision, error))?;
        let git = GitChanges { commits: since.commits, ..GitChanges::default() };
        self.judge_outside(
            ChangeSet { changes: since.changes, git, ..ChangeSet::default() },
            &policy,
            Some(&repository),
            options,
        )
    }

    /// The error names the file in the working tree, which may well have been repaired.
    fn blame_base(&self, revision: &str, error: EngineError) -> EngineError {
        if self.load_policy(ProjectPolicy::Given(None)).is_err() {
            return error;
        }
        EngineError::Refused(format!(
            "the policy is broken at the merge base with {}, so a repair has to be merged without this check. There, {error}",
            printable(revision)
        ))
    }

    /// Judges what a patch would do to the working tree.
    pub fn check_patch(&self, text: &[u8], options: CheckOptions<'_>) -> Result<Judged> {
        let patch::Series { changes, commits } = patch::read_series(text, &Tree::open(&self.layout)?, &self.store)?;
        let set = ChangeSet { changes, git: GitChanges { commits, ..GitChanges::default() }, ..ChangeSet::default() };
        self.record_check(self.judge_outside(set, self.policy()?, None, options)?, options)
    }

    fn before_first_commit(&self) -> Result<ChangeSet> {
        let (tree, mut set) = (Tree::open(&self.layout)?, ChangeSet::default());
        for path in trackable_files(&self.layout, &tree, &RepoPath::root())? {
            let after = tree.capture(&path, &self.store)?.map(|(entry, _)| entry);
            set.changes.extend(after.map(|after| Change::new(path, None, Some(after))));
        }
        set.changes.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(set)
    }

    /// `history` knows which commits are old. Without it, none exempts anything.
    fn judge_outside(
        &self,
        mut set: ChangeSet,
        policy: &Policy,
        history: Option<&Repository<'_>>,
        options: CheckOptions<'_>,
    ) -> Result<Judged> {
        if options.only_tracked {
            let mut tracked = Tracked::new(&self.layout);
            for change in std::mem::take(&mut set.changes) {
                if change.before.is_some() || tracked.holds(&change.path)? {
                    set.changes.push(change);
                }
            }
        }
        if options.run_evidence {
            self.sandbox(options.sandbox.unwrap_or(Sandbox::DEFAULT))?.run_evidence(&set, policy, None, &|| true)?;
        }
        let unopened = Repository::new(&self.layout, &self.store);
        let (tree, occasion) =
            (Tree::open(&self.layout)?, if options.is_unfinished { Occasion::Write } else { Occasion::Handover });
        let case = Case {
            history_is_exempt: history.is_some(),
            under_review: set.changes.iter().filter(|_| !options.is_unfinished).map(|change| &change.path).collect(),
            ..Case::new(self, policy, &tree, history.unwrap_or(&unopened), occasion)
        };
        let verdict = case.judge_approved(new_id(), &set, options.approved_by)?;
        let is_unowned = !options.is_unfinished
            && verdict.objections().any(|it| it.decision == Decision::Escalate && it.owners.is_empty());
        let notices = policy.notices.iter().cloned().chain(is_unowned.then(|| NO_OWNER.to_owned())).collect();
        Ok(Judged { verdict, set, notices })
    }
}
