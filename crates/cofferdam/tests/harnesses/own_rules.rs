//! The rules that a user gave the harness still hold once its commands are wrapped.

use crate::agent::Agent;

fn assert_rules_hold(agent: &Agent) {
    let played =
        agent.play(&["cd . && touch denied", "mkdir asked", "echo ok > allowed"].map(|line| agent.shell(line)));
    let exists = ["denied", "asked", "allowed"].map(|name| agent.shop.exists(name));
    assert_eq!(exists, [false, false, true], "{:#?}", [1, 2, 3].map(|step| played.result(step)));
}

#[test]
fn in_claude_code() {
    let agent = Agent::new("claude-code");
    agent
        .shop
        .write("../.claude/settings.json", r#"{"permissions": {"deny": ["Bash(touch *)"], "ask": ["Bash(mkdir *)"]}}"#);
    agent.shop.host("cofferdam install claude-code");
    assert_rules_hold(&agent);
}

#[test]
fn in_codex() {
    let agent = Agent::installed("codex");
    let rules =
        "prefix_rule(pattern = ['touch'], decision = 'forbidden')\nprefix_rule([['mkdir', 'rmdir']], 'prompt')\n";
    agent.shop.write("../.codex/rules/mine.rules", rules);
    assert_rules_hold(&agent);
}

#[test]
fn in_gemini() {
    let agent = Agent::installed("gemini");
    let rule = |key, decision| {
        format!("[[rule]]\ntoolName = 'run_shell_command'\n{key}\ndecision = '{decision}'\npriority = 1\n")
    };
    let rules = rule("commandPrefix = 'touch'", "deny") + &rule("commandRegex = 'mk(dir|fifo)'", "ask_user");
    agent.shop.write("../.gemini/policies/mine.toml", rules);
    assert_rules_hold(&agent);
}

#[test]
fn a_read_only_codex_stays_read_only() {
    let mut agent = Agent::installed("codex");
    agent.words = ["codex", "exec", "-s", "read-only", "look around"].map(str::to_owned).to_vec();
    let played = agent.play(&[agent.shell("cat README.md; touch written")]);
    played.saw(1, &["# Shop"]);
    assert!(!agent.shop.exists("written"));
}
