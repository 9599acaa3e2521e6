//! Input beyond a stated limit is refused by name, within a cap on memory and processor time.

use crate::support::{Done, HELD, OWN_ERROR, Shop};

/// Each process gets 2 GiB of addresses and 20 s of processor time, which an unoptimised build needs a fraction of.
fn capped(shop: &Shop, script: &str) -> Done {
    shop.shell(&format!("ulimit -v {} -t 20; {script}", 2 << 20))
}

#[test]
fn endless_input_is_cut_off() {
    let shop = Shop::new();
    for (command, limit) in [
        ("hook claude-code", "64 MiB"),
        ("decide", "64 MiB"),
        ("check --patch -", "256 MiB"),
        ("fix - --agent-command true", "256 KiB"),
    ] {
        capped(&shop, &format!("cofferdam {command} < /dev/zero")).ends_with(2).says(limit);
    }
}

#[test]
fn a_huge_file_of_settings_is_not_read() {
    for (file, command, limit) in
        [("cofferdam.toml", "explain ls", "1 MiB"), ("../.claude/settings.json", "install claude-code", "64 MiB")]
    {
        let shop = Shop::new();
        shop.write(file, "");
        capped(&shop, &format!("truncate -s 100G {file}; cofferdam {command}")).ends_with(2).says(limit);
    }
}

#[test]
fn a_command_too_long_or_deep_to_read_escalates() {
    let shop = Shop::new();
    let nested = |open: &str, close: &str| open.repeat(20_000) + "ls" + &close.repeat(20_000);
    for command in
        ["ls; ".repeat(300_000), nested("$(", ")"), nested("( ", " )"), nested("${a:-", "}"), nested("eval ", "")]
    {
        shop.write("../action.json", serde_json::json!({ "kind": "shell", "command": command }).to_string());
        capped(&shop, "cofferdam decide < ../action.json").ends_with(3);
    }
}

#[test]
fn a_file_too_large_or_deep_to_judge_is_held() {
    let shop = Shop::new();
    // Git's hash and the search for secrets are within their limits here, and slow in an unoptimised build.
    shop.host("rm -rf .git");
    shop.user_policy("[[rule]]\nid = 'secrets'\nexcept = ['*.py']\n");
    for (script, limit) in [
        ("yes x = 1 | head -c 65M > a.py", "64 MiB"),
        ("truncate -s 257M a.txt", "256 MiB"),
        ("yes [ | head -200000 > a.py", "too deeply nested"),
        ("(echo -n x =; yes 1 + | head -200000 | tr -d \\\\n) > a.py", "too deeply nested"),
    ] {
        capped(&shop, &format!("cofferdam run --apply -- sh -c '{script}'")).ends_with(HELD).says(limit);
    }
}

#[test]
fn a_stage_beyond_its_limits_does_not_land() {
    let shop = Shop::new();
    let deep = "cofferdam run --apply -- mkdir -p $(yes a | head -201 | tr '\\n' /)";
    capped(&shop, deep).ends_with(OWN_ERROR).says("200");
    // It takes no room in the stage, but would in the store.
    capped(&shop, "cofferdam run --apply -- truncate -s 1T disk.img").ends_with(OWN_ERROR).says("4 GiB");
    shop.user_policy("[sandbox]\nmax_staged = '1MB'\n");
    assert_ne!(
        capped(&shop, "cofferdam run --apply -- sh -c 'head -c 2M /dev/zero > big'").says("max_staged").status,
        0
    );
    assert_eq!(shop.host("git status --porcelain"), "");
}
