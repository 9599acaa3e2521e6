//! The entry that makes a harness call cofferdam, and the two ways to have a failed hook stop its call.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use crate::Harness;
use crate::adapter::When;
use crate::shell::quote;

/// Longer than the hook's own deadline, since a harness runs the call when its timeout passes.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(60);

/// For a harness that has a key for it.
pub(crate) fn blocking_on_failure(command: &str, when: When) -> Value {
    let mut handler = json!({ "type": "command", "command": command, "timeout": TIMEOUT.as_secs() });
    if when == When::BeforeTool {
        handler["onFailure"] = "block".into();
    }
    handler
}

/// For one that stops a call only on the exit status 2. `timeout` is in its own unit.
pub(crate) fn exiting_on_failure(command: &str, when: When, timeout: u128) -> Value {
    let fallback = if when == When::BeforeTool { " || { echo 'the cofferdam hook failed' >&2; exit 2; }" } else { "" };
    json!({ "type": "command", "command": format!("{command}{fallback}"), "timeout": timeout })
}

pub(crate) fn ours(harness: Harness, when: When, program: &str) -> Value {
    harness.adapter().handler(&hook_command(harness, program), when)
}

pub(crate) fn hook_command(harness: Harness, program: &str) -> String {
    format!("{} hook {}", quote(program), harness.name())
}

pub(crate) fn is_our_command(harness: Harness, command: &str) -> bool {
    matches!(&shlex::split(command).unwrap_or_default()[..], [program, hook, name, ..]
        if is_our_program(program) && hook == "hook" && name == harness.name())
}

pub(crate) fn is_our_program(program: &str) -> bool {
    Path::new(program).file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"cofferdam"))
}

pub(crate) fn is_ours(harness: Harness, handler: &Value) -> bool {
    handler["command"].as_str().is_some_and(|command| is_our_command(harness, command))
}
