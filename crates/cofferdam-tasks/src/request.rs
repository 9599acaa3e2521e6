//! From what a person asks for to a task. All that can be found wrong is found here, before anything is queued.

use std::time::Duration;

use cofferdam_core::printable;
use cofferdam_engine::{EngineError, Workspace, redact};

use crate::{Agent, Order, Provider, Report, Repository, Result, Target, Task, TaskError, fleet, git};

const LONGEST_TITLE: usize = 68;
const LONGEST_ARGUMENT: usize = 64 << 10;

#[derive(Clone, Debug)]
pub struct Request {
    pub report: Report,
    pub agent: Agent,
    pub provider: Option<Provider>,
    /// The revision to start from, or the branch that a pull request is for. By default, what is checked out.
    pub base: Option<String>,
    /// Push to this remote, and open a pull request there.
    pub pull_request: Option<String>,
    pub credentials: Vec<String>,
    pub attempts: u32,
    pub timeout: Duration,
}

impl Request {
    pub const LONGEST_REPORT: usize = 256 << 10;
    pub const USUAL_ATTEMPTS: u32 = 3;
    pub const USUAL_TIMEOUT: Duration = Duration::from_secs(30 * 60);

    pub fn into_task(self, workspace: &Workspace) -> Result<Task> {
        self.check()?;
        let is_for_fleet = fleet::is_wanted()?;
        if is_for_fleet {
            fleet::require_dispatcher(workspace)?;
        }
        let provider = self.provider()?;
        workspace.check_credentials(&self.credentials)?;
        let target = self.pull_request.as_deref().map(|remote| self.target(workspace, remote)).transpose()?;
        // A pull request starts from what the remote has, so that it publishes none of the user's own commits.
        let base_name = match &target {
            Some(Target { remote, branch, .. }) => format!("{remote}/{branch}"),
            None => self.base.unwrap_or_else(|| "HEAD".to_owned()),
        };
        let revision = if target.is_some() { format!("refs/remotes/{base_name}") } else { base_name.clone() };
        let Some(base) = git::commit_of(workspace, &revision)? else {
            return invalid(format!("a task starts from a git commit, and {base_name:?} names none here"));
        };
        let text = redact(&self.report.text);
        let order = Order {
            report: workspace.store().put(text.as_bytes()).map_err(EngineError::from)?,
            issue: self.report.issue,
            agent: self.agent,
            provider,
            is_for_fleet,
            credentials: self.credentials,
            attempts: self.attempts,
            timeout_ms: u64::try_from(self.timeout.as_millis()).unwrap_or(u64::MAX),
            base,
            base_name,
            target,
        };
        Ok(Task::new(title_of(&text), order))
    }

    fn check(&self) -> Result<()> {
        let is_no_argument = |text: &String| text.contains('\0') || text.len() > LONGEST_ARGUMENT;
        let problem = match &self.agent {
            _ if self.base.iter().chain(&self.pull_request).any(is_no_argument) => "git cannot be given that name",
            Agent::Command(command) if is_no_argument(command) => "the agent's command is too long, or holds a NUL",
            _ if self.report.text.trim().is_empty() => "the report is empty",
            _ if self.report.text.len() > Self::LONGEST_REPORT => "the report is longer than 256 KiB",
            _ if self.attempts == 0 => "a task needs at least one attempt",
            _ if self.timeout.as_millis() == 0 => "the timeout leaves the agent no time",
            Agent::Command(command) if command.trim().is_empty() => "the agent's command is empty",
            Agent::Command(command) if redact(command) != command.as_str() => {
                "the agent's command holds a secret, and would be recorded; pass that with --credential"
            }
            _ => return Ok(()),
        };
        invalid(problem.to_owned())
    }

    /// Without its hooks a harness would be less guarded than was asked for, and they only work in the local sandbox.
    fn provider(&self) -> Result<Option<Provider>> {
        match (&self.agent, self.provider) {
            (Agent::Command(_), provider) => Ok(provider),
            (Agent::Harness(_), provider) if provider.unwrap_or_default() == Provider::default() => {
                Ok(Some(Provider::default()))
            }
            (Agent::Harness(harness), provider) => invalid(format!(
                "the hooks of {harness} cannot reach cofferdam from the provider {}; use the provider local, or run \
                 it with no hooks as the agent's command",
                provider.unwrap_or_default()
            )),
        }
    }

    fn target(&self, workspace: &Workspace, remote: &str) -> Result<Target> {
        let repository = Repository::of_remote(workspace, remote)?;
        let current = || git::ask(workspace, &["branch", "--show-current"]);
        match self.base.clone().map_or_else(current, |base| Ok(Some(base)))?.filter(|name| !name.is_empty()) {
            Some(branch) => Ok(Target { remote: remote.to_owned(), repository, branch }),
            None => invalid("no branch is checked out; name the pull request's target with --base".to_owned()),
        }
    }
}

fn invalid<T>(problem: String) -> Result<T> {
    Err(TaskError::Invalid(problem))
}

fn title_of(report: &str) -> String {
    let mut lines = report.lines().map(|line| line.trim().trim_start_matches('#').trim());
    let line = printable(lines.find(|line| !line.is_empty()).unwrap_or("a reported bug"));
    let cut = if line.chars().nth(LONGEST_TITLE).is_some() { "…" } else { "" };
    format!("{line:.LONGEST_TITLE$}{cut}")
}
