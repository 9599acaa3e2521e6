//! The script in which Claude Code wraps an agent's command.

use std::env;
use std::ffi::OsStr;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::shell::quote;

const RECORDS_FOLDER: &str = " && pwd -P >| ";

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

/// The session's folder for scratch files and the output of background commands, which the agent is told to use.
pub fn claude_session_folder() -> Option<PathBuf> {
    let (notes, session) = (env::var_os("CLAUDE_CODE_CHILD_NOTES_DIR")?, env::var_os("CLAUDE_CODE_SESSION_ID")?);
    Path::new(&notes).parent().filter(|folder| folder.file_name() == Some(OsStr::new(&session))).map(Path::to_owned)
}

fn one_word(text: &str) -> Option<String> {
    <[String; 1]>::try_from(shlex::split(text)?).ok().map(|[word]| word)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::tests::AWKWARD;

    #[test]
    fn the_agents_command_is_found_in_claude_codes_script_and_can_be_replaced() {
        let script = |command, file| format!("source s && eval {} < /dev/null && pwd -P >| {file}", quote(command));
        let given = script(AWKWARD, "/tmp/claude-1-cwd");
        let parsed = ClaudeScript::new(&given);
        assert_eq!(parsed.command(), AWKWARD);
        assert_eq!(parsed.folder_file.as_deref(), Some(Path::new("/tmp/claude-1-cwd")));
        assert_eq!(parsed.with("ls -l", "/tmp/f"), script("ls -l", "/tmp/f"));
    }
}
