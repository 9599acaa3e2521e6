//! The branch, its receipt and its pull request. Each is looked for before it is made, so a retry makes no second one.

use std::collections::BTreeSet;
use std::fs::File;
use std::ops::ControlFlow;
use std::time::Duration;

use cofferdam_core::{ChangeSet, Finding, Verdict, printable};
use cofferdam_engine::review::Escalation;
use cofferdam_engine::traces::{Exception, Filter, Receipt, markdown, timestamp};

use super::{Next, Run};
use crate::error::Doing;
use crate::forge::{Forge, PullRequest};
use crate::job::{self, Waited};
use crate::{Failure, Result, Step, Target, TaskError, git};

const LONGEST_PUSH: Duration = Duration::from_secs(30);
/// GitHub takes 65,536 characters.
const LONGEST_RECEIPT: usize = 60_000;

impl Run<'_> {
    pub(super) fn commit(&mut self) -> Result<Next, Failure> {
        let (branch, order) = (self.task.own_branch(), &self.task.order);
        let set: ChangeSet = self.parsed(self.task.progress.change.as_ref())?;
        let commit = match git::commit_of(self.workspace, &format!("refs/heads/{branch}"))? {
            Some(made_before) => made_before,
            None => {
                let issue = order.issue.as_ref().map(|issue| format!("Report: {issue}\n")).unwrap_or_default();
                let message = format!("{}\n\n{issue}Task: {}\n", self.subject(), self.task.id);
                self.sandbox.commit_to_new_branch(&branch, &order.base, &set, &message)?
            }
        };
        let next = if order.target.is_some() { Step::Publish } else { Step::CleanUp };
        self.keep("receipt", &markdown::receipt(&self.receipt(&set, &commit)?))?;
        self.driver.note("committed", format!("{commit:.10} on {branch}"));
        (self.task.branch, self.task.commit) = (Some(branch), Some(commit));
        Ok(Next::Step(next))
    }

    pub(super) fn publish(&mut self) -> Result<Next, Failure> {
        let task = self.task.clone();
        if let (Some(target), Some(branch), Some(commit)) = (&task.order.target, &task.branch, &task.commit) {
            let forge = Forge::of(&target.repository)?;
            self.push(target, branch, commit)?;
            let receipt =
                task.artefacts.get("receipt").map(|digest| self.text(digest)).transpose()?.unwrap_or_default();
            let issue = task.order.issue.as_ref().map(|issue| format!("Fixes {issue}\n\n")).unwrap_or_default();
            let author = format!("Made by an agent, in the cofferdam task {}.", markdown::code(&task.id));
            let body = format!("{issue}{author}\n\n{}", whole_lines(&receipt));
            let request = PullRequest { title: &self.subject(), head: branch, base: &target.branch, body: &body };
            let url = forge.open_once(&request)?;
            self.driver.note("published", url.clone());
            self.task.pull_request = Some(url);
        }
        Ok(Next::Step(Step::CleanUp))
    }

    fn subject(&self) -> String {
        format!("Fix: {}", self.task.title)
    }

    /// Pushes the commit that was judged, whatever has become of the branch.
    fn push(&mut self, target: &Target, branch: &str, commit: &str) -> Result<()> {
        let path = self.sandbox.private_file("push.log");
        let mut git = self.workspace.git_command();
        git.args(["push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", "--", &target.remote]);
        git.arg(format!("{commit}:refs/heads/{branch}")).env("GIT_TERMINAL_PROMPT", "0");
        let child = File::create(&path).and_then(|log| git.stdout(log.try_clone()?).stderr(log).spawn());
        let said = match job::wait(child.doing("run git")?, LONGEST_PUSH, self.driver)? {
            Waited::Exited(status) if status.success() => return Ok(()),
            Waited::Exited(_) => File::open(path).and_then(|mut log| job::tail(&mut log)).doing("read git's output")?,
            Waited::TimedOut => format!("it took longer than {}", humantime::format_duration(LONGEST_PUSH)),
            Waited::Interrupted => "it was interrupted".to_owned(),
        };
        Err(TaskError::Git { action: "push", said: format!("{:.1000}", printable(said.trim())) })
    }

    fn receipt(&self, set: &ChangeSet, commit: &str) -> Result<Receipt> {
        let verdict: Verdict = self.parsed(self.task.artefacts.get("verdict"))?;
        let approved = self.task.escalation.as_ref().map(|id| self.workspace.escalation(id)).transpose()?;
        let exception = |finding| exception(approved.as_ref()?, finding);
        let mut hosts = BTreeSet::new();
        let session = Some(self.sandbox.name().to_owned());
        self.workspace.each_event(
            &Filter { kind: Some("contact".to_owned()), session, ..Filter::default() },
            |event| {
                hosts.extend(event.part::<Vec<String>>("/hosts").unwrap_or_default());
                ControlFlow::Continue(())
            },
        )?;
        Ok(Receipt {
            base: self.task.order.base_name.clone(),
            merge_base: self.task.order.base.clone(),
            head: commit.to_owned(),
            is_committed: true,
            files: set.changes.iter().filter(|change| change.has_content()).count() as u64,
            exceptions: verdict.objections().filter_map(exception).collect(),
            unapproved: Vec::new(),
            passed: self.sandbox.commands_that_passed(set)?,
            dependencies: self.workspace.new_dependencies(set)?,
            verdict: verdict.clone(),
            hosts,
        })
    }
}

fn exception(approved: &Escalation, finding: &Finding) -> Option<Exception> {
    let ruling = approved.ruling.as_ref()?;
    Some(Exception {
        id: approved.id.clone(),
        rule: finding.rule.clone(),
        subject: finding.path.as_ref().map_or_else(|| approved.verdict.action.summary.clone(), ToString::to_string),
        by: ruling.by.clone(),
        at: timestamp(ruling.at),
        why: approved.why.clone(),
        note: ruling.note.clone(),
        is_changed_since: false,
    })
}

/// A cut within a line could leave a code span open.
fn whole_lines(receipt: &str) -> String {
    if receipt.len() <= LONGEST_RECEIPT {
        return receipt.to_owned();
    }
    let start = &receipt[..receipt.floor_char_boundary(LONGEST_RECEIPT)];
    format!(
        "{}\n\nThe rest is in the task's `receipt` artefact.\n",
        start.rsplit_once('\n').map_or("", |(lines, _)| lines)
    )
}
