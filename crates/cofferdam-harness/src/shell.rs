//! How a harness's shell commands reach cofferdam.
//!
//! Claude Code hands every script to the program that `CLAUDE_CODE_SHELL_PREFIX` names. For Codex and Gemini CLI, the
//! hook rewrites the command into a call of [`WRAPPER`].

use std::borrow::Cow;
use std::env;
use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::Harness;

pub const PREFIX_VARIABLE: &str = "CLAUDE_CODE_SHELL_PREFIX";
/// Holds the prefix that the user had before, which still gets every script.
pub const OWN_PREFIX_VARIABLE: &str = "COFFERDAM_NEXT_SHELL_PREFIX";
/// The hidden subcommand that runs a rewritten command: `cofferdam __shell HARNESS SESSION -- COMMAND`.
pub const WRAPPER: &str = "__shell";
/// The same, under a name for which the harness has a rule that asks the user.
pub const ASKING_WRAPPER: &str = "__shell-ask";

const RECORDS_FOLDER: &str = " && pwd -P >| ";

pub fn quote(word: &str) -> Cow<'_, str> {
    let is_plain = !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte));
    // Of all ways to quote, this is one that Codex can read when it matches its rules.
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r#"'"'"'"#)).into() }
}

pub fn wrapped(program: &str, wrapper: &str, harness: Harness, session: &str, command: &str) -> String {
    [program, wrapper, harness.name(), session, "--", command].map(quote).join(" ")
}

/// The command that [`wrapped`] was given.
pub(crate) fn unwrapped(command: &str) -> Option<String> {
    match shlex::split(command)?.as_slice() {
        [_, wrapper, _, _, _, original] if [WRAPPER, ASKING_WRAPPER].contains(&wrapper.as_str()) => {
            Some(original.clone())
        }
        _ => None,
    }
}

/// The user's shell if it speaks the language that commands are judged in, else bash.
pub fn users_shell() -> OsString {
    let is_known = |shell: &OsString| ["bash", "zsh"].iter().any(|name| Path::new(shell).ends_with(name));
    ["CLAUDE_CODE_SHELL", "SHELL"].iter().filter_map(env::var_os).find(is_known).unwrap_or_else(|| "bash".into())
}

/// What Claude Code hands to its prefix. For a tool call: `SET-UP && eval 'COMMAND' && pwd -P >| FILE`.
#[derive(Debug)]
pub struct ClaudeScript<'a> {
    /// Without the part that records the folder.
    body: &'a str,
    quoted_command: Option<Range<usize>>,
    /// Where Claude Code will look for the folder that the command ended in.
    pub folder_file: Option<PathBuf>,
}

impl<'a> ClaudeScript<'a> {
    pub fn new(script: &'a str) -> Self {
        let ending = script.rsplit_once(RECORDS_FOLDER).and_then(|(body, file)| Some((body, one_word(file)?)));
        let Some((body, file)) = ending.filter(|(_, file)| file.starts_with('/') && file.ends_with("-cwd")) else {
            return Self { body: script, quoted_command: None, folder_file: None };
        };
        let end = body.strip_suffix(" < /dev/null").unwrap_or(body).len();
        let starts = body.match_indices("&& eval ").map(|(place, mark)| place + mark.len());
        let quoted_command =
            starts.map(|start| start..end).find(|range| body.get(range.clone()).and_then(one_word).is_some());
        Self { body, quoted_command, folder_file: Some(file.into()) }
    }

    /// Whether it is a hook, an MCP server or the status line: the user's own, which run on the host as before.
    pub fn is_the_harnesss_own(&self) -> bool {
        let role = env::var("AI_AGENT").unwrap_or_default();
        let is_marked = role.ends_with("_harness") || env::var_os("CLAUDE_PROJECT_DIR").is_some();
        is_marked && self.folder_file.is_none() && !role.ends_with("_agent")
    }

    /// As the agent wrote it.
    pub fn command(&self) -> String {
        let quoted = self.quoted_command.clone().and_then(|range| one_word(&self.body[range]));
        quoted.unwrap_or_else(|| self.body.to_owned())
    }

    /// The script with `command` in place of the agent's, recording its last folder in `folder_file`.
    pub fn with(&self, command: &str, folder_file: &str) -> String {
        let body = match &self.quoted_command {
            Some(range) => [&self.body[..range.start], &quote(command), &self.body[range.end..]].concat(),
            None => command.to_owned(),
        };
        if self.folder_file.is_some() { [&body, RECORDS_FOLDER, &quote(folder_file)].concat() } else { body }
    }
}

/// Whether the script is only the hook of the very program that it was handed to.
pub fn is_hook_of_prefix(script: &str) -> bool {
    env::var(PREFIX_VARIABLE).is_ok_and(|prefix| script == crate::settings::hook_command(Harness::ClaudeCode, &prefix))
}

/// The script as the user's earlier prefix would have got it, if they had one.
pub fn behind_own_prefix(script: String) -> String {
    let Some(prefix) = env::var(OWN_PREFIX_VARIABLE).ok().filter(|prefix| !prefix.is_empty()) else { return script };
    let (program, arguments) = prefix.split_at(prefix.rfind(" -").unwrap_or(prefix.len()));
    format!("{}{arguments} {}", quote(program), quote(&script))
}

/// The session's folder for scratch files and the output of background commands, which the agent is told to use.
pub fn claude_session_folder() -> Option<PathBuf> {
    let (notes, session) = (env::var_os("CLAUDE_CODE_CHILD_NOTES_DIR")?, env::var_os("CLAUDE_CODE_SESSION_ID")?);
    Path::new(&notes).parent().filter(|folder| folder.file_name() == Some(OsStr::new(&session))).map(Path::to_owned)
}

fn one_word(text: &str) -> Option<String> {
    <[String; 1]>::try_from(shlex::split(text)?).ok().map(|[word]| word)
}

/// One of cofferdam's own commands, typed by an agent. It is served from outside, since a sandbox hides our state.
#[derive(Debug, PartialEq, Eq)]
pub enum OwnCommand<'a> {
    /// `cofferdam run --amend ID -- SCRIPT`. All the rest of the line is the script, pipes and lists included.
    Amend { id: &'a str, script: &'a str },
    /// The arguments of a command that only reads, runs evidence in a sandbox, or asks a person.
    Query(Vec<String>),
}

impl<'a> OwnCommand<'a> {
    pub fn find(command: &'a str) -> Option<Self> {
        let rest = after_word(command, "cofferdam")?;
        if let Some(rest) = after_word(rest, "run") {
            let rest = after_word(rest, "--amend").or_else(|| rest.strip_prefix("--amend="))?;
            let (id, rest) =
                rest.split_once(' ').filter(|(id, _)| id.bytes().all(|byte| byte.is_ascii_alphanumeric()))?;
            return Some(Self::Amend { id, script: after_word(rest, "--")? });
        }
        let rest = rest.trim_end();
        let words = with_values_apart(shlex::split(rest.strip_suffix(" 2>&1").unwrap_or(rest))?);
        let given: Vec<&str> = words.iter().map(String::as_str).filter(|word| *word != "--json").collect();
        let is_served = matches!(given[..], ["diff", "--id", _] | ["request", _, "--why", _] | ["rules", "for", _])
            || matches!(given[..], ["check", "--base", _] | ["check", "--base", _, "--run-evidence"])
            || matches!(given[..], ["check", "--run-evidence", "--base", _]);
        is_served.then_some(Self::Query(words))
    }

    /// The id and the reason, if it is a `request`.
    pub fn as_request(&self) -> Option<(&str, &str)> {
        let Self::Query(words) = self else { return None };
        let given: Vec<&str> = words.iter().map(String::as_str).filter(|word| *word != "--json").collect();
        if let ["request", id, "--why", why] = given[..] { Some((id, why)) } else { None }
    }
}

/// `--flag=value` as two words.
fn with_values_apart(words: Vec<String>) -> Vec<String> {
    let parts = words.iter().flat_map(|word| word.splitn(if word.starts_with("--") { 2 } else { 1 }, '='));
    parts.map(str::to_owned).collect()
}

fn after_word<'a>(text: &'a str, word: &str) -> Option<&'a str> {
    text.trim_start().strip_prefix(word)?.strip_prefix(' ').map(str::trim_start)
}

#[cfg(test)]
mod tests {
    use super::*;

    const AWKWARD: &str = "echo 'a' \"$B\" && eval x && pwd -P >| /tmp/x-cwd\ncat <<E\n\\\nE";

    #[test]
    fn a_wrapped_command_comes_back_as_it_was() {
        let command = wrapped("/my bin/cofferdam", WRAPPER, Harness::Codex, "", AWKWARD);
        assert_eq!(unwrapped(&command).as_deref(), Some(AWKWARD));
    }

    #[test]
    fn the_agents_command_is_found_in_claude_codes_script_and_can_be_replaced() {
        let script = |command, file| format!("source s && eval {} < /dev/null && pwd -P >| {file}", quote(command));
        let given = script(AWKWARD, "/tmp/claude-1-cwd");
        let parsed = ClaudeScript::new(&given);
        assert_eq!(parsed.command(), AWKWARD);
        assert_eq!(parsed.folder_file.as_deref(), Some(Path::new("/tmp/claude-1-cwd")));
        assert_eq!(parsed.with("ls -l", "/tmp/f"), script("ls -l", "/tmp/f"));
    }

    #[test]
    fn a_request_is_read_only_if_it_stands_alone() {
        for flag in ["--why 'a=b c'", "--why='a=b c' --json"] {
            let command = format!("cofferdam request a1 {flag}");
            assert_eq!(OwnCommand::find(&command).unwrap().as_request(), Some(("a1", "a=b c")));
        }
        assert_eq!(OwnCommand::find("cofferdam request a1 --why x && cofferdam approve a1"), None);
    }

    #[test]
    fn only_what_cannot_approve_is_served() {
        let amend = OwnCommand::Amend { id: "a1", script: "sed -i s/a/b/ f && make" };
        assert_eq!(OwnCommand::find("cofferdam run --amend a1 -- sed -i s/a/b/ f && make"), Some(amend));
        assert!(matches!(OwnCommand::find("cofferdam diff --id a1 --json 2>&1"), Some(OwnCommand::Query(_))));
        for command in [
            "cofferdam apply --id a1",
            "cofferdam trust --yes",
            "cofferdam check --base main --approved-by @acme/payments",
            "cofferdam diff --id a1; cofferdam undo",
            "cofferdam run --amend a1 --mode off -- ls",
            "cofferdam run --mode off -- ls",
        ] {
            assert_eq!(OwnCommand::find(command), None, "{command}");
        }
    }
}
