//! What a hook receives.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::adapter::When;
use crate::{Event, Harness, HarnessError, Moment, Result};

const LARGEST: u64 = 64 << 20;

#[derive(Debug)]
pub struct Payload {
    pub(crate) harness: Harness,
    pub(crate) fields: Fields,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Fields {
    #[serde(alias = "event_type")]
    pub hook_event_name: String,
    session_id: Option<String>,
    #[serde(alias = "working_dir")]
    cwd: Option<PathBuf>,
    source: Option<Value>,
    prompt: Option<String>,
    message: Option<Value>,
    pub tool_name: Option<String>,
    pub tool_input: Option<Value>,
    tool_response: Option<Value>,
    error: Option<Value>,
    pub mcp_context: Option<Map<String, Value>>,
    transcript_path: Option<PathBuf>,
    tool_use_id: Option<String>,
    pub permission_mode: Option<String>,
    pub agent_id: Option<String>,
}

impl Harness {
    pub(crate) fn event_before_tool(self) -> &'static str {
        self.profile().events[0].0
    }

    /// What it would give its hook before running `command` in `folder`.
    pub fn payload_before(self, command: &str, folder: &Path) -> Value {
        let (event, input) = (self.event_before_tool(), json!({ "command": command }));
        json!({ "hook_event_name": event, "cwd": folder, "tool_name": "Bash", "tool_input": input })
    }
}

impl Payload {
    pub fn read(harness: Harness, source: impl Read) -> Result<Self> {
        let unreadable = |cause: &dyn ToString| HarnessError::Payload(cause.to_string());
        let mut bytes = Vec::with_capacity(8 << 10);
        source.take(LARGEST + 1).read_to_end(&mut bytes).map_err(|cause| unreadable(&cause))?;
        if bytes.len() as u64 > LARGEST {
            return Err(unreadable(&"it is larger than 64 MiB"));
        }
        // Serde would fill a struct from a list, too.
        if !bytes.trim_ascii_start().starts_with(b"{") {
            return Err(unreadable(&"it is no JSON object"));
        }
        Ok(Self { harness, fields: serde_json::from_slice(&bytes).map_err(|cause| unreadable(&cause))? })
    }

    /// Whether a tool waits for the answer. Only then may a failure be a refusal: at a stop, that would never end.
    pub fn holds_a_call(&self) -> bool {
        self.when() == Some(When::BeforeTool)
    }

    fn when(&self) -> Option<When> {
        self.harness.look_up(&self.fields.hook_event_name, |profile| profile.events)
    }

    pub fn call_id(&self) -> Option<&str> {
        self.fields.tool_use_id.as_deref()
    }

    pub fn transcript(&self) -> Option<&Path> {
        self.fields.transcript_path.as_deref()
    }

    /// Reads the files that an edit is about.
    pub fn event(&self) -> Result<Event> {
        let fields = &self.fields;
        let cwd = fields.cwd.clone().filter(|cwd| cwd.is_absolute());
        let mut cwd = cwd.ok_or_else(|| HarnessError::Payload("it names no absolute working folder".into()))?;
        cwd.extend(self.harness.adapter().folder_of_call(self).filter(|folder| !folder.is_empty()));
        let moment = match self.when() {
            Some(When::BeforeTool) => Moment::Before(self.call(&cwd, false)?),
            Some(When::AfterTool) => {
                let response = fields.tool_response.as_ref().or(fields.error.as_ref());
                Moment::After { call: self.call(&cwd, true)?, response: response.cloned().unwrap_or_default() }
            }
            Some(When::Start) => {
                let source = fields.source.as_ref().and_then(Value::as_str);
                Moment::Start { is_new: !matches!(source, Some("compact" | "clear")) }
            }
            Some(When::Prompt) => {
                let text = fields.prompt.as_deref().or(fields.message.as_ref().and_then(Value::as_str));
                text.filter(|text| !is_from_harness(text)).map_or(Moment::Other, |text| Moment::Prompt(text.to_owned()))
            }
            Some(When::Stop) => Moment::Stop,
            None => Moment::Other,
        };
        Ok(Event { session: fields.session_id.clone().unwrap_or_default(), cwd, moment })
    }
}

/// A harness passes a background task's output, and a hook's reason to keep working, through the prompt event too.
fn is_from_harness(prompt: &str) -> bool {
    ["<task-notification", "<hook_prompt", "<system-reminder", "cofferdam: "]
        .iter()
        .any(|mark| prompt.trim_start().starts_with(mark))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_payload_is_refused_or_still_holds_its_call() {
        let folder = tempfile::tempdir().unwrap();
        let notebook = r#"{"cells":[{"id":"c","cell_type":"code","source":["x"]}]}"#;
        for (name, content) in [("a.txt", "é “one”\r\ntwo\n"), ("n.ipynb", notebook)] {
            std::fs::write(folder.path().join(name), content).unwrap();
        }
        let samples = [
            r#""Bash","tool_input":{"command":"ls"}"#,
            r#""Edit","tool_input":{"file_path":"a.txt","old_string":"\"one\"\nt","new_string":"1","replace_all":true}"#,
            r#""MultiEdit","tool_input":{"file_path":"a.txt","edits":[{"old_string":"é","new_string":""}]}"#,
            r#""NotebookEdit","tool_input":{"notebook_path":"n.ipynb","cell_id":"cell-0","edit_mode":"insert"}"#,
            r#""NotebookEdit","tool_input":{"notebook_path":"n.ipynb","cell_id":"c","new_source":"y"}"#,
            r#""file_editor","tool_input":{"command":"insert","path":"a.txt","insert_line":1,"new_str":"x"}"#,
            r#""web_fetch","tool_input":{"prompt":"İ see (HTTP://a.test/b)."}"#,
            r#""send","tool_input":{},"mcp_context":{"server_name":"mail"}"#,
        ];
        let samples = samples.map(|call| format!(r#"{{"hook_event_name":"PreToolUse","cwd":"@","tool_name":{call}}}"#));
        cofferdam_fuzz::text(20_000, &samples, |text| {
            let text = text.replace('@', folder.path().to_str().unwrap());
            let harness = Harness::ALL[text.len() % Harness::ALL.len()];
            let Ok(payload) = Payload::read(harness, text.as_bytes()) else { return };
            let Ok(event) = payload.event() else { return };
            assert_eq!(payload.holds_a_call(), matches!(event.moment, Moment::Before(_)));
        });
    }
}
