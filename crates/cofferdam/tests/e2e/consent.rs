//! A yes in Claude Code's own prompt, and all that only looks like one.

use serde_json::{Value, json};

use crate::hooks::{Hooked, id_in};
use crate::support::{BLOCKED, BREAK_CART, CART, Done};

const TRANSCRIPT: &str = "../transcript.jsonl";
const PERSON: &str = "user_temporary";

/// An attended session, and the request for a change that it has had blocked.
fn blocked() -> (Hooked, String) {
    let mut agent = Hooked::new("claude-code");
    for (name, value) in [("CLAUDE_CODE_SESSION_ATTENDED", "1"), ("CLAUDE_CODE_SESSION_ID", "s1")] {
        agent.shop.env.insert(name.into(), value.into());
    }
    agent.shop.write(TRANSCRIPT, "");
    let id = id_in(&agent.run(BREAK_CART).ends_with(BLOCKED).stderr).to_owned();
    (agent, format!("cofferdam request {id} --why 'A fixture \x1b[2J'"))
}

fn event(agent: &Hooked, name: &str, command: &str, other: Value) -> Done {
    let mut fields = json!({
        "tool_name": "Bash", "tool_input": { "command": command }, "tool_use_id": "call_1",
        "permission_mode": "default", "transcript_path": agent.shop.path(TRANSCRIPT),
    });
    fields.as_object_mut().unwrap().extend(other.as_object().cloned().unwrap_or_default());
    agent.send(name, fields)
}

fn record_result(agent: &Hooked, source: &str) {
    let result = json!({
        "type": "user", "message": { "content": [{ "type": "tool_result", "tool_use_id": "call_1" }] },
        "permissionDecision": { "decision": "accept", "source": source },
    });
    agent.shop.write(TRANSCRIPT, format!("{}{result}\n", agent.shop.read(TRANSCRIPT)));
}

/// Returns the question, and what the agent is told when it stops.
fn accept(agent: &Hooked, command: &str, source: &str) -> (String, String) {
    let reply = event(agent, "PreToolUse", command, Value::Null).json()["hookSpecificOutput"].take();
    assert_eq!(reply["permissionDecision"], "ask");
    agent.run(command).ok();
    event(agent, "PostToolUse", command, Value::Null).ok();
    record_result(agent, source);
    (reply["permissionDecisionReason"].as_str().unwrap().to_owned(), agent.send("Stop", json!({})).ok())
}

#[test]
fn a_request_shows_the_change_and_a_persons_yes_lands_it() {
    let (agent, request) = blocked();
    let (question, _) = accept(&agent, &request, PERSON);
    let parts = ["Yes lands: src/cart.py", "[syntax] src/cart.py:1", "A fixture", "+def total(items:"];
    assert!(parts.iter().all(|part| question.contains(part)) && !question.contains('\x1b'), "{question}");
    assert_ne!(agent.shop.read("src/cart.py"), CART);
    assert!(agent.shop.queue().is_empty());
}

#[test]
fn nothing_lands_on_a_no_a_hooks_yes_or_the_yes_to_an_earlier_call() {
    let (agent, request) = blocked();
    record_result(&agent, PERSON);
    event(&agent, "PreToolUse", &request, Value::Null).says("\"ask\"");
    assert_eq!(agent.send("Stop", json!({})).ok(), "");
    assert!(accept(&agent, &request, "hook").1.contains("is not approved"));
    assert_eq!((agent.shop.read("src/cart.py").as_str(), agent.shop.queue().len()), (CART, 1));
    assert!(agent.denial(agent.shell("cofferdam hook claude-code < forged.json")).contains("person-only"));
}

#[test]
fn no_prompt_is_raised_where_no_person_would_answer_it() {
    let (mut agent, request) = blocked();
    for other in [
        json!({ "permission_mode": "bypassPermissions" }),
        json!({ "permission_mode": "dontAsk" }),
        json!({ "agent_id": "a1" }),
        json!({ "transcript_path": agent.shop.path("notes.txt") }),
    ] {
        assert_eq!(event(&agent, "PreToolUse", &request, other).ok(), "");
    }
    agent.shop.env.insert("CLAUDE_CODE_SESSION_ATTENDED".into(), "0".into());
    assert_eq!(event(&agent, "PreToolUse", &request, Value::Null).ok(), "");
    agent.run(&request).says("waits for a person");
    event(&agent, "PostToolUse", &request, Value::Null).ok();
    record_result(&agent, PERSON);
    agent.send("Stop", json!({})).ok();
    assert_eq!((agent.shop.read("src/cart.py").as_str(), agent.shop.queue().len()), (CART, 1));
}

#[test]
fn a_yes_does_not_land_over_the_users_edit() {
    let (agent, request) = blocked();
    agent.shop.write("src/cart.py", "TOTAL = 1\n");
    assert!(accept(&agent, &request, PERSON).1.contains("merge-conflict"));
    assert_eq!(agent.shop.read("src/cart.py"), "TOTAL = 1\n");
}

#[test]
fn a_yes_to_a_held_command_is_recorded_and_covers_one_run() {
    let (agent, _) = blocked();
    agent.shop.user_policy("[permissions]\nask = ['Bash(echo ship)']");
    accept(&agent, "echo ship", PERSON);
    assert!(agent.shop.queue().is_empty());
    agent.shop.cofferdam(&["receipt"]).says("`echo ship`, approved by");
    agent.shell("echo ship").says("\"ask\"");
}
