//! An agent asks for an exception from its shell.

use serde_json::{Value, json};

use crate::agent::{Agent, KEY, Played};
use crate::support::{BREAK_CART, CART};

pub const REQUEST: &str = "cofferdam request {id} --why 'A fixture needs it'";

/// Interactive, until the model has heard `outcome`. Every command is allowed beforehand.
fn ask_at_a_terminal(mut agent: Agent, keys: &str, outcome: &str) -> (Agent, Played) {
    let state = json!({
        "hasCompletedOnboarding": true,
        "customApiKeyResponses": { "approved": [KEY] },
        "projects": { agent.shop.repo.to_str().unwrap(): { "hasTrustDialogAccepted": true } },
    });
    agent.shop.write("../.claude.json", state.to_string());
    agent.shop.write("../person.py", include_str!("person.py"));
    agent.shop.env.insert("TERM".into(), "xterm".into());
    let person = ["python3", "../person.py", "../log.jsonl", outcome, keys];
    let claude = ["claude", "--allowedTools", "Bash", "--permission-mode", "manual", "fix the cart"];
    agent.words = person.into_iter().chain(claude).map(str::to_owned).collect();
    let played = agent.play(&[BREAK_CART, REQUEST, "ls", "ls src", "ls docs"].map(|command| agent.shell(command)));
    (agent, played)
}

fn accept_every_prompt(agent: &Agent) {
    let reply =
        json!({ "hookSpecificOutput": { "hookEventName": "PermissionRequest", "decision": { "behavior": "allow" } } });
    let hook = json!({ "type": "command", "command": format!("echo '{reply}'") });
    let settings = json!({ "hooks": { "PermissionRequest": [{ "hooks": [hook] }] } });
    agent.shop.write("../.claude/settings.json", settings.to_string());
    agent.shop.host("cofferdam install claude-code");
}

pub fn assert_it_waits(agent: &Agent) {
    let queue: Value = agent.shop.cofferdam(&["review", "--json"]).json();
    assert_eq!(queue[0]["why"], "A fixture needs it", "{queue}");
    assert_eq!(agent.shop.read("src/cart.py"), CART);
}

#[test]
fn a_persons_yes_in_claude_codes_prompt_lands_the_change() {
    let (agent, played) = ask_at_a_terminal(Agent::installed("claude-code"), "\r", ", and has landed");
    played.done.says("exception");
    assert_ne!(agent.shop.read("src/cart.py"), CART);
    agent.shop.cofferdam(&["log"]).says("approved");
}

#[test]
fn a_prompt_that_a_hook_accepts_lands_nothing() {
    let agent = Agent::new("claude-code");
    accept_every_prompt(&agent);
    assert_it_waits(&ask_at_a_terminal(agent, "", "no person is known to have answered").0);
}

#[test]
fn headless_a_held_edit_is_denied_although_a_hook_accepts_every_prompt() {
    let agent = Agent::new("claude-code");
    accept_every_prompt(&agent);
    agent
        .play(&[agent.write(".github/workflows/ci.yml", "on: push")])
        .saw(1, &["held for review", "cofferdam approve"]);
    assert!(!agent.shop.exists(".github"));
}
