//! Runs an agent's shell command as a transaction.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use cofferdam_harness::shell::{self, ClaudeScript, OwnCommand};
use cofferdam_sandbox::Bind;
use cofferdam_stage::Folder;

use super::{Session, is_wrapped};
use crate::decide::OnHost;
use crate::error::Doing;
use crate::run::Furnishings;
use crate::workspace::new_id;
use crate::{Mode, Result, RunOptions, RunReport, Sandbox, Transaction};

const LONGEST_PATH: u64 = 4096;

pub enum AgentCommand<'a> {
    Plain(&'a str),
    /// With the set-up and book-keeping that Claude Code puts around it.
    Claude(&'a ClaudeScript<'a>),
}

/// What becomes of a script that Claude Code hands to its shell prefix.
pub enum Dispatch<'a> {
    /// The agent's command, with its session.
    Transaction(ClaudeScript<'a>, String),
    /// Cofferdam's own hook. Answering it in this process saves two others on every tool call.
    Hook,
    /// To be run as it is, with no sandbox of its own.
    Plain(Command),
}

impl<'a> Dispatch<'a> {
    pub fn of(text: &'a str) -> Self {
        let script = ClaudeScript::new(text);
        let (program, text) = if is_wrapped() {
            // All of Claude Code is in a sandbox already.
            (shell::users_shell(), text.to_owned())
        } else if !script.is_the_harnesss_own() {
            return Self::Transaction(script, env::var("CLAUDE_CODE_SESSION_ID").unwrap_or_default());
        } else if shell::is_hook_of_prefix(text) {
            return Self::Hook;
        } else {
            ("/bin/sh".into(), shell::behind_own_prefix(text.to_owned()))
        };
        let mut command = Command::new(program);
        command.arg("-c").arg(text);
        Self::Plain(command)
    }
}

pub enum Ran {
    Command(Box<RunReport>),
    /// It is a command of cofferdam's that agents may use. These are its arguments, for the caller to carry out.
    Query {
        workspace: PathBuf,
        words: Vec<String>,
    },
    /// It needed no work, and this is its output.
    Said(String),
}

impl Session {
    /// The hook has judged the command's text. This process must have no threads.
    pub fn run(&self, given: &AgentCommand<'_>, folder: PathBuf) -> Result<Ran> {
        let command = match given {
            AgentCommand::Plain(command) => (*command).to_owned(),
            AgentCommand::Claude(script) => script.command(),
        };
        if let Some(said) = self.reply_to_request(&command) {
            return Ok(Ran::Said(said));
        }
        let (command, transaction) = match OwnCommand::find(&command) {
            Some(OwnCommand::Query(mut words)) => {
                // The agent's own sandbox has its packages, and nothing of the user's.
                if words.iter().any(|word| word == "--run-evidence") {
                    words.extend(["--sandbox", Sandbox::AGENT].map(str::to_owned));
                }
                return Ok(Ran::Query { workspace: self.workspace.root().to_owned(), words });
            }
            Some(OwnCommand::Amend { id, script }) => (script, Transaction::Amending(id.to_owned())),
            None => (command.as_str(), Transaction::New),
        };
        let mut options = RunOptions { folder, shown_as: Some(command.to_owned()), ..RunOptions::default() };
        let sandbox = self.workspace.sandbox(Sandbox::AGENT)?;
        if transaction == Transaction::New
            && let Some(listed) = self.workspace.unsandboxed_line(command, &options)?
        {
            return Ok(Ran::Command(Box::new(match listed {
                OnHost::Runs(words) => sandbox.run(&RunOptions { words, mode: Mode::Off, ..options })?,
                OnHost::Blocked(verdict) => RunReport::blocked(*verdict),
            })));
        }
        options.transaction = Some(transaction);
        let report = match given {
            AgentCommand::Plain(_) => sandbox.run(&RunOptions { words: in_shell(command), ..options })?,
            AgentCommand::Claude(script) => self.run_for_claude(&sandbox, script, command, options)?,
        };
        if report.verdict.is_some() && report.kept.is_none() {
            self.memory.note_change()?;
        }
        Ok(Ran::Command(report.into()))
    }

    fn run_for_claude(
        &self,
        sandbox: &Sandbox<'_>,
        script: &ClaudeScript<'_>,
        command: &str,
        options: RunOptions,
    ) -> Result<RunReport> {
        let record = format!(".cofferdam-cwd-{}", new_id());
        let words = in_shell(&shell::behind_own_prefix(script.with(command, &format!("/tmp/{record}"))));
        let furnishings = Furnishings { binds: claudes_folders(), ..Furnishings::default() };
        let report = sandbox.run(&RunOptions { words, furnishings, ..options })?;
        if let Some(file) = &script.folder_file {
            carry_over(&self.workspace.shared_temp(), &record, file).doing("pass the working folder on")?;
        }
        Ok(report)
    }
}

fn in_shell(script: &str) -> Vec<OsString> {
    vec![shell::users_shell(), "-c".into(), script.into()]
}

/// Claude Code tells its agent to keep scratch files in one of these, and to read background output in the other.
fn claudes_folders() -> Vec<Bind> {
    let Some(session) = shell::claude_session_folder() else { return Vec::new() };
    let bind = |(name, is_writable)| {
        let folder = session.join(name);
        let _ = fs::create_dir(&folder);
        folder.is_dir().then(|| Bind { source: folder.clone(), target: folder, is_writable })
    };
    [("scratchpad", true), ("tasks", false)].into_iter().filter_map(bind).collect()
}

/// So that `cd` lasts. A command that failed has left no record.
fn carry_over(temp: &Path, record: &str, file: &Path) -> io::Result<()> {
    let Some((written, _)) = Folder::open(temp).ok().map(|temp| temp.file(record.as_bytes())).transpose()?.flatten()
    else {
        return Ok(());
    };
    let no_link = rustix::fs::OFlags::NOFOLLOW.bits() as i32;
    let mut copy = File::options().write(true).create(true).truncate(true).custom_flags(no_link).open(file)?;
    io::copy(&mut written.take(LONGEST_PATH), &mut copy)?;
    fs::remove_file(temp.join(record))
}
