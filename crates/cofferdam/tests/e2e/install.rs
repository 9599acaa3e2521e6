//! `install`, `uninstall`, and what `doctor` says of them.

use cofferdam_engine::harness::Harness;
use serde_json::{Value, json};

use crate::support::{HELD, Shop, tree_of};

const SETTINGS: [(&str, &str); 4] = [
    ("claude-code", ".claude/settings.json"),
    ("codex", ".codex/hooks.json"),
    ("openhands", ".openhands/hooks.json"),
    ("gemini", ".gemini/settings.json"),
];
const OWN: &str = "{\n\t\"z\": 1, // mine\n\t\"hooks\": {\"Stop\": [{\"hooks\": [{\"command\": \"my-hook\"}]}]}\n}";

fn settings(shop: &Shop, path: &str) -> Value {
    serde_json::from_str(&shop.read(path)).unwrap()
}

#[test]
fn installing_twice_changes_nothing_more_and_uninstalling_restores_every_byte() {
    let shop = Shop::new();
    for (harness, path) in SETTINGS.map(|(harness, path)| (harness, format!("../{path}"))) {
        let comment = if harness == "gemini" { "// mine" } else { "" };
        shop.write(&path, OWN.replace("// mine", comment));
        let folder = shop.path(&path).with_file_name("");
        let before = tree_of(&folder);
        shop.cofferdam(&["install", harness]).ends_with(0).says(&format!("hook {harness}"));
        let once = tree_of(&folder);
        assert!([comment, "\t\"z\": 1", "my-hook", "cofferdam"].iter().all(|text| shop.read(&path).contains(text)));
        shop.cofferdam(&["install", harness]).ends_with(0).says("already installed");
        assert_eq!(tree_of(&folder), once);
        shop.cofferdam(&["uninstall", harness]).ok();
        assert_eq!(tree_of(&folder), before);
    }
}

#[test]
fn no_command_takes_any_harnesss_hooks_out_of_a_project() {
    for harness in Harness::ALL {
        let shop = Shop::new();
        let installed = shop.cofferdam(&["install", harness.name(), "--project", "--json"]).ends_with(0).json();
        let report = shop.report(&["--apply"], &format!("echo {{}} > {}", installed["changed"][0]), HELD);
        assert_eq!(report["findings"][0]["rule"], "protected-paths");
    }
}

#[test]
fn later_edits_and_an_earlier_shell_prefix_survive() {
    let (shop, path) = (Shop::new(), "../.claude/settings.json");
    shop.write("../dotfiles/claude.json", r#"{"env": {"CLAUDE_CODE_SHELL_PREFIX": "/opt/logger"}}"#);
    shop.host(
        "mkdir ../.claude; ln -s ../dotfiles/claude.json ../.claude/settings.json; cofferdam install claude-code",
    );
    let mut edited = settings(&shop, path);
    assert_eq!(edited["env"]["CLAUDE_CODE_SHELL_PREFIX"], json!(shop.path("../bin/cofferdam")));
    edited["model"] = "mine".into();
    shop.write(path, edited.to_string());
    shop.cofferdam(&["uninstall", "claude-code"]).ok();
    assert_eq!(settings(&shop, path), json!({ "env": { "CLAUDE_CODE_SHELL_PREFIX": "/opt/logger" }, "model": "mine" }));
    assert!(shop.path(path).is_symlink());
}

#[test]
fn a_codex_hook_that_moves_up_keeps_its_trust() {
    let shop = Shop::new();
    shop.cofferdam(&["install", "codex"]).ok();
    let mut hooks = settings(&shop, "../.codex/hooks.json");
    hooks["hooks"]["Stop"].as_array_mut().unwrap().push(json!({ "hooks": [{ "command": "my-hook" }] }));
    shop.write("../.codex/hooks.json", hooks.to_string());
    let record = |group| {
        format!(
            "[hooks.state.\"{}:stop:{group}:0\"]\ntrusted_hash = \"mine\"\n",
            shop.path("../.codex/hooks.json").display()
        )
    };
    shop.write("../.codex/config.toml", shop.read("../.codex/config.toml") + &record(1));
    shop.cofferdam(&["uninstall", "codex"]).ok();
    assert_eq!(shop.read("../.codex/config.toml").trim_start(), record(0));
}

#[test]
fn nothing_is_changed_if_settings_are_broken_or_no_transaction_works() {
    let mut shop = Shop::new();
    for broken in ["{\"hooks\": ", "[]", "{\"hooks\": {\"BeforeTool\": 3}}"] {
        shop.write("../.gemini/settings.json", broken);
        shop.cofferdam(&["install", "gemini"]).ends_with(2).says("settings.json");
        assert_eq!(shop.read("../.gemini/settings.json"), broken);
    }
    shop.env.insert("TMPDIR".into(), shop.path("../absent").into());
    shop.cofferdam(&["install", "claude-code"]).ends_with(2).says("nothing was changed");
    assert!(!shop.exists("../.claude"));
}

#[test]
fn a_projects_settings_name_no_path_of_this_machine() {
    let shop = Shop::new();
    let before = shop.tree();
    for (harness, path) in SETTINGS {
        shop.cofferdam(&["install", harness, "--project"]).ok();
        assert!(shop.read(path).contains(&format!("\"cofferdam hook {harness}")));
        shop.cofferdam(&["uninstall", harness, "--project"]).ok();
    }
    assert_eq!(
        shop.tree().keys().filter(|path| !before.contains_key(*path) && shop.repo.join(path).is_file()).count(),
        0
    );
}

#[test]
fn registries_and_the_remote_are_offered_and_declined_without_a_person() {
    let shop = Shop::new();
    shop.host("git remote add origin https://git.example.test/shop.git");
    shop.write("package.json", "{}");
    shop.write(".npmrc", "registry=https://npm.example.test/\n");
    assert_eq!(shop.cofferdam(&["install", "codex", "--json"]).says("npm.example.test").json()["allowed"], json!([]));
    assert!(!shop.host("cofferdam network list").contains("origin"));
    shop.cofferdam(&["install", "codex", "--yes"]).ok();
    shop.cofferdam(&["network", "list"]).says("allow      npm.example.test").says("git remote origin");
    assert!(!shop.host("git init -q ../other; cd ../other; cofferdam network list").contains("origin"));
}

#[test]
fn doctor_notices_each_way_in_which_a_hook_goes_silent() {
    let shop = Shop::new();
    for (harness, file, content, reason) in [
        ("claude-code", ".claude/settings.local.json", r#"{"disableAllHooks": true}"#, "disableAllHooks"),
        ("codex", ".codex/config.toml", "features.hooks = false", "features.hooks"),
        ("gemini", ".gemini/settings.json", r#"{"hooksConfig": {"enabled": false}}"#, "hooksConfig"),
        ("openhands", ".openhands/hooks.json", "{}", "replace yours"),
    ] {
        let mode = if harness == "openhands" { "decide-only" } else { "transactions" };
        assert_eq!(shop.cofferdam(&["install", harness, "--json"]).json()["mode"], mode);
        shop.cofferdam(&["doctor"]).ends_with(0).says(mode);
        shop.write(file, content);
        shop.cofferdam(&["doctor"]).ends_with(2).says(reason);
        shop.host(&format!("rm {file}"));
    }
    shop.host("rm ../.codex/config.toml");
    shop.cofferdam(&["doctor"]).ends_with(2).says("config.toml lacks");
    shop.host("rm ../bin/cofferdam");
    shop.cofferdam(&["doctor"]).ends_with(2).says("did not judge a test call");
}

#[test]
fn a_wrapped_harness_has_private_state_and_settings_that_it_cannot_change() {
    let mut shop = Shop::new();
    shop.write("../dotfiles/claude.json", "{}");
    shop.write("../.claude.json", "{\"theme\": \"dark\"}");
    shop.write("../bin/claude", "#!/bin/sh\neval \"$1\"\n");
    shop.host("chmod +x ../bin/claude; mkdir ../.claude; ln -s ../dotfiles/claude.json ../.claude/settings.json");
    let claude = |shop: &Shop, script| shop.cofferdam(&["run", "--", "claude", script]);
    claude(&shop, "echo 1 > ~/.claude/history; touch new").says("claude setup-token").says("land it: cofferdam apply");
    assert!(!shop.exists("../.claude/history") && !shop.exists("new"));

    shop.env.insert("ANTHROPIC_API_KEY".into(), "real".into());
    let seen = claude(&shop, "cd $CLAUDE_CONFIG_DIR; cat history; grep -o dark .claude.json; grep -o _KEY-placeholder .claude.json; echo $ANTHROPIC_API_KEY").ok();
    assert_eq!(seen, "1\ndark\n_KEY-placeholder\ncofferdam-ANTHROPIC_API_KEY-placeholder\n");
    claude(&shop, "cd ~/.claude; echo > settings.json || rm settings.json || grep -c 'hook claude-code' settings.json")
        .says("6");
    claude(&shop, "cofferdam trust --yes").ends_with(2);
}

#[test]
fn settings_that_the_harness_would_pass_over_are_not_taken_for_an_installation() {
    let shop = Shop::new();
    for (harness, path) in SETTINGS.map(|(harness, path)| (harness, format!("../{path}"))) {
        let comment = (harness != "gemini").then_some(("{} // mine", "Comments"));
        for (text, cause) in [("{\"a\": 1,}", "Trailing"), ("\u{feff}{}", "byte order mark")].into_iter().chain(comment)
        {
            shop.write(&path, text);
            shop.cofferdam(&["install", harness]).ends_with(2).says(cause);
            assert_eq!(shop.read(&path), text);
        }
        shop.write(&path, "{}");
    }
    shop.host("cofferdam install claude-code; echo '// mine' >> ../.claude/settings.json");
    shop.cofferdam(&["doctor"]).ends_with(2).says("Claude Code would not load hooks from it");
    shop.cofferdam(&["uninstall", "claude-code"]).ok();
}
