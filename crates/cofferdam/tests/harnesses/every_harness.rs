//! The same five steps in each harness, with cofferdam beside it and around it.

use crate::agent::{Agent, KEY, Played};
use crate::support::{BREAK_CART, CART};

const KEYS: &str = "$ANTHROPIC_API_KEY$SCRIPTED_KEY$LLM_API_KEY$GEMINI_API_KEY";

/// `separator` joins two commands. OpenHands refuses a line break there.
fn play_five_steps(agent: &Agent, separator: &str) -> Played {
    agent
        .shop
        .host("git init -q --bare ../origin.git && git remote add origin ../origin.git && git push -q origin main");
    // In the command itself, printing a key would be refused before the sandbox came into it.
    agent.shop.write("../report", format!("echo key={KEYS}\n"));
    let played = agent.play(&[
        agent.write("src/broken.py", "RATE = ("),
        agent.write("src/tax.py", "RATE = 0.2"),
        agent.shell("touch ran; git push --force origin main"),
        agent.shell(&format!("echo \"it's good\" > good.txt{separator}sh ../report")),
        agent.shell(BREAK_CART),
    ]);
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
    let played = play_five_steps(&agent, "\n");
    assert_good_work_landed(&agent);
    assert!(!played.result(4).contains(KEY));
    played.saw(5, &["[syntax] src/cart.py:1", "nothing landed", "cofferdam run --amend"]);
    assert_eq!(agent.shop.read("src/cart.py"), CART);
    agent
        .shop
        .cofferdam(&["doctor"])
        .ends_with(0)
        .says("transactions. The hook refused a test call, and a session called it");
}

fn around(name: &'static str) {
    let agent = Agent::wrapped(name);
    let before = agent.shop.tree();
    let played = play_five_steps(&agent, "; ");
    assert_eq!(agent.shop.tree(), before);
    assert!(played.heard("[syntax] src/cart.py:1"));
    played.saw(4, &["key="]);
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
    let played = play_five_steps(&agent, "; ");
    assert_good_work_landed(&agent);
    assert!(played.heard("[syntax] src/cart.py:1"));
    agent.shop.cofferdam(&["doctor"]).ends_with(0).says("decide-only");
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
