//! `stats`, `receipt` and `[notify]`.

use serde_json::{Value, json};

use crate::review::{CI, edit_ci};
use crate::support::*;

impl Shop {
    fn stats(&self) -> Value {
        self.cofferdam(&["stats", "--json"]).ends_with(0).json()
    }
}

fn share(figure: &Value) -> (u64, u64) {
    (figure["part"].as_u64().unwrap(), figure["whole"].as_u64().unwrap())
}

#[test]
fn a_figure_with_no_data_says_so() {
    let shop = Shop::new();
    assert_eq!(shop.cofferdam(&["stats"]).ok().matches("no data").count(), 8);
    assert_eq!(shop.stats()["landings_undone"]["share"], Value::Null);
}

#[test]
fn stats_count_rework() {
    let shop = Shop::new();
    let repaired = shop.id_of(BREAK_CART, BLOCKED);
    shop.run(&["--amend", &repaired], "echo 'TOTAL = 1' > src/cart.py").ok();
    shop.host("git commit -qam total; echo 'TOTAL = 2' > src/cart.py; git commit -qam 'Fix the total'");
    shop.id_of("echo '{' > given-up.json", BLOCKED);
    shop.transact("echo more >> README.md").ok();
    shop.host("git commit -qam more; git revert --no-edit HEAD");
    shop.transact("touch mistake").ok();
    shop.cofferdam(&["undo"]).ok();
    shop.cofferdam(&["reject", &shop.id_of(&edit_ci("push"), HELD), "--drift"]).ok();
    shop.write("../comments.json", json!([{"body": "Wrong layer"}, {"body": "A typo", "drift": false}]).to_string());
    shop.cofferdam(&["stats", "--import", "../comments.json"]).says("1 new comment").ok();
    shop.cofferdam(&["stats", "--import", "../comments.json"]).says("0 new comments").ok();
    shop.cofferdam(&["stats", "--import", "README.md"]).ends_with(2).says("expected a JSON array");

    let stats = shop.stats();
    let shares = ["blocks_resolved_alone", "landings_undone", "landings_reverted", "landings_fixed_later"];
    assert_eq!(shares.map(|name| share(&stats[name])), [(1, 2), (1, 3), (1, 3), (1, 3)]);
    assert_eq!(stats["drift"], json!({"rulings": 1, "tagged": 1, "imported": 1}));
    assert!(stats["by_rule"]["syntax"]["blocked"] == 2 && stats["waiting"]["median_ms"].is_i64());
}

#[test]
fn stats_name_the_rules_that_need_attention() {
    let shop = Shop::new();
    shop.user_policy("[[rule]]\nid = 'old-api'\nkind = 'protected-paths'\npaths = ['gone/**']\n");
    for round in 0..5 {
        shop.cofferdam(&["approve", &shop.id_of(&edit_ci(&format!("round{round}")), HELD)]).ok();
    }
    shop.host(&format!("{BREAK_CART}; git diff > ../change.patch; git checkout -q src"));
    shop.host("for _ in $(seq 40); do cofferdam check --patch ../change.patch || true; done");
    let said = shop.cofferdam(&["stats"]).says("protected-paths is nearly always approved");
    said.says("syntax is hit again and again").says("old-api is never hit");
}

#[test]
fn a_receipt_names_the_approver_and_notices_a_later_edit() {
    let shop = Shop::new();
    shop.host("git switch -qc work");
    let id = shop.id_of(&edit_ci("push"), HELD);
    shop.cofferdam(&["request", &id, "--why", "Ping @everyone"]).ok();
    shop.cofferdam(&["approve", &id]).ok();
    shop.host("git add -A; git commit -qm ci");
    let receipt = shop.cofferdam(&["receipt", "--json"]).ends_with(0).json();
    assert_eq!((&receipt["exceptions"][0]["subject"], &receipt["unapproved"]), (&json!(CI), &json!([])));
    let text = shop.cofferdam(&["receipt"]).says("`syntax`").says("approved by").says("`Ping @everyone`").ok();
    assert!(!text.contains("uncommitted"));

    shop.host(&edit_ci("tag"));
    shop.cofferdam(&["receipt"]).says("has changed since").says("with uncommitted changes");
    assert_eq!(shop.cofferdam(&["receipt", "--json"]).json()["unapproved"][0]["rule"], "protected-paths");
    shop.cofferdam(&["receipt", "--base", "nowhere"]).ends_with(2).says("no merge base");
}

#[test]
fn a_person_is_notified_once_for_each_question_and_the_agent_does_not_wait() {
    let shop = Shop::new();
    let script =
        r#"echo "$COFFERDAM_SUMMARY" >> heard; cat > "$COFFERDAM_ID.json"; until [ ! -e heard ]; do sleep 0.1; done"#;
    shop.user_policy(&format!("[notify]\ncommand = ['sh', '-c', '{script}']\n"));
    let held = shop.id_of(&edit_ci("push"), HELD);
    shop.cofferdam(&["check", "--id", &held]).ends_with(3);
    let blocked = shop.id_of(BREAK_CART, BLOCKED);
    shop.cofferdam(&["request", &blocked, "--why", "$(touch oops)"]).ok();
    for id in [held, blocked] {
        let file = format!("../{id}.json");
        wait_until("the notifier has its input", || shop.exists(&file) && shop.read(&file).contains("findings"));
    }
    let heard = format!("{CI} needs review [protected-paths]\nsrc/cart.py needs review [syntax]: $(touch oops)\n");
    assert_eq!(shop.host("sort ~/heard"), heard);
}

#[test]
fn a_notifier_that_is_missing_is_logged_and_a_projects_is_never_run() {
    let shop = Shop::new();
    shop.user_policy("[notify]\ncommand = ['no-such-notifier']\n");
    shop.write("cofferdam.toml", "[notify]\ncommand = ['other-notifier']\n");
    shop.transact(&edit_ci("push")).ends_with(HELD).says("never read from cofferdam.toml");
    let log = shop.cofferdam(&["log"]).says("cannot notify with no-such-notifier").ok();
    assert!(!log.contains("other-notifier"));
}

#[test]
fn a_receipt_in_a_trial_period_shows_what_would_have_been_stopped() {
    let shop = Shop::new();
    shop.user_policy("enforcement = 'observe'");
    shop.host(&edit_ci("push"));
    shop.cofferdam(&["receipt", "--base", "HEAD"]).says("not enforced\n\n- `protected-paths`").ok();
}

#[test]
fn a_receipt_lists_the_hosts_that_were_reached_and_not_those_refused() {
    let (shop, server) = (Shop::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let route = format!("'api.test:80' = '{}'", server.local_addr().unwrap());
    shop.user_policy(&format!("[network]\nallow = ['api.test']\nroutes = {{ {route} }}\n"));
    let hang_up = std::thread::spawn(move || drop(server.accept()));
    shop.transact("cat < /dev/tcp/api.test/80 || true; cat < /dev/tcp/other.test/80 || true").ok();
    assert_eq!(shop.cofferdam(&["receipt", "--json"]).json()["hosts"], json!(["api.test:80"]));
    hang_up.join().unwrap();
}

#[test]
fn only_a_handover_that_needed_tests_counts_for_them() {
    let shop = Shop::new();
    shop.user_policy("[[rule]]\nid = 'tests'\nkind = 'evidence'\npaths = ['src/**']\ncommand = 'test -e src/tax.py'");
    shop.stage("echo more >> README.md").ok();
    shop.cofferdam(&["apply"]).ok();
    assert_eq!(share(&shop.stats()["handovers_with_passing_tests"]), (0, 0));
    shop.stage("touch src/tax.py").ok();
    shop.cofferdam(&["apply"]).ends_with(1);
    shop.cofferdam(&["apply", "--run-evidence"]).ok();
    shop.cofferdam(&["check", "--base", "HEAD"]).ok();
    shop.cofferdam(&["receipt"]).ok();
    assert_eq!(share(&shop.stats()["handovers_with_passing_tests"]), (2, 3));
}

#[test]
fn a_block_is_resolved_alone_only_by_the_agents_own_later_work() {
    let shop = Shop::new();
    let decide = |action: Value| shop.shell(&format!("echo '{action}' | cofferdam decide"));
    let resolved = || share(&shop.stats()["blocks_resolved_alone"]);
    shop.id_of(BREAK_CART, BLOCKED);
    shop.cofferdam(&["approve", &shop.id_of("echo '(' > src/cart.py", BLOCKED)]).ok();
    shop.cofferdam(&["undo"]).ok();
    assert_eq!(resolved(), (0, 2));
    shop.user_policy("[permissions]\ndeny = ['Bash(make ship)']");
    decide(json!({ "kind": "shell", "command": "make ship", "session": "s1" })).ends_with(1);
    assert_eq!(resolved(), (0, 3));
    let diff = shop.host("echo '# Cart' >> src/cart.py; echo more >> README.md; git diff; git checkout -q .");
    decide(json!({ "kind": "patch", "diff": diff, "session": "s1" })).ok();
    assert_eq!(resolved(), (2, 3));
}

#[test]
fn a_receipt_lists_new_dependencies_and_the_commands_that_passed_on_this_tree() {
    let shop = Shop::new();
    shop.user_policy("[[rule]]\nid = 'tests'\nkind = 'evidence'\ncommand = 'test -e package.json'");
    shop.write("package.json", r#"{"dependencies": {"old": "1"}}"#);
    shop.write("requirements.txt", "flask\n");
    shop.host("git add -A; git commit -qm packages; git switch -qc work; git mv requirements.txt src/");
    shop.write("package.json", r#"{"dependencies": {"old": "2", "left-pad": "1", "own": "file:own"}}"#);
    let receipt = || shop.cofferdam(&["receipt", "--json"]).json();
    assert_eq!(receipt()["dependencies"], json!([{ "name": "left-pad", "manifest": "package.json" }]));
    assert_eq!(receipt()["passed"], json!([]));
    shop.transact("test -e package.json").ok();
    shop.cofferdam(&["receipt"]).says("- `test -e package.json`\n").says("`left-pad` in `package.json`");
    shop.write("README.md", "# Later\n");
    assert_eq!(receipt()["passed"], json!([]));
}
