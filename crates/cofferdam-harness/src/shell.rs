//! How a harness's shell commands reach cofferdam.
//!
//! Claude Code hands every script to its prefix. For others, the hook rewrites the command into a call of [`WRAPPER`].

use std::borrow::Cow;
use std::env;
use std::ffi::OsString;
use std::path::Path;

use crate::Harness;
pub use crate::harnesses::claude_code::prefix::{
    OWN_PREFIX_VARIABLE, PREFIX_VARIABLE, behind_own_prefix, is_hook_of_prefix,
};
pub use crate::harnesses::claude_code::script::{ClaudeScript, claude_session_folder};

/// The hidden subcommand that runs a rewritten command: `cofferdam __shell HARNESS SESSION -- COMMAND`.
pub const WRAPPER: &str = "__shell";
/// The same, under a name for which the harness has a rule that asks the user.
pub const ASKING_WRAPPER: &str = "__shell-ask";

/// What that rule tells the user.
pub(crate) const WHY_IT_ASKS: &str = "One of your own rules asks about the command that this wraps.";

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
pub(crate) mod tests {
    use super::*;

    pub(crate) const AWKWARD: &str = "echo 'a' \"$B\" && eval x && pwd -P >| /tmp/x-cwd\ncat <<E\n\\\nE";

    #[test]
    fn a_wrapped_command_comes_back_as_it_was() {
        let command = wrapped("/my bin/cofferdam", WRAPPER, Harness::Codex, "", AWKWARD);
        assert_eq!(unwrapped(&command).as_deref(), Some(AWKWARD));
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
