//! Runs one command in a sandbox.

mod conclude;
mod entry;
mod service;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use cofferdam_core::{Action, Verdict};
use cofferdam_gate::Globs;
use cofferdam_policy::{Credential, Endpoint, HostPattern};
use cofferdam_sandbox::{Bind, Command, Ending, launch_unconfined};

use crate::decide::{OnHost, UNSANDBOXED};
use crate::evidence::Witness;
use crate::provider::Provider;
use crate::workspace::new_id;
use crate::{EngineError, Result, Sandbox, Staging};

const LONGEST_RECORDED_COMMAND: usize = 2000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Staged,
    /// Writes go straight to the workspace, unjudged.
    WorkspaceWrite,
    ReadOnly,
    /// No sandbox at all.
    Off,
}

/// A command with a stage of its own, which lands at once if it is allowed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Transaction {
    New,
    /// On top of the change that is kept under this id.
    Amending(String),
}

#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    pub words: Vec<OsString>,
    /// The working folder, with no link in it.
    pub folder: PathBuf,
    pub mode: Mode,
    /// By default the local one, or for an amendment the strongest that its sandbox has used.
    pub provider: Option<Provider>,
    pub transaction: Option<Transaction>,
    pub scope: Vec<String>,
    /// Reachable while the command runs.
    pub allowed_hosts: Vec<HostPattern>,
    pub timeout: Option<Duration>,
    /// The sandbox's processes are ended this long from now.
    pub ttl: Option<Duration>,
    pub clone: bool,
    /// Judge the stage even if nothing is to land.
    pub wants_verdict: bool,
    /// What the record shows in place of `words`, which may wrap it.
    pub shown_as: Option<String>,
    pub furnishings: Furnishings,
}

/// What one command gets beyond the policy, because a harness needs it.
#[derive(Clone, Debug, Default)]
pub struct Furnishings {
    pub(crate) binds: Vec<Bind>,
    pub(crate) caches: Vec<PathBuf>,
    pub(crate) variables: Vec<(String, String)>,
    pub(crate) credentials: Vec<Credential>,
    pub(crate) routes: Vec<(Endpoint, Endpoint)>,
    /// If set, it gets less instead: of the hosts that are allowed, only these.
    pub(crate) only_hosts: Option<Vec<HostPattern>>,
}

#[derive(Debug)]
pub struct RunReport {
    pub ending: Ending,
    /// Present for a transaction that changed something, and whenever one was asked for.
    pub verdict: Option<Verdict>,
    /// The id of a transaction that did not land.
    pub kept: Option<String>,
    pub notices: Vec<String>,
    /// What the network did not let through, in words.
    pub refusals: Vec<String>,
}

impl RunReport {
    pub(crate) fn blocked(verdict: Verdict) -> Self {
        let ending = Ending::NotStarted(rustix::io::Errno::PERM.raw_os_error());
        Self { ending, verdict: Some(verdict), kept: None, notices: Vec::new(), refusals: Vec::new() }
    }

    /// The verdict that kept the command from starting, if one did.
    pub fn blocked_by(&self) -> Option<&Verdict> {
        self.verdict.as_ref().filter(|verdict| verdict.action.kind == UNSANDBOXED && !verdict.allows())
    }
}

impl Sandbox<'_> {
    /// The command gets this process's streams, terminal and signals. This process must have no threads.
    pub fn run(&self, options: &RunOptions) -> Result<RunReport> {
        options.check()?;
        let notices = self.workspace.policy()?.notices.clone();
        let is_new_transaction = options.mode == Mode::Staged && options.transaction == Some(Transaction::New);
        let mut report = match (options.mode, &options.transaction) {
            _ if is_new_transaction
                && options.is_local()
                && let Some(listed) = self.workspace.unsandboxed(options)? =>
            {
                match listed {
                    OnHost::Runs(words) => run_on_host(&RunOptions { words, ..options.clone() })?,
                    OnHost::Blocked(verdict) => RunReport::blocked(*verdict),
                }
            }
            (Mode::Off, _) => run_on_host(options)?,
            (_, Some(Transaction::Amending(id))) => {
                let kept = self.workspace.kept(id)?;
                let provider = options.provider.or_else(|| Some(Provider::strongest_used(&kept.sandbox)));
                kept.sandbox.run_on(Some(&kept), &RunOptions { provider, ..options.clone() })?
            }
            (mode, transaction) => {
                if options.clone {
                    self.make_clone()?;
                }
                let staging = match (mode, transaction) {
                    (Mode::WorkspaceWrite, _) => None,
                    (_, Some(_)) => Some(self.begin_transaction()?),
                    (_, None) => Some(self.staging()?),
                };
                self.run_on(staging.as_ref(), options)?
            }
        };
        if options.wants_verdict && report.verdict.is_none() {
            let verdict = Verdict::new(new_id(), Action::new("shell", options.command_line()), Vec::new());
            report.verdict = Some(verdict);
        }
        report.notices.splice(0..0, notices);
        report.notices.extend(self.workspace.take_notes(&self.workspace.context(Some(&self.name), None)));
        Ok(report)
    }

    pub(crate) fn run_on(&self, staging: Option<&Staging<'_>>, options: &RunOptions) -> Result<RunReport> {
        let enter = || Ok((Witness::before(self, staging, options)?, self.enter(staging, options)?));
        let (witness, mut entered) = enter().inspect_err(|_: &EngineError| {
            if let (Some(staging), Some(Transaction::New)) = (staging, &options.transaction) {
                let _ = staging.stage.remove();
            }
        })?;
        let outcome = entered.wait(options.timeout, staging)?;
        if let Some(witness) = witness {
            let failure = |error| Some(format!("this run could not be recorded as evidence: {error}"));
            entered.notices.extend(witness.after(&outcome.ending).unwrap_or_else(failure));
        }
        let has_expired = || self.settings().is_ok_and(|it| it.expires.is_some_and(|end| end <= SystemTime::now()));
        if matches!(outcome.ending, Ending::Signalled(_)) && has_expired() {
            entered.notices.push("the sandbox has expired, which ended the command".to_owned());
        }
        let (refusals, contacts) = entered.keeper.traffic();
        let mut report = entered.conclude(outcome, staging, options)?;
        if !contacts.is_empty()
            && let Err(error) = self.record_contacts(&contacts, &options.command_line())
        {
            report.notices.push(error.to_string());
        }
        if !refusals.is_empty() {
            let context = self.workspace.context(Some(&self.name), Some(&options.command_line()));
            // The command's own outcome stands, whatever becomes of the record.
            report.refusals =
                self.workspace.account_for(refusals, &context).unwrap_or_else(|error| vec![error.to_string()]);
        }
        Ok(report)
    }
}

impl Staging<'_> {
    /// Runs a shell command on this stage, from the workspace's top. What it writes is neither judged nor landed.
    pub(crate) fn run_aside(&self, command: &str) -> Result<Ending> {
        let options = RunOptions {
            words: ["/bin/sh", "-c", command].map(OsString::from).into(),
            folder: self.sandbox.workspace.root().to_owned(),
            provider: Some(Provider::strongest_used(&self.sandbox)),
            ..RunOptions::default()
        };
        let mut entered = self.sandbox.enter(Some(self), &options)?;
        let ending = entered.wait(None, None)?.ending;
        drop(entered.running);
        entered.keeper.part(crate::keeper::Parting::default());
        Ok(ending)
    }
}

impl RunOptions {
    fn is_local(&self) -> bool {
        self.provider.unwrap_or_default() == Provider::Local
    }

    fn check(&self) -> Result<()> {
        if self.mode == Mode::Off && !self.is_local() {
            return Err(EngineError::Refused("--provider needs a sandbox, and this mode has none".to_owned()));
        }
        Globs::new(&self.scope)?;
        let is_direct = matches!(self.mode, Mode::Off | Mode::WorkspaceWrite);
        let needs_stage = [
            (self.transaction.is_some(), "--apply and --amend need"),
            (!self.scope.is_empty(), "--scope needs"),
            (self.clone, "--clone needs"),
        ];
        match needs_stage.iter().find(|(is_given, _)| *is_given && is_direct) {
            Some((_, what)) => {
                Err(EngineError::Refused(format!("{what} a stage, and in this mode writes are not staged")))
            }
            None => Ok(()),
        }
    }

    /// For the record: as a shell would take it, and without secrets.
    pub(crate) fn command_line(&self) -> String {
        let is_plain =
            |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./:=+,@%".contains(c));
        let quote = |word: &OsString| match word.to_string_lossy() {
            word if is_plain(&word) => word.into_owned(),
            word => format!("'{}'", word.replace('\'', r"'\''")),
        };
        let line = self.shown_as.clone().unwrap_or_else(|| self.words.iter().map(quote).collect::<Vec<_>>().join(" "));
        let mut line = cofferdam_gate::redact(&line).into_owned();
        if line.len() > LONGEST_RECORDED_COMMAND {
            line.truncate(line.floor_char_boundary(LONGEST_RECORDED_COMMAND));
            line.push('…');
        }
        line
    }
}

fn run_on_host(options: &RunOptions) -> Result<RunReport> {
    let command = Command {
        words: options.words.clone(),
        environment: std::env::vars_os().collect(),
        folder: options.folder.clone(),
        ..Command::default()
    };
    let ending = launch_unconfined(&command)?.wait(options.timeout)?.ending;
    Ok(RunReport { ending, verdict: None, kept: None, notices: Vec::new(), refusals: Vec::new() })
}
