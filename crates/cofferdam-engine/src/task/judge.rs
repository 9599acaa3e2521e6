//! The rules, put to a task's private checkout.

use std::collections::{BTreeSet, HashSet};

use cofferdam_core::{ChangeSet, RepoPath};
use cofferdam_gate::Gate;
use cofferdam_stage::git::{Repository, trackable_files};
use cofferdam_stage::{Destination, Plan, Staged, Tree};

use crate::judge::Case;
use crate::land::Purpose;
use crate::staging::Snapshot;
use crate::{EngineError, Guidance, Judged, Result, Sandbox, Staging, Workspace};

/// What the task's one commit would change. The agent's own commits, refs and settings go with the sandbox.
pub(crate) fn changes_to(checkout: &Workspace, snapshot: &Snapshot) -> Result<ChangeSet> {
    let is_committable = |it: &&Staged| !it.ignored && it.path.components().all(|name| name != b".git");
    let staged: Vec<Staged> = snapshot.sealed.staged.iter().filter(is_committable).cloned().collect();
    let (layout, store) = (&checkout.layout, &checkout.store);
    let to = Destination { layout, tree: &snapshot.bed.tree, store };
    Ok(Plan::new(&staged, &[], &to, &Repository::new(layout, store))?.set)
}

impl Staging<'_> {
    pub(crate) fn weigh_for_task(
        &self,
        checkout: &Workspace,
        snapshot: &Snapshot,
        purpose: Purpose<'_>,
    ) -> Result<Judged> {
        let set = changes_to(checkout, snapshot)?;
        let case = Case {
            workspace: checkout,
            policy: checkout.policy()?,
            tree: &snapshot.bed.tree,
            repository: &Repository::new(&checkout.layout, &checkout.store),
            under_review: Default::default(),
            history_is_exempt: false,
            scope: &self.about()?.scope,
            occasion: purpose.occasion,
        };
        let mut verdict = case.judge(purpose.id.to_owned(), &set)?;
        self.refer(&mut verdict, snapshot, &set, purpose)?;
        if set.needs_judging() {
            self.sandbox.workspace.ledger()?.record_verdict(&verdict, &self.context(purpose))?;
        }
        Ok(Judged { verdict, set, notices: Vec::new() })
    }

    /// What the commands have left here that can't be judged at all, in words.
    pub fn obstacle(&self) -> Result<Option<String>> {
        match self.snapshot(&self.lock()?) {
            Err(error @ EngineError::StageTooLarge { .. }) => Ok(Some(error.to_string())),
            snapshot => Ok(snapshot?.sealed.obstacles.first().map(ToString::to_string)),
        }
    }
}

impl Sandbox<'_> {
    /// The team's rules for the files that `text` names, or for all of this sandbox's files if it names none.
    pub fn rules_about(&self, text: &str) -> Result<Vec<Guidance>> {
        let policy = self.workspace.policy()?;
        if policy.rules.is_empty() {
            return Ok(Vec::new());
        }
        let layout = self.bed()?.layout;
        let mut files = trackable_files(&layout, &Tree::open(&layout)?, &RepoPath::root())?;
        let names = names_in(text);
        if files.iter().any(|file| is_named(&file.to_str_lossy(), &names)) {
            files.retain(|file| is_named(&file.to_str_lossy(), &names));
        }
        let gate = Gate::new(policy, &[])?;
        let ids: BTreeSet<&str> =
            files.iter().flat_map(|file| gate.rules_for(file)).map(|rule| rule.id.as_str()).collect();
        Ok(policy.rules.iter().filter(|rule| ids.contains(rule.id.as_str())).map(Guidance::from).collect())
    }

    /// The rules' commands that have passed on exactly this task's checkout with `set`.
    pub fn commands_that_passed(&self, set: &ChangeSet) -> Result<BTreeSet<String>> {
        self.task_checkout()?.as_ref().unwrap_or(self.workspace).commands_that_passed(&set.changes)
    }

    /// Whether any rule has a command to run as evidence.
    pub fn needs_evidence(&self) -> Result<bool> {
        Ok(self
            .workspace
            .policy()?
            .rules
            .iter()
            .any(|rule| rule.kind.as_ref().is_some_and(|it| it.command().is_some())))
    }
}

/// The words that look like paths. A stack trace has another machine's folders in front, so each ending that still
/// has a folder in it counts too.
fn names_in(text: &str) -> HashSet<&str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"/._-@".contains(c));
    let mut names = HashSet::new();
    for word in words.map(|word| word.trim_end_matches('.')).filter(|word| word.contains(['/', '.'])) {
        let word = word.trim_end_matches('/');
        names.insert(word);
        names.extend(word.match_indices('/').map(|(at, _)| &word[at + 1..]).filter(|rest| rest.contains('/')));
    }
    names
}

/// By its path, by the end of its path, or by a folder above it.
fn is_named(file: &str, names: &HashSet<&str>) -> bool {
    names.contains(file)
        || file.match_indices('/').any(|(at, _)| names.contains(&file[..at]) || names.contains(&file[at + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_names_files_in_the_usual_ways() {
        let names = |text| is_named("src/shop/cart.py", &names_in(text));
        for text in ["see cart.py.", "File \"/app/src/shop/cart.py\", line 3", "./src/shop/cart.py:3", "in `src/`"] {
            assert!(names(text), "{text}");
        }
        for text in ["the src of the shop", "web/cart.py", "art.py"] {
            assert!(!names(text), "{text}");
        }
    }
}
