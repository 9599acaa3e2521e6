use std::collections::HashSet;

use cofferdam_core::{Change, ChangeSet, Commit, Decision, Facts, Finding, RepoPath, Trial};
use cofferdam_policy::{Enforcement, GitPolicy, Policy, Rule, Scope};

use crate::commits::Outcome;
use crate::diff::Diff;
use crate::error::Result;
use crate::kinds::PolicyRule;
use crate::report::Report;
use crate::rules::protected_paths::{self, Protected};
use crate::rules::scope::{self, Links};
use crate::rules::{BUILT_IN, Judge, git_config, mass_deletion, merge_conflict, secrets, truncation};
use crate::subject::Subject;
use crate::{GateError, Globs, Judgement};

/// A larger change, such as a checkout, is not put before a built-in that waits for the handover until then.
const MOST_PREVIEWED: usize = 100;

/// When a change set is judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// Work goes on, so a conflict may be half resolved.
    Write,
    /// The work leaves the agent.
    Handover,
}

/// The rules of one policy, ready to judge.
pub struct Gate<'p> {
    enforcement: Enforcement,
    git: &'p GitPolicy,
    rules: Vec<PolicyRule<'p>>,
    scope: Globs,
    scope_as_written: Vec<String>,
    approvers: &'p [String],
}

impl<'p> Gate<'p> {
    /// `scope` holds the globs of `--scope`. With none, every path is in scope.
    pub fn new(policy: &'p Policy, scope: &[String]) -> Result<Self> {
        let rules = policy.rules.iter().map(compile).collect::<Result<_>>()?;
        Ok(Self {
            enforcement: policy.enforcement,
            git: &policy.git,
            rules,
            scope: Globs::new(scope)?,
            scope_as_written: scope.to_vec(),
            approvers: &[],
        })
    }

    /// An escalation that one of these owns is only recorded.
    pub fn approved_by(self, approvers: &'p [String]) -> Self {
        Self { approvers, ..self }
    }

    /// The runs that a handover of `set` would ask about.
    pub fn trials(&self, set: &ChangeSet, facts: &dyn Facts) -> Vec<Trial> {
        let changes = Outcome::of(set).with_working_tree(&set.changes);
        let diff = Diff::new(&changes, &set.git, facts);
        self.rules.iter().flat_map(|entry| entry.trials(&diff)).collect()
    }

    /// The entries of the policy that bear on `path`.
    pub fn rules_for(&self, path: &RepoPath) -> Vec<&'p Rule> {
        self.rules.iter().filter(|entry| entry.bears_on(path)).map(|entry| entry.rule).collect()
    }

    /// Each list of globs that has to match a file for its rule to have any effect.
    pub fn places_of_rules(&self) -> impl Iterator<Item = (&'p Rule, Vec<String>)> {
        self.rules.iter().flat_map(|entry| entry.places().map(|globs| (entry.rule, globs)))
    }

    /// The findings come strictest first.
    pub fn judge(&self, set: &ChangeSet, facts: &dyn Facts, occasion: Occasion) -> Result<Judgement> {
        let mut session = Session {
            gate: self,
            set,
            facts,
            protected: Protected::new(facts),
            report: Report::new(occasion, self.approvers),
        };
        for conflict in &set.conflicts {
            session.report.add(merge_conflict::finding(conflict), None, None);
        }
        session.working_tree(occasion)?;
        let outcome = Outcome::of(set);
        session.git(&outcome)?;
        session.as_a_whole(&outcome, occasion)?;

        let own = self.rules.iter().filter(|entry| !has_nothing_to_run(entry, set, facts)).map(PolicyRule::id);
        let mut judgement = session.report.finish(built_in().chain([merge_conflict::ID]).chain(own));
        if self.enforcement == Enforcement::Observe {
            for finding in judgement.findings.iter_mut().filter(|finding| finding.rule != merge_conflict::ID) {
                finding.decision = Decision::Observe;
            }
        }
        Ok(judgement)
    }

    fn tuning(&self, id: &str) -> Option<&PolicyRule<'p>> {
        self.rules.iter().find(|entry| entry.rule.kind.is_none() && entry.rule.id == id)
    }

    /// Whether the built-in `id` is in force at `path`.
    fn applies(&self, id: &str, path: &RepoPath) -> bool {
        self.tuning(id).is_none_or(|tuned| tuned.covers(path))
    }
}

/// Called satisfied, such a rule would read as tests that passed.
fn has_nothing_to_run(entry: &PolicyRule<'_>, set: &ChangeSet, facts: &dyn Facts) -> bool {
    entry.rule.kind.as_ref().is_some_and(|kind| kind.command().is_some()) && {
        let changes = Outcome::of(set).with_working_tree(&set.changes);
        entry.trials(&Diff::new(&changes, &set.git, facts)).is_empty()
    }
}

fn built_in<'a>() -> impl Iterator<Item = &'a str> {
    BUILT_IN.iter().map(|(built_in, _)| built_in.id)
}

fn compile(rule: &Rule) -> Result<PolicyRule<'_>> {
    if rule.kind.is_none() && built_in().all(|id| id != rule.id) {
        let nearest = built_in().min_by_key(|id| strsim::levenshtein(id, &rule.id)).unwrap_or_default();
        return Err(GateError::UnknownRule { id: rule.id.clone(), nearest });
    }
    PolicyRule::new(rule)
}

/// One judgement in progress.
struct Session<'a> {
    gate: &'a Gate<'a>,
    set: &'a ChangeSet,
    facts: &'a dyn Facts,
    protected: Protected<'a>,
    report: Report,
}

impl Session<'_> {
    fn working_tree(&mut self, occasion: Occasion) -> Result<()> {
        let diff = Diff::new(&self.set.changes, &self.set.git, self.facts);
        let links = Links::new(&diff);
        let unmerged: HashSet<_> = self.set.git.unmerged.iter().filter(|_| occasion == Occasion::Write).collect();
        for change in diff.changes.iter().filter(|change| change.has_content()) {
            let subject = Subject::new(change, &diff, unmerged.contains(&change.path));
            self.irreparable(&subject, None)?;
            self.repairable(&subject, &links, None)?;
        }
        self.deletions(&diff, None)
    }

    /// A secret counts in any commit, as it stays in history. All else counts only if no later commit repairs it.
    fn git(&mut self, outcome: &Outcome<'_>) -> Result<()> {
        let git = &self.set.git;
        for commit in &git.commits {
            let diff = Diff::new(&commit.changes, git, self.facts);
            for change in &commit.changes {
                self.irreparable(&Subject::new(change, &diff, false), Some(commit))?;
            }
            self.add(secrets::check_message(commit), Some(commit));
        }
        self.add(git.tags.iter().filter_map(secrets::check_tag), None);

        let diff = Diff::new(&outcome.changes, git, self.facts);
        let links = Links::new(&diff);
        for (change, commit) in outcome.changes.iter().zip(&outcome.commits) {
            self.repairable(&Subject::new(change, &diff, false), &links, Some(commit))?;
        }
        self.deletions(&diff, outcome.commits.last().copied())?;

        let gate = self.gate;
        let config = git
            .config
            .iter()
            .filter_map(|it| git_config::check(it).or_else(|| git_config::check_relayed(it, gate.git)));
        for finding in config.chain(protected_paths::check_git_state(git)) {
            if finding.path.as_ref().is_none_or(|path| self.gate.applies(protected_paths::ID, path)) {
                self.add([finding], None);
            }
        }
        Ok(())
    }

    fn as_a_whole(&mut self, outcome: &Outcome<'_>, occasion: Occasion) -> Result<()> {
        let changes = outcome.with_working_tree(&self.set.changes);
        let diff = Diff::new(&changes, &self.set.git, self.facts);
        for (built_in, judge) in BUILT_IN {
            let Judge::Handover(check) = judge else { continue };
            let untuned = Rule::untuned(built_in, Scope::User);
            let rule = self.gate.tuning(built_in.id).map_or(&untuned, |tuned| tuned.rule);
            if occasion == Occasion::Write && rule.waits_for_handover() && changes.len() > MOST_PREVIEWED {
                self.report.require(rule);
                continue;
            }
            for finding in check(&diff, &|change| self.gate.applies(built_in.id, &change.path))? {
                self.report.add(finding, Some(rule), None);
            }
        }
        for entry in &self.gate.rules {
            // Whether there is evidence takes reading the whole tree, and the next edit would outdate it anyway.
            if occasion == Occasion::Write && !entry.trials(&diff).is_empty() {
                self.report.require(entry.rule);
                continue;
            }
            for finding in entry.check_whole(&diff)? {
                self.report.add(finding, Some(entry.rule), None);
            }
            for finding in entry.blind_spots(&diff)? {
                self.report.add(finding, None, None);
            }
        }
        Ok(())
    }

    fn irreparable(&mut self, subject: &Subject<'_>, commit: Option<&Commit>) -> Result<()> {
        for (built_in, judge) in BUILT_IN {
            if let Judge::EveryVersion(check) = judge {
                self.built_in(built_in.id, subject, commit, check)?;
            }
        }
        Ok(())
    }

    fn repairable(&mut self, subject: &Subject<'_>, links: &Links<'_>, commit: Option<&Commit>) -> Result<()> {
        let gate = self.gate;
        for (built_in, judge) in BUILT_IN {
            if let Judge::File(check) = judge {
                self.built_in(built_in.id, subject, commit, check)?;
            }
        }
        self.built_in(scope::ID, subject, commit, |subject| {
            Ok(scope::check_flag(subject, &gate.scope, &gate.scope_as_written).into_iter().chain(links.check(subject)?))
        })?;
        if gate.applies(protected_paths::ID, subject.path()) {
            let finding = self.protected.check(subject)?;
            self.add(finding, commit);
        }
        for entry in &gate.rules {
            for finding in entry.check_path(subject)? {
                self.report.add(finding, Some(entry.rule), commit);
            }
        }
        Ok(())
    }

    fn deletions<'d>(&mut self, diff: &'d Diff<'d>, commit: Option<&Commit>) -> Result<()> {
        let finding = mass_deletion::check(diff, |change: &Change| self.gate.applies(truncation::ID, &change.path))?;
        self.add(finding, commit);
        Ok(())
    }

    fn built_in<F: IntoIterator<Item = Finding>>(
        &mut self,
        id: &str,
        subject: &Subject<'_>,
        commit: Option<&Commit>,
        check: impl FnOnce(&Subject<'_>) -> Result<F>,
    ) -> Result<()> {
        if self.gate.applies(id, subject.path()) {
            self.add(check(subject)?, commit);
        }
        Ok(())
    }

    fn add(&mut self, findings: impl IntoIterator<Item = Finding>, commit: Option<&Commit>) {
        for finding in findings {
            let tuning = self.gate.tuning(&finding.rule).map(|tuned| tuned.rule);
            self.report.add(finding, tuning, commit);
        }
    }
}
