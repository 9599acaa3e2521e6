//! A team's own rules, their evidence and their upkeep.

use crate::support::{OWN_ERROR, Shop};

const MANUAL: &str = include_str!("../../../../docs/team-rules.md");
const ROLLBACK: &str = "kind = 'companion'\npaths = ['db/*.sql']\nrequires = ['{dir}/down/{stem}.sql']";

fn shop_with(rule: &str) -> Shop {
    let shop = Shop::new();
    shop.write("cofferdam.toml", format!("[[rule]]\nid = 'mine'\n{rule}\n"));
    shop.host("git add -A && git commit -qm policy");
    shop
}

#[test]
fn each_policy_in_the_manual_passes_its_own_examples() {
    let shop = Shop::new();
    let policies: Vec<_> = MANUAL.split("```toml\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(policies.len() >= 10);
    for policy in policies {
        assert_eq!(
            policy.matches("[[rule]]").count(),
            policy.split("[[rule]]").filter(|it| it.contains("expect")).count()
        );
        shop.write("cofferdam.toml", policy);
        shop.cofferdam(&["rules", "test"]).says(", 0 failed").ok();
    }
    shop.write(
        "cofferdam.toml",
        "[[rule]]\nid = 'syntax'\nexamples = [{ path = 'a.py', after = '(', expect = 'allow' }]",
    );
    shop.cofferdam(&["rules", "test"]).says("1 failed").ends_with(2);
}

#[test]
fn a_mistake_in_a_rule_is_an_error_with_its_line() {
    for (rule, line) in [
        ("kind = 'pattern'\nlanguage = 'cobol'\npattern = 'a'", 4),
        ("kind = 'pattern'\nlanguage = 'typescript'\npattern = 'throw new Error($$$'", 5),
        ("kind = 'naming'\nfiles = '[a-'", 4),
        ("kind = 'naming'\nfiles = 'snakecase'", 4),
        ("kind = 'owners'\ncommand = 'make'", 4),
        ("kind = 'companion'\nrequires = ['{folder}/a']", 4),
        ("kind = 'dependency'\nlicenses = ['Apache2']", 4),
    ] {
        shop_with(rule)
            .run(&["--apply"], "echo more >> README.md")
            .says(&format!("cofferdam.toml:{line}:"))
            .ends_with(OWN_ERROR);
    }
}

#[test]
fn a_rule_that_can_have_no_effect_gets_a_warning() {
    for (rule, missing) in [
        (ROLLBACK, ""),
        ("kind = 'forbid-import'\npaths = ['src/**']\nto = ['scr/**']", "scr/**"),
        ("kind = 'layers'\nlayers = ['src/**', 'bsae/**']", "bsae/**"),
        ("kind = 'scope'\npaths = ['notes.txt', 'later/**', 'SRC/**']", "SRC/** has the wrong letter case"),
        ("kind = 'owners'", ".github/CODEOWNERS"),
    ] {
        shop_with(rule).cofferdam(&["rules", "test"]).says(&format!("`mine` matches no file: {missing}")).ok();
    }
    for rule in ["kind = 'forbid-import'\npackages = ['left-pad']", "kind = 'owners'\nowners = ['@shop']"] {
        assert_eq!(shop_with(rule).cofferdam(&["rules", "list"]).ends_with(0).stderr, "");
    }
    for name in ["left-pad@1", "lodash ", "flask>=2"] {
        let shop = shop_with(&format!("kind = 'dependency'\ndeny = ['@types/*', '{name}']"));
        shop.cofferdam(&["rules", "list"]).ends_with(2).says(name).says("no package's name");
    }
}

#[test]
fn evidence_is_earned_by_the_command_alone_on_one_tree() {
    let shop = shop_with("kind = 'evidence'\ncommand = 'grep -q fine README.md'");
    let check = || shop.cofferdam(&["check"]);
    shop.stage("echo fine >> README.md; rm src/cart.py").ok();
    shop.stage("grep -q fine README.md || true").ok();
    check().says("has not run").ends_with(1);
    shop.stage("grep -q fine README.md").ok();
    check().ok();
    shop.write("notes.txt", "made outside");
    check().ends_with(1);
    shop.cofferdam(&["check", "--run-evidence", "--json"]).ok();
    shop.stage("echo broken > README.md").ok();
    shop.cofferdam(&["apply", "--run-evidence"]).says("failed on this tree").ends_with(1);
    shop.cofferdam(&["discard"]).ok();

    assert_eq!(
        shop.report(&["--apply"], "echo fine >> README.md", 0)["still_required"][0]["command"],
        "grep -q fine README.md"
    );
    shop.cofferdam(&["check", "--base", "HEAD"]).ends_with(1);
    shop.cofferdam(&["check", "--base", "HEAD", "--unfinished"]).ok();
    shop.transact("grep -q fine README.md").ok();
    shop.cofferdam(&["check", "--base", "HEAD"]).ok();
}

#[test]
fn evidence_that_leaves_a_report_behind_names_it() {
    let shop = shop_with("kind = 'evidence'\ncommand = 'date +%N > report.xml'");
    let check = |flags: &[&str]| shop.cofferdam(&[&["check", "--base", "HEAD"], flags].concat());
    shop.transact("date +%N > report.xml").says("wrote report.xml").ok();
    check(&[]).says("has not run").ends_with(1);
    assert!(!check(&["--run-evidence"]).ends_with(0).stderr.contains("wrote"));
    shop.write(".gitignore", "report.xml\n");
    assert_eq!(shop.transact("date +%N > report.xml").stderr, "");
    check(&[]).ok();
    shop.write("notes.txt", "made outside");
    check(&["--run-evidence"]).ok();
}

#[test]
fn a_regression_test_is_run_without_the_fix_and_leaves_no_trace() {
    let shop = shop_with(
        "kind = 'regression-test'\npaths = ['src/**']\ntests = ['tests/**']\ncommand = 'touch junk; sh tests/t.sh'",
    );
    shop.write("src/fix.conf", "fixed");
    shop.cofferdam(&["check", "--base", "HEAD", "--run-evidence"]).says("no test does").ends_with(1);
    shop.write("tests/t.sh", "true");
    shop.cofferdam(&["check", "--base", "HEAD", "--run-evidence"]).says("passes without the fix").ends_with(1);
    shop.write("tests/t.sh", "test -e src/fix.conf");
    shop.cofferdam(&["check", "--base", "HEAD", "--run-evidence"]).ok();
    assert!(shop.exists("src/fix.conf") && !shop.exists("junk"));
}

#[test]
fn ci_gets_annotations_and_an_owner_lifts_only_their_own() {
    let shop = shop_with("kind = 'owners'");
    shop.write("CODEOWNERS", "/src/ @acme/cart\n*.md @acme/docs\n");
    shop.host("git add -A && git commit -qm owners && echo '# a' >> src/cart.py && echo a > 'a,b c.md'");
    let check = |flags: &[&str]| shop.cofferdam(&[&["check", "--base", "HEAD"], flags].concat());
    check(&["--format", "github"]).says("::warning file=a%2Cb c.md,title=mine::").ends_with(3);
    let sarif = check(&["--format", "sarif"]).json();
    assert_eq!(
        sarif["runs"][0]["results"][1]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "a%2Cb%20c.md"
    );
    check(&["--approved-by", "@acme/cart"]).ends_with(3);
    check(&["--approved-by", "@acme/cart", "--approved-by", "Acme/Docs"]).ok();
}

#[test]
fn history_is_replayed_on_the_tree_of_its_time() {
    let shop = shop_with(ROLLBACK);
    shop.host("mkdir -p db/down; for f in db/1.sql db/down/1.sql; do echo a > $f; git add -A; git commit -qm \"add $f\"; done");
    shop.cofferdam(&["rules", "replay", "HEAD~2..HEAD"])
        .says("db/1.sql needs db/down/1.sql")
        .says("1 of 2 commits")
        .ok();
    shop.cofferdam(&["rules", "replay", "nowhere..HEAD"]).says("nowhere").ends_with(2);
    shop.cofferdam(&["rules", "for", "db/9.sql"]).says("mine (at handover)").ok();
    shop.cofferdam(&["rules", "for", "README.md"]).says("only the built-in").ok();
}

#[test]
fn a_pull_request_is_judged_by_its_commits_against_its_target() {
    let shop = shop_with(ROLLBACK);
    shop.host("git branch trunk; git checkout -qb work; mkdir -p db/down; echo a > db/1.sql; git add -A; git commit -qm up; git branch stack");
    shop.write("db/down/1.sql", "not committed");
    let explain = |command| shop.cofferdam(&["explain", "--prompt", "push it and open a pull request", command]);
    for command in ["gh pr create --fill", "glab mr create -b trunk", "git push -u origin work", "git -C src push"] {
        explain(command).says("db/1.sql needs").ends_with(1);
    }
    shop.write("../action", r#"{"kind": "mcp", "tool": "mcp__github__create_pull_request", "arguments": {"base": "trunk", "head": "me:work"}}"#);
    shop.shell(&format!("{} decide < ../action", crate::support::program().display()))
        .says("db/1.sql needs")
        .ends_with(1);
    explain("gh pr create --base stack").ok();
    explain("git add -A && git commit -m down && gh pr create --fill").ok();
    shop.host("git add -A; git commit -qm down");
    explain("gh pr create --fill").ok();
}

#[test]
fn rules_about_imports_are_tested_and_replayed() {
    let shop = shop_with(
        "kind = 'no-cycles'\nexamples = [{ path = 'app/b.py', before = '', after = 'import app.a', expect = 'block' }]",
    );
    let commit = |script: &str, subject: &str| shop.host(&format!("{script}; git add -A; git commit -qm {subject}"));
    commit("mkdir app; echo 'import app.b' > app/a.py; touch app/b.py", "modules");
    shop.cofferdam(&["rules", "test"]).says(", 0 failed").ok();
    commit("echo 'import app.a' > app/b.py", "closes");
    commit("echo '# more' >> app/b.py", "keeps");
    commit("echo 'import os.b' > app/a.py", "opens");
    shop.cofferdam(&["rules", "replay", "HEAD~4"]).says("app/b.py → app/a.py → app/b.py").says("1 of 4 commits").ok();
    shop.cofferdam(&["rules", "test"]).says("1 failed").ends_with(2);
}

#[test]
fn the_pre_commit_hook_judges_what_is_committed_from_the_first_commit_on() {
    let definition = include_str!("../../../../.pre-commit-hooks.yaml");
    let entry = definition.lines().find_map(|line| line.trim().strip_prefix("entry: ")).unwrap();
    let shop = Shop::new();
    shop.host("rm -rf .git; git init -q");
    shop.write(".git/hooks/pre-commit", format!("#!/bin/sh\n{entry}\n"));
    shop.write("scratch.py", "x = (\n");
    shop.host("chmod +x .git/hooks/pre-commit");
    for subject in ["first", "second"] {
        shop.shell("git add -A; git commit -qm broken").ends_with(1).says("scratch.py:1");
        shop.host(&format!(
            "git rm -q --cached scratch.py; echo {subject} > notes.md; git add notes.md; git commit -qm {subject}"
        ));
    }
}

#[test]
fn ci_can_take_the_bases_tuning_on_trust_but_never_the_changes_own() {
    let shop = Shop::new();
    shop.write("cofferdam.toml", "[[rule]]\nid = 'syntax'\nexcept = ['drafts/**']\n");
    shop.host("git add -A; git commit -qm policy; mkdir drafts; echo '(' > drafts/a.py");
    shop.cofferdam(&["check", "--base", "main"]).ends_with(1).says("cofferdam trust");
    shop.cofferdam(&["check", "--base", "main", "--trust-base"]).ok();
    shop.cofferdam(&["check", "--base", "main~", "--trust-base"]).ends_with(1).says("drafts/a.py");
}

#[test]
fn the_doctor_reads_a_rules_own_keys() {
    let shop = Shop::new();
    shop.write("cofferdam.toml", "[[rule]]\nid = 'names'\nkind = 'naming'\nfiles = 'snakecase'\n");
    shop.cofferdam(&["doctor"]).ends_with(2).says("snakecase");
}

#[test]
fn a_pull_request_that_goes_back_to_an_old_policy_is_held() {
    let shop = Shop::new();
    for policy in ["", "[[rule]]\nid = 'owners'\nkind = 'owners'\npaths = ['src/**']\nowners = ['@cart']\n"] {
        shop.write("cofferdam.toml", format!("version = 1\n{policy}"));
        shop.host("echo '# more' >> src/cart.py; git add -A; git commit -qm policy");
    }
    shop.host("git switch -qc work; git revert --no-edit HEAD");
    let held = shop.cofferdam(&["check", "--base", "main"]).ends_with(3);
    held.says("[protected-paths]").says("needs a review by @cart").says("give the rule `owners`");
}

#[test]
fn a_policy_that_is_broken_at_the_base_is_said_to_be() {
    let shop = Shop::new();
    shop.write("cofferdam.toml", "[[rule]]\nid = 'a'\nkind = 'patern'\n");
    assert!(!shop.cofferdam(&["check", "--base", "main"]).says("3 | kind").stderr.contains("\\n"));
    shop.host("git add -A; git commit -qm broken; git switch -qc repair; git rm -q cofferdam.toml");
    shop.cofferdam(&["check", "--base", "main"])
        .ends_with(2)
        .says("broken at the merge base with main")
        .says("`pattern`");
}

#[test]
fn an_example_that_waits_for_trust_says_so() {
    let shop = Shop::new();
    let examples = "examples = [{ path = 'd/a.py', after = '(', expect = 'allow' }]";
    shop.write("cofferdam.toml", format!("[[rule]]\nid = 'syntax'\nexcept = ['d/**']\n{examples}\n"));
    shop.cofferdam(&["rules", "test"]).ends_with(2).says("cofferdam trust");
}
