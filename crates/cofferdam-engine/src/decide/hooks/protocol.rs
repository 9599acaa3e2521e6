//! Claude Code's hook JSON, in both directions.

use cofferdam_core::{Decision, Proposed};
use cofferdam_gate::action::ActionGate;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::process::Finished;

const BLOCKING_STATUS: i32 = 2;
const LONGEST_TEXT: usize = 8000;

pub(super) struct Reply {
    /// A hook's "allow" lifts nothing, so it is the same as no opinion.
    pub decision: Decision,
    pub reason: String,
    pub context: Option<String>,
    pub updated_input: Option<Map<String, Value>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Output {
    #[serde(rename = "continue")]
    carries_on: Option<bool>,
    stop_reason: Option<String>,
    decision: Option<String>,
    reason: Option<String>,
    hook_specific_output: Specific,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Specific {
    permission_decision: Option<String>,
    permission_decision_reason: Option<String>,
    updated_input: Option<Map<String, Value>>,
    additional_context: Option<String>,
}

/// The tool's name and its input.
pub(super) fn tool_call(action: &Proposed, gate: &ActionGate<'_>) -> (String, Value) {
    let absolute = |path| gate.absolute(path).to_string_lossy().into_owned();
    let (name, input) = match action {
        Proposed::Shell { command } => ("Bash", json!({ "command": command })),
        Proposed::Write { path, content } => ("Write", json!({ "file_path": absolute(path), "content": content })),
        Proposed::Patch { diff } => ("apply_patch", json!({ "command": diff })),
        Proposed::Read { path } => ("Read", json!({ "file_path": absolute(path) })),
        Proposed::Fetch { url } => ("WebFetch", json!({ "url": url })),
        Proposed::Mcp { tool, arguments } => (tool.as_str(), arguments.clone()),
    };
    (name.to_owned(), input)
}

pub(super) fn payload(
    (name, input): (String, Value),
    response: Option<&Value>,
    session: Option<&str>,
    folder: &str,
) -> Value {
    let mut payload = json!({
        "session_id": session.unwrap_or_default(),
        "transcript_path": "",
        "cwd": folder,
        "permission_mode": "default",
        "hook_event_name": if response.is_some() { "PostToolUse" } else { "PreToolUse" },
        "tool_name": name,
        "tool_input": input,
    });
    if let Some(response) = response {
        payload["tool_response"] = response.clone();
    }
    payload
}

pub(super) fn reply(finished: &Finished) -> Result<Reply, String> {
    let cut = |text: &str| text[..text.floor_char_boundary(LONGEST_TEXT)].trim().to_owned();
    let output = match finished.status {
        0 if finished.stdout.trim_start().starts_with('{') => {
            serde_json::from_str(&finished.stdout).map_err(|error| format!("printed JSON that is no reply: {error}"))?
        }
        0 => Output::default(),
        BLOCKING_STATUS => {
            Output { decision: Some("block".into()), reason: Some(finished.stderr.clone()), ..Output::default() }
        }
        status => {
            return Err(format!("failed with status {status}: {}", cut(&finished.stderr))
                .trim_end_matches([':', ' '])
                .into());
        }
    };
    let specific = output.hook_specific_output;
    let decision = match specific.permission_decision.or(output.decision).as_deref() {
        _ if output.carries_on == Some(false) => Decision::Block,
        Some("deny" | "block") => Decision::Block,
        Some("ask") => Decision::Escalate,
        Some("allow" | "approve" | "defer") | None => Decision::Allow,
        Some(other) => return Err(format!("gave the unknown decision {:?}", cut(other))),
    };
    let reason =
        specific.permission_decision_reason.or(output.reason).or(output.stop_reason).map(|reason| cut(&reason));
    Ok(Reply {
        decision,
        reason: reason
            .filter(|reason| !reason.is_empty())
            .unwrap_or_else(|| "the hook objects, and gives no reason".into()),
        context: specific.additional_context.map(|context| cut(&context)),
        updated_input: specific.updated_input,
    })
}

/// What the hook leaves out stays as it was.
pub(super) fn rewritten(action: &Proposed, input: &Map<String, Value>) -> Result<Proposed, String> {
    let field = |key: &str, old: &String| match input.get(key) {
        None => Ok(old.clone()),
        Some(Value::String(new)) => Ok(new.clone()),
        Some(_) => Err(format!("rewrote `{key}` to something that is not text")),
    };
    Ok(match action {
        Proposed::Shell { command } => Proposed::Shell { command: field("command", command)? },
        Proposed::Write { path, content } => {
            Proposed::Write { path: field("file_path", path)?, content: field("content", content)? }
        }
        Proposed::Patch { .. } => return Err("tried to rewrite a patch, which can't be done".to_owned()),
        Proposed::Read { path } => Proposed::Read { path: field("file_path", path)? },
        Proposed::Fetch { url } => Proposed::Fetch { url: field("url", url)? },
        Proposed::Mcp { tool, .. } => Proposed::Mcp { tool: tool.clone(), arguments: Value::Object(input.clone()) },
    })
}
