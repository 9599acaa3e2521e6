//! Claude Code's permission prompt, and who answered it.
//!
//! That a call ran proves no yes: a `PermissionRequest` hook can accept it, and later hooks can't tell. Only the
//! transcript says who did, in a line that is written once the call's own hooks have ended.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Harness, Payload};

/// A headless run has this at 0, also when a program answers its prompts.
const ATTENDED_VARIABLE: &str = "CLAUDE_CODE_SESSION_ATTENDED";
const MODES_THAT_ASK: [&str; 5] = ["default", "manual", "acceptEdits", "plan", "auto"];
const PERSON: [&str; 2] = ["user_temporary", "user_permanent"];

/// The prompt about one tool call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dialog {
    pub call: String,
    transcript: PathBuf,
    /// The transcript's length when it was raised.
    start: u64,
}

impl Payload {
    /// Whether it is known that no person would see an `ask`. A program might then accept it.
    pub(crate) fn is_unattended(&self) -> bool {
        self.fields.permission_mode.as_deref() == Some("dontAsk")
            || (is_set(ATTENDED_VARIABLE, "0") && is_set("CLAUDE_CODE_ENTRYPOINT", "sdk-cli"))
    }

    /// The prompt that an `ask` would raise, if a person is there to see it.
    pub fn dialog(&self) -> Option<Dialog> {
        let has_person = self.harness == Harness::ClaudeCode
            && is_set(ATTENDED_VARIABLE, "1")
            && MODES_THAT_ASK.contains(&self.fields.permission_mode.as_deref()?)
            // A subagent has a transcript of its own.
            && self.fields.agent_id.is_none();
        let transcript = self.transcript().filter(|_| has_person)?.canonicalize().ok()?;
        let start = fs::metadata(&transcript).ok()?.len();
        Some(Dialog { call: self.call_id()?.to_owned(), transcript, start })
    }
}

fn is_set(variable: &str, value: &str) -> bool {
    std::env::var_os(variable).is_some_and(|found| found == value)
}

impl Dialog {
    pub fn transcript(&self) -> &Path {
        &self.transcript
    }

    /// `None` while the transcript has no result of the call.
    pub fn has_a_persons_yes(&self) -> Option<bool> {
        let mut file = File::open(&self.transcript).ok()?;
        file.seek(SeekFrom::Start(self.start)).ok()?;
        let lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
        let result = lines
            .filter_map(|line| serde_json::from_slice::<Value>(&line).ok())
            .find(|entry| entry["type"] == "user" && entry["message"]["content"][0]["tool_use_id"] == *self.call)?;
        let answer = &result["permissionDecision"];
        Some(answer["decision"] == "accept" && PERSON.iter().any(|source| answer["source"] == *source))
    }
}
