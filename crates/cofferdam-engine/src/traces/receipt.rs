//! What a branch was checked with, for its pull request.

use std::collections::{BTreeSet, HashSet};
use std::ops::ControlFlow;

use cofferdam_core::{Change, ChangeSet, Entry, Finding, RepoPath, Verdict};
use cofferdam_ledger::{Answer, Escalation, Event, Filter};
use serde::Serialize;

use super::timestamp;
use crate::handover::usual_bases;
use crate::{EngineError, Result, Sandbox, Workspace};

#[derive(Debug, Serialize)]
pub struct Receipt {
    pub base: String,
    pub merge_base: String,
    pub head: String,
    /// The working tree was judged, so with uncommitted changes this is not about `head` alone.
    pub is_committed: bool,
    pub files: u64,
    /// Given now, on the working tree against the merge base. It knows nothing of approvals.
    pub verdict: Verdict,
    /// The rules' commands that passed on this exact tree.
    pub passed: BTreeSet<String>,
    pub dependencies: Vec<Dependency>,
    pub exceptions: Vec<Exception>,
    /// The findings that no exception is about.
    pub unapproved: Vec<Finding>,
    /// Since the time of the merge base, by any sandbox of this workspace.
    pub hosts: BTreeSet<String>,
}

/// A third-party package that a manifest has gained.
#[derive(Debug, Serialize)]
pub struct Dependency {
    pub name: String,
    pub manifest: String,
}

#[derive(Debug, Serialize)]
pub struct Exception {
    pub id: String,
    pub rule: String,
    /// A path, or else the action.
    pub subject: String,
    pub by: String,
    pub at: String,
    pub why: Option<String>,
    pub note: Option<String>,
    /// The file is no longer what the person saw.
    pub is_changed_since: bool,
}

impl Sandbox<'_> {
    pub(crate) fn record_contacts(&self, hosts: &[String], command: &str) -> Result<()> {
        let hosts: Vec<String> = hosts.iter().map(|host| cofferdam_gate::redact(host).into_owned()).collect();
        Ok(self
            .workspace
            .ledger()?
            .record_contacts(&hosts, &self.workspace.context(Some(&self.name), Some(command)))?)
    }
}

impl Workspace {
    pub fn receipt(&self, base: Option<&str>) -> Result<Receipt> {
        let merge_base_with = |base: String| self.git_line(&["merge-base", "--", &base, "HEAD"]).map(|id| (base, id));
        let found = base.map(str::to_owned).map_or_else(|| usual_bases().find_map(merge_base_with), merge_base_with);
        let Some((base, merge_base)) = found else {
            let named = base.unwrap_or("main or master");
            return Err(EngineError::Refused(format!(
                "HEAD has no merge base with {named}; name the target with --base"
            )));
        };
        let seconds = self.git_line(&["show", "--no-patch", "--format=%ct", &merge_base]);
        let since = seconds.and_then(|seconds| seconds.parse::<i64>().ok()).unwrap_or_default() * 1000;
        let judged = self.judge_since(&base, crate::CheckOptions::default())?;
        let exceptions = self.exceptions(&judged.set, since)?;
        let is_excepted = |finding: &&Finding| {
            let subject = finding.path.as_ref().map(RepoPath::to_string);
            exceptions
                .iter()
                .any(|it| it.rule == finding.rule && subject.as_ref() == Some(&it.subject) && !it.is_changed_since)
        };
        Ok(Receipt {
            head: self.git_line(&["rev-parse", "HEAD"]).unwrap_or_default(),
            is_committed: self
                .git_line(&["--no-optional-locks", "status", "--porcelain"])
                .is_some_and(|status| status.is_empty()),
            files: judged.set.changes.iter().filter(|change| change.has_content()).count() as u64,
            unapproved: judged.verdict.objections().filter(|finding| !is_excepted(finding)).cloned().collect(),
            hosts: self
                .events("contact", since)?
                .iter()
                .filter_map(|it| it.part::<Vec<String>>("/hosts"))
                .flatten()
                .collect(),
            passed: self.commands_that_passed(&[])?,
            dependencies: self.new_dependencies(&judged.set)?,
            verdict: judged.verdict,
            exceptions,
            base,
            merge_base,
        })
    }

    /// What a deleted manifest had is not new, since that one may only have moved.
    pub fn new_dependencies(&self, branch: &ChangeSet) -> Result<Vec<Dependency>> {
        let (mut added, mut moved) = (Vec::new(), HashSet::new());
        for Change { path, before, after, .. } in &branch.changes {
            let Some(ecosystem) = cofferdam_gate::ecosystem_of(path) else { continue };
            let names = |entry: &Option<Entry>| -> Result<BTreeSet<String>> {
                let Some(Entry::File { digest, .. }) = entry else { return Ok(BTreeSet::new()) };
                let manifest = ecosystem.read(&path.to_str_lossy(), &cofferdam_code::decode(&self.store.read(digest)?));
                Ok(manifest.unwrap_or_default().dependencies)
            };
            let old = names(before)?;
            added.extend(names(after)?.difference(&old).map(|name| ((ecosystem, name.clone()), path)));
            moved.extend(old.into_iter().filter(|_| after.is_none()).map(|name| (ecosystem, name)));
        }
        added.retain(|(package, _)| !moved.contains(package));
        let listed = added.into_iter().map(|((_, name), path)| Dependency {
            name: cofferdam_gate::redact(&name).into_owned(),
            manifest: path.to_string(),
        });
        Ok(listed.collect())
    }

    /// Those about a file of the branch, however old, since a rebase moves the merge base past them. Those about no
    /// file count from `since`.
    fn exceptions(&self, branch: &ChangeSet, since: i64) -> Result<Vec<Exception>> {
        let mut approved = self.ledger()?.escalations_since(0)?;
        approved.retain(|it| it.ruling.as_ref().is_some_and(|ruling| ruling.answer == Answer::Approved));
        let (mut exceptions, mut listed) = (Vec::new(), HashSet::new());
        for escalation in approved.iter().rev() {
            let Escalation { id, verdict, why, ruling: Some(ruling), .. } = escalation else { continue };
            let seen = self.judged_change(escalation)?;
            for finding in verdict.objections() {
                let version = |set: &ChangeSet| {
                    let change = set.changes.iter().find(|change| Some(&change.path) == finding.path.as_ref());
                    change.map(|change| change.after.as_ref().map(|entry| entry.digest().copied()))
                };
                let (now, is_same) = (version(branch), version(branch) == version(&seen));
                let is_recent = ruling.at >= since;
                let belongs =
                    if version(&seen).is_some() { now.is_some() && (is_same || is_recent) } else { is_recent };
                let subject = finding.path.as_ref().map_or_else(|| verdict.action.summary.clone(), RepoPath::to_string);
                if belongs && listed.insert((&finding.rule, subject.clone())) {
                    exceptions.push(Exception {
                        id: id.clone(),
                        rule: finding.rule.clone(),
                        subject,
                        by: ruling.by.clone(),
                        at: timestamp(ruling.at),
                        why: why.clone(),
                        note: ruling.note.clone(),
                        is_changed_since: !is_same,
                    });
                }
            }
        }
        exceptions.reverse();
        Ok(exceptions)
    }

    fn events(&self, kind: &str, since: i64) -> Result<Vec<Event>> {
        let (filter, mut events) =
            (Filter { kind: Some(kind.to_owned()), since: Some(since), ..Filter::default() }, Vec::new());
        self.each_event(&filter, |event| {
            events.push(event);
            ControlFlow::Continue(())
        })?;
        Ok(events)
    }
}
