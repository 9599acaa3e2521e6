//! What the git relay lets through. The remote is a folder that the sandbox can't see.

use crate::support::{BLOCKED, BREAK_CART, HELD, Shop, fake_token};

fn shop_with_remote(settings: &str) -> Shop {
    let shop = Shop::new();
    shop.host(
        "git init -q --bare ~/hidden/shop.git && git remote add origin ~/hidden/shop.git && git push -qu origin main",
    );
    shop.user_policy(&format!("[sandbox]\nhide = ['~/hidden']\n[git]\nremotes = ['origin']\n{settings}"));
    shop
}

fn on_remote(shop: &Shop) -> String {
    shop.host("git -C ~/hidden/shop.git for-each-ref --format='%(refname:short) %(subject)'")
}

#[test]
fn a_commit_and_a_tag_are_pushed_and_the_hook_runs_inside() {
    let shop = shop_with_remote("");
    shop.host("printf '#!/bin/sh\\necho \"hook in $COFFERDAM_SANDBOX\" | tee ~/hooked\\ntrue\\n' > .git/hooks/pre-push; chmod +x .git/hooks/*");
    let script = "git switch -qc work; echo more >> README.md; git commit -qam more; git tag -am first v1; git push -u origin work v1";
    shop.transact(script).ends_with(0).says("hook in default");
    assert_eq!(on_remote(&shop), "main start\nwork more\nv1 first\n");
    assert_eq!(shop.host("git rev-parse origin/work"), shop.host("git rev-parse work"));
    assert!(!shop.exists("../hooked"));
}

#[test]
fn pushed_commits_are_judged() {
    let shop = shop_with_remote("");
    let leak = format!("echo 'token = \"{}\"' > a.py; git add a.py; git commit -qm a; git rm -q a.py", fake_token());
    for (change, rule) in [(leak.as_str(), "secrets"), (BREAK_CART, "syntax")] {
        shop.stage(&format!("{change}; git commit -qam b; git push --no-verify")).ends_with(1).says(rule);
        shop.cofferdam(&["discard"]).ok();
    }
    shop.stage("git tag loose $(echo text | git hash-object -w --stdin); git push origin loose").ends_with(1);
    assert_eq!(on_remote(&shop), "main start\n");
}

#[test]
fn a_forced_update_is_caught_however_it_is_spelled() {
    let shop = shop_with_remote("force_push = ['agent/*']");
    shop.host("git push -q origin main:other main:agent/fix main:refs/tags/v1");
    shop.stage("git commit -q --amend -m again").ok();
    for push in
        ["--force origin main", "origin +main", "origin :other", "origin +main:refs/tags/v1", "origin main:new +main"]
    {
        shop.stage(&format!("git push {push}")).ends_with(1).says("forced-push");
    }
    shop.stage("git push origin +main:agent/fix").ok();
    assert_eq!(on_remote(&shop), "agent/fix again\nmain start\nother start\nv1 start\n");
}

#[test]
fn an_approval_lets_exactly_that_push_through() {
    let shop = shop_with_remote("");
    let held = shop.stage("git commit -q --amend -m again; git push --force").ends_with(1).stderr;
    let id = held.split("cofferdam approve ").nth(1).and_then(|rest| rest.split_whitespace().next()).unwrap();
    shop.cofferdam(&["approve", id]).ok();
    shop.stage("git push --force origin $(git commit-tree -m other HEAD^{tree}):refs/heads/main").ends_with(1);
    shop.stage("git push --force").ok();
    assert_eq!(on_remote(&shop), "main again\n");
}

#[test]
fn what_a_pull_brings_is_not_the_agents_work() {
    let shop = shop_with_remote("");
    let upstream = format!("{BREAK_CART}; mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml");
    shop.host(&format!(
        "git clone -q ~/hidden/shop.git ~/peer; cd ~/peer; {upstream}; git add -A; git commit -qm theirs; git push -q"
    ));
    shop.transact("echo mine >> notes.txt; git commit -qam mine; git pull -q --rebase; git push -q").ok();
    assert_eq!(shop.host("git log --format=%s"), "mine\ntheirs\nstart\n");
    assert_eq!(on_remote(&shop), "main mine\n");
}

#[test]
fn the_remotes_own_refusal_is_passed_on() {
    let shop = shop_with_remote("");
    shop.host("cd ~/hidden/shop.git/hooks; printf '#!/bin/sh\\necho frozen; exit 1\\n' > update; chmod +x update");
    shop.stage("git commit -q --allow-empty -m more; git push").ends_with(1).says("frozen");
    shop.host("mv ~/hidden/shop.git ~/hidden/moved.git");
    shop.stage("git fetch").says("failed on the host");
}

#[test]
fn only_this_repositorys_listed_remote_is_relayed_to_its_landed_address() {
    let shop = shop_with_remote("");
    shop.host("git clone -q --bare . ~/hidden/other.git; git remote add other ~/hidden/other.git");
    shop.stage("git fetch other").ends_with(128);
    shop.stage("git -c remote.other.vcs=cofferdam fetch other").says("does not allow");
    shop.stage(
        "git clone -q . /tmp/copy; cd /tmp/copy; git push -q origin main:from-copy; git -C ~/shop rev-parse from-copy",
    )
    .ok();
    shop.stage("git remote set-url origin ~/hidden/other.git; git push -q origin main:new").ok();
    assert_eq!(on_remote(&shop), "main start\nnew start\n");

    shop.host("git remote remove origin");
    shop.transact("git config remote.origin.url ~/hidden/other.git").ends_with(HELD).says("git relay");
}

#[test]
fn a_linked_worktree_and_a_shallow_clone_are_relayed_too() {
    let mut shop = shop_with_remote("");
    shop.host("git commit -q --allow-empty -m second; git push -q; git worktree add -q ~/linked");
    shop.host("git clone -q --depth 1 file://$HOME/hidden/shop.git ~/shallow");
    for name in ["linked", "shallow"] {
        shop.repo = shop.home.join(name);
        shop.transact(&format!("git fetch -q; git commit -q --allow-empty -m {name}; git push -q origin HEAD:{name}"))
            .ok();
        shop.cofferdam(&["sandbox", "stop"]).ok();
    }
    assert_eq!(on_remote(&shop), "linked linked\nmain second\nshallow shallow\n");
}

#[test]
fn a_handover_rule_holds_for_the_whole_branch() {
    let shop =
        shop_with_remote("[[rule]]\nid = 'down'\nkind = 'companion'\npaths = ['*.up']\nrequires = ['{stem}.down']");
    shop.transact("git switch -qc work; echo a > 1.up; git add -A; git commit -qm up").ok();
    shop.host("git push -q origin work");
    shop.transact("echo a >> README.md; git commit -qam more; git push origin work")
        .ends_with(1)
        .says("1.up needs 1.down");
    shop.transact("echo a > 1.down; git add -A; git commit -qm down; git push origin work").ok();
}

#[test]
fn a_remote_can_be_opened_and_closed_by_command() {
    let shop = shop_with_remote("");
    shop.cofferdam(&["network", "deny", "--remote", "origin"]).ends_with(2).says("a policy file lists it");
    shop.user_policy("[sandbox]\nhide = ['~/hidden']");
    shop.cofferdam(&["network", "allow", "--remote", "a\"]b"]).ends_with(2).says("the name of a remote");
    shop.cofferdam(&["network", "allow", "--remote", "origin"]).ok();
    shop.transact("git fetch").ok();
    shop.cofferdam(&["network", "deny", "--remote", "origin"]).ok();
    shop.transact("git fetch").ends_with(128);
}

#[test]
fn a_push_and_a_pull_request_each_count_as_one_handover() {
    let shop = shop_with_remote("[[rule]]\nid = 'tests'\nkind = 'evidence'\ncommand = 'grep -q more README.md'");
    let decide = |command: &str| {
        shop.shell(&format!(r#"echo '{{"kind": "shell", "command": "{command}"}}' | cofferdam decide"#))
    };
    shop.host("git switch -qc work; echo more >> README.md; git commit -qam more");
    decide("git push origin work").ends_with(1);
    shop.transact("git push origin work").ends_with(1);
    shop.transact("grep -q more README.md").ok();
    decide("git push origin work").ok();
    shop.transact("git push origin work").ok();
    decide("gh pr create --fill").ok();
    let stats = shop.cofferdam(&["stats", "--json"]).json();
    let figures = ["handovers_with_passing_tests", "blocks_resolved_alone"].map(|name| &stats[name]);
    assert_eq!(figures.map(|it| format!("{}/{}", it["part"], it["whole"])), ["2/4", "2/2"]);
}

#[test]
fn a_secret_in_a_tags_message_neither_lands_nor_leaves_unless_the_remote_has_it() {
    let (shop, token) = (shop_with_remote(""), fake_token());
    shop.write("../message", format!("Release\n\nWith {token}\n"));
    let refused = shop.transact("git tag -F ~/message v1").ends_with(BLOCKED).says("the message of the tag v1");
    let behind_another = "git tag -F ~/message v1; git tag -m fine v2 v1; git tag -d v1; git push origin v2";
    let unpushed = shop.stage(behind_another).ends_with(1).says("the message of the tag v1");
    assert!(![refused.stderr, unpushed.stderr, shop.cofferdam(&["log", "--json"]).ok()].concat().contains(&token));
    assert_eq!((on_remote(&shop).as_str(), shop.host("git tag").as_str()), ("main start\n", ""));

    shop.host("git -C ~/hidden/shop.git tag -F ~/message theirs main");
    shop.transact("git fetch -q --tags").ok();
    assert_eq!(shop.host("git tag"), "theirs\n");
}

#[test]
fn a_test_that_is_skipped_on_a_branch_holds_its_push() {
    let shop = shop_with_remote("");
    shop.write("test_cart.py", "def test_total():\n    assert total([1]) == 1\n");
    shop.host("git add -A; git commit -qm test; git push -q");
    shop.transact("git switch -qc work; sed -i '1i @pytest.mark.skip' test_cart.py; git commit -qam green").ok();
    shop.cofferdam(&["explain", "git push origin work"]).ends_with(3).says("test-integrity");
    shop.stage("git push origin work").ends_with(1).says("test-integrity");
    assert_eq!(on_remote(&shop), "main test\n");
}
