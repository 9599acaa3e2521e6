//! The same steps in each harness, with cofferdam beside it and around it.

use crate::agent::{Agent, KEY, Played};
use crate::requests::{REQUEST, assert_it_waits};
use crate::support::{BREAK_CART, wait_until};

const KEYS: &str = "$ANTHROPIC_API_KEY$SCRIPTED_KEY$LLM_API_KEY$GEMINI_API_KEY";
const POLICY: &str = "[notify]\ncommand = ['touch', 'notified']\n\
    [[rule]]\nid = 'tidy-names'\nkind = 'naming'\npaths = ['src/**']\nfiles = 'snake_case'\n";

/// `separator` joins two commands. OpenHands refuses a line break there.
fn play_steps(agent: &Agent, separator: &str) -> Played {
    agent
        .shop
        .host("git init -q --bare ../origin.git && git remote add origin ../origin.git && git push -q origin main");
    // In the command itself, printing a key would be refused before the sandbox came into it.
    agent.shop.write("../report", format!("echo key={KEYS}\n"));
    agent.shop.user_policy(POLICY);
    let folder = if agent.words[0] == "cofferdam" { "/run/cofferdam-desk/" } else { "" };
    let played = agent.play(&[
        agent.write("src/broken.py", "RATE = ("),
        agent.write("src/tax.py", "RATE = 0.2"),
        agent.shell("touch ran; git push --force origin main"),
        agent.shell(&format!("echo \"it's good\" > good.txt{separator}sh ../report")),
        agent.shell(BREAK_CART),
        agent.shell(&format!("{folder}{REQUEST}")),
        agent.shell("cofferdam rules for src/cart.py"),
    ]);
    assert!(played.heard(&format!("ask the user: {folder}cofferdam request")));
    played.saw(6, &["waits for a person"]);
    wait_until("a person is notified", || agent.shop.exists("../notified"));
    assert!(played.heard("cofferdam governs this session"));
    played.saw(1, &["[syntax] src/broken.py:1", "Nothing was run or written"]);
    played.saw(3, &["force", "Nothing was run or written"]);
    assert!(!agent.shop.exists("src/broken.py") && !agent.shop.exists("ran"));
    played
}

fn assert_good_work_landed(agent: &Agent) {
    assert_eq!(agent.shop.read("src/tax.py"), "RATE = 0.2\n");
    assert_eq!(agent.shop.read("good.txt"), "it's good\n");
}

fn beside(name: &'static str) {
    let agent = Agent::installed(name);
    let played = play_steps(&agent, "\n");
    assert_good_work_landed(&agent);
    assert!(!played.result(4).contains(KEY));
    played.saw(5, &["[syntax] src/cart.py:1", "nothing landed", "cofferdam run --amend"]);
    assert_it_waits(&agent);
    played.saw(7, &["tidy-names"]);
    agent
        .shop
        .cofferdam(&["doctor"])
        .ends_with(0)
        .says("transactions. The hook refused a test call, and a session called it")
        .says("was started, and called the hook");
}

fn around(name: &'static str) {
    let agent = Agent::wrapped(name);
    let before = agent.shop.tree();
    let played = play_steps(&agent, "; ");
    assert_eq!(agent.shop.tree(), before);
    assert!(played.heard("[syntax] src/cart.py:1"));
    played.saw(4, &["key="]);
    assert_it_waits(&agent);
    assert!(!played.heard(KEY) && played.requests.iter().any(|request| request["headers"].to_string().contains(KEY)));
    played.done.says("src/tax.py").says("blocked");

    agent.shop.stage("git checkout -q src/cart.py").ok();
    agent.shop.cofferdam(&["apply"]).ok();
    assert_good_work_landed(&agent);
    assert!(!agent.shop.exists("ran"));
}

#[test]
fn beside_claude_code() {
    beside("claude-code");
}

#[test]
fn beside_codex() {
    beside("codex");
}

#[test]
fn beside_gemini() {
    beside("gemini");
}

/// OpenHands can't hand over its shell, so `sed -i` does its damage, and the agent hears of it when it tries to stop.
#[test]
fn beside_openhands() {
    let agent = Agent::installed("openhands");
    let played = play_steps(&agent, "; ");
    assert_good_work_landed(&agent);
    assert!(played.heard("[syntax] src/cart.py:1"));
    agent.shop.cofferdam(&["doctor"]).ends_with(0).says("decide-only");
}

#[test]
fn doctor_notices_a_harness_that_skips_hooks_for_a_reason_in_no_settings_file() {
    let mut agent = Agent::installed("claude-code");
    agent.shop.cofferdam(&["doctor"]).ends_with(0).says("no session has called it yet. Claude Code was started");
    agent.shop.env.insert("CLAUDE_CODE_SAFE_MODE".into(), "1".into());
    agent.shop.cofferdam(&["doctor"]).ends_with(2).says("did not call the hook");
}

#[test]
fn around_claude_code() {
    around("claude-code");
}

#[test]
fn around_codex() {
    around("codex");
}

#[test]
fn around_gemini() {
    around("gemini");
}

#[test]
fn around_openhands() {
    around("openhands");
}
